import { describe, expect, test } from 'vitest';
import { CORE, LOCAL_BACKUPS, WORKER } from '../lab/lab.ts';
import { create, sleeperSpec } from '../lab/pods.ts';
import { eventually } from '../lab/process.ts';
import { started } from '../lab/progress.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('workers');
const MAINTAIN = ['maintain', 'w1', '--run', 'true', '--yes'];
const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const SCRATCH = [{ name: 'scratch', emptyDir: {} }];
const ON_W1 = { nodeSelector: { 'kubernetes.io/hostname': 'w1' } };

const pod = (name: string, spec: object, annotations = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, annotations },
  spec,
});
const controlled = (name: string, spec: object, annotations = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { name },
  spec: { selector: { matchLabels: { name } }, template: { metadata: { labels: { name }, annotations }, spec } },
});
const awaitPods = (...names: string[]) =>
  eventually(() =>
    lab.kubectl('cp1', `wait --for condition=Ready --timeout 100s ${names.map((name) => `pod/${name}`).join(' ')}`),
  );
const podsIn = ({ message }: { message: string }) => message.match(/(?<=default\/)[\w-]+/g);
const isCordoned = async () => (await lab.kubectl('cp1', 'get node w1 -o jsonpath={.spec.unschedulable}')) === 'true';

describe('a drain', () => {
  test('is refused for a pod with no controller and for an emptyDir on disk, and for no other', async () => {
    lab.edit({ storage: { local: {} }, upgrade: { maxUnavailable: 2 } });
    await lab.apply();
    await create(
      lab,
      pod('bare', sleeperSpec(ON_W1)),
      controlled('cache', sleeperSpec(ON_W1, SCRATCH)),
      pod('disposable', sleeperSpec(ON_W1, SCRATCH), { [SAFE]: 'true' }),
      controlled('named', sleeperSpec(ON_W1, SCRATCH), { [`${SAFE}-local-volumes`]: 'other, scratch' }),
      controlled('memory', sleeperSpec(ON_W1, [{ name: 'scratch', emptyDir: { medium: 'Memory' } }])),
    );
    await awaitPods('bare', 'cache-0', 'disposable', 'named-0', 'memory-0');
    await lab.kubectl('cp1', "exec cache-0 -- sh -c 'echo kept > /scratch/file'");

    const { refusals, ran } = await lab.json(4, ...MAINTAIN);
    expect([ran, refusals]).toMatchObject([[], [{ allow: 'delete-pod-data' }]]);
    expect(podsIn(refusals[0])).toEqual(['bare', 'cache-0']);
    expect(await lab.kubectl('cp1', 'exec cache-0 -- cat /scratch/file')).toBe('kept');
  });

  test('for a removal is refused too, and so is a taint that would evict', async () => {
    lab.setHosts({ cp1: CORE, w2: WORKER });
    expect((await lab.json(4, 'plan', '--allow', 'remove-host')).refusals.map(podsIn)).toEqual([['bare', 'cache-0']]);
    lab.setHosts({ cp1: CORE, w1: WORKER, w2: WORKER });
    lab.edit({ nodes: { taints: ['reserved:NoExecute'] } });
    expect((await lab.json(4, 'plan')).refusals.map(podsIn)).toEqual([['bare', 'cache-0']]);
    lab.edit({ nodes: undefined });
  });

  test("looks again before it evicts, and the site's consent covers emptyDir alone", async () => {
    lab.edit({ upgrade: { maxUnavailable: 2, deleteEmptyDirData: true } });
    expect((await lab.json(4, ...MAINTAIN)).refusals.map(podsIn)).toEqual([['bare']]);
    await lab.kubectl('cp1', 'delete pod bare');
    const running = lab.start(...MAINTAIN, '--verbose');
    await running.reaches(started('record'));
    running.child.kill('SIGSTOP');
    await create(lab, pod('late', sleeperSpec({ nodeName: 'w1' })));
    running.child.kill('SIGCONT');
    const { code, all } = await running.result;
    expect([code, all.includes('default/late'), await isCordoned()]).toEqual([4, true, false]);
    expect(await lab.kubectl('cp1', 'exec cache-0 -- cat /scratch/file')).toBe('kept');
  });

  test('goes ahead with the waiver', async () => {
    await lab.succeed(...MAINTAIN, '--allow', 'delete-pod-data');
    expect(await lab.kubectl('cp1', 'get pod late --ignore-not-found')).toBe('');
    await lab.kubectl('cp1', 'delete statefulsets --all');
  });
});

test('DNS answers throughout, when the two Nodes that run CoreDNS are drained together', async () => {
  await lab.kubectl('cp1', 'cordon cp1');
  await lab.kubectl('cp1', '-n kube-system delete pods -l k8s-app=kube-dns --field-selector spec.nodeName=cp1');
  await lab.kubectl('cp1', '-n kube-system rollout status deployment/coredns --timeout 100s');
  await lab.kubectl('cp1', 'uncordon cp1');
  const nodes = '-n kube-system get pods -l k8s-app=kube-dns -o jsonpath={..nodeName}';
  expect((await lab.kubectl('cp1', nodes)).split(' ').sort()).toEqual(['w1', 'w2']);

  const ask = 'timeout 3 nslookup -type=a -timeout=2 -retry=4 kubernetes.default.svc.cluster.local > /dev/null';
  const spec = sleeperSpec({ nodeName: 'cp1' });
  spec.containers[0].command = ['sh', '-c', `while :; do ${ask} && echo answered || echo failed; sleep 0.2; done`];
  await create(lab, pod('asker', spec));
  await eventually(async () => expect(await lab.kubectl('cp1', 'logs asker')).toContain('answered'));
  await lab.succeed('maintain', 'w1', 'w2', '--run', 'sleep 5', '--yes');
  expect(new Set((await lab.kubectl('cp1', 'logs asker')).split('\n'))).toEqual(new Set(['answered']));
});

test("another machine cannot take the name of a Node that holds a claim's data, unless that is given up", async () => {
  const claim = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: 'node-local',
    resources: { requests: { storage: '1Mi' } },
  };
  await create(
    lab,
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'ledger' }, spec: claim },
    controlled('keeper', sleeperSpec(ON_W1, [{ name: 'data', persistentVolumeClaim: { claimName: 'ledger' } }])),
  );
  await awaitPods('keeper-0');
  expect((await lab.json(0, 'status')).notes).toEqual([LOCAL_BACKUPS]);
  await lab.act('stop', 'w1');
  lab.ips.w1 = lab.ips.spare1;
  lab.setHosts({ cp1: CORE, w1: WORKER, w2: WORKER });
  const { refusals } = await lab.json(4, 'apply', '--yes');
  expect(refusals).toMatchObject([
    { code: 'only-copy', allow: 'abandon-hosts', message: expect.stringContaining('default/ledger') },
  ]);
  await lab.apply('--allow', 'abandon-hosts');
  expect((await lab.json(0, 'status')).notes).toEqual([expect.stringContaining('default/ledger'), LOCAL_BACKUPS]);
});
