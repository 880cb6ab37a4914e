import { expect, test } from 'vitest';
import { buildProgramImages, MONITORING } from '../lab/images.ts';
import { CORE, idsOf, useLab, WORKER } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');
const kubectl = (args: string) => lab.kubectl('cp1', args);
const podField = (field: string) =>
  kubectl(`get pods -n monitoring -l app.kubernetes.io/name=prometheus -o 'jsonpath={.items[*].${field}}'`);
const ask = async (path: string) =>
  JSON.parse(await lab.ssh('cp1', `curl -gfsS -m 10 'http://${await podField('status.podIP')}:9090/api/v1/${path}'`))
    .data;
const apiServersAt = async (time: number) =>
  (await ask(`query?time=${time}&query=${encodeURIComponent('up{job="kube-apiserver"}')}`)).result
    .map(({ metric }) => metric.instance)
    .sort();

test('Prometheus reloads a change of the core hosts and of its rules, and keeps its history', async () => {
  const [archives] = await Promise.all([buildProgramImages(), lab.apply()]);
  for (const archive of archives.filter((path) => !path.includes('traefik')))
    await lab.succeed('image', 'load', archive, '--yes');
  lab.edit({ monitoring: MONITORING });
  await lab.apply();
  await eventually(async () => expect(await apiServersAt(Date.now() / 1000)).toEqual(['cp1']), 60);
  const [earlier, pod] = [Date.now() / 1000, await podField('metadata.uid')];

  lab.setHosts({ cp1: CORE, w1: ['control-plane', ...WORKER] });
  expect(idsOf(await lab.apply())).toContain('install-addon:prometheus');
  await eventually(async () => expect(await apiServersAt(Date.now() / 1000)).toEqual(['cp1', 'w1']), 45);
  const rules = async () => JSON.stringify(await ask('rules'));
  expect(await rules()).toContain('BackupTooOld');
  lab.edit({ backup: { enabled: false } });
  await lab.apply();
  await eventually(async () => expect(await rules()).not.toContain('BackupTooOld'), 20);

  expect(await podField('metadata.uid')).toBe(pod);
  expect(await podField('spec.ephemeralContainers[*].name')).toBe('reload-1');
  expect(await apiServersAt(earlier)).toEqual(['cp1']);
  await lab.expectConverged();
});

test('a change that would replace its pod needs consent', async () => {
  lab.edit({ monitoring: { ...MONITORING, prometheus: { ...MONITORING.prometheus, args: ['--log.level=warn'] } } });
  expect((await lab.json(4, 'plan')).refusals).toMatchObject([{ allow: 'delete-pod-data' }]);
});
