import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { useLab } from './support/lab.ts';
import { startMirror } from './support/mirror.ts';
import { runbookBlocks } from './support/runbook.ts';

const lab = useLab('--control-planes', '1', '--workers', '0', '--spare', '1');
const ETCD = 'spare1';
let mirror: Awaited<ReturnType<typeof startMirror>>;

beforeAll(async () => {
  mirror = await startMirror('1.33.4');
  vi.stubEnv('GARBOARD_CACHE', mirror.cache);
});

afterAll(async () => {
  vi.unstubAllEnvs();
  await mirror?.stop();
});

const refusals = async (...flags: string[]) => (await lab.json(4, 'apply', '--yes', ...flags)).refusals;

test('a download that fails does so before any host is touched', async () => {
  lab.edit({ ...mirror.site, versions: { ...mirror.site.versions, kubernetes: '1.33.99' } });
  lab.setHosts({ cp1: ['control-plane', 'worker'], [ETCD]: ['etcd'] });
  expect((await lab.json(1, 'apply', '--yes')).error.code).toBe('version-unavailable');
  expect(await lab.ssh('cp1', 'ls /var/lib/garboard 2> /dev/null || true')).toBe('');
});

test('Kubernetes 1.33 installs from the upstream source, with etcd on a host of its own', async () => {
  lab.edit(mirror.site);
  expect((await lab.succeed('apply', '--yes')).stderr).toMatch(/Fetched kubelet 1\.33\.4/);
  await lab.succeed('verify');
  await lab.expectConverged();
  expect(
    await lab.ssh(ETCD, 'ls /usr/local/bin; find /etc/kubernetes /var/lib/garboard -name ca.key -o -name keys.json'),
  ).toBe('etcd\netcdctl\netcdutl');
  expect(await lab.kubectl('cp1', 'get nodes -o name')).toBe('node/cp1');
});

test('a file for another site, and a setting that cannot change, are refused', async () => {
  lab.edit({ name: 'other' });
  expect(await refusals()).toMatchObject([{ allow: 'rename-site' }]);
  lab.edit({ name: 'lab', network: { pods: '10.250.0.0/16' } });
  expect(await refusals()).toMatchObject([{ code: 'fixed-setting' }]);
  lab.edit({ network: undefined });
});

test("with etcd's data gone, neither etcd nor apply founds a second cluster", async () => {
  await lab.kubectl('cp1', 'create secret generic survivor --from-literal=word=still-here');
  await lab.etcdctl(ETCD, 'snapshot save /root/saved.db');
  await lab.ssh(ETCD, 'systemctl stop etcd; rm -r /var/lib/etcd/member');
  expect((await lab.trySsh(ETCD, 'systemctl start etcd')).code).toBe(1);
  expect(await lab.ssh(ETCD, 'systemctl stop etcd; ls /var/lib/etcd')).toBe('');
  expect(await refusals('--allow', 'new-cluster')).toMatchObject([
    { code: 'data-lost', fix: expect.stringContaining('restore') },
  ]);
});

test('the runbook restores it from a snapshot', async () => {
  const [stop, restore, record] = runbookBlocks('Restore etcd from a snapshot');
  await lab.ssh('cp1', stop);
  const printed = await lab.ssh(ETCD, `NAME=${ETCD} IP=${lab.ips[ETCD]} SNAPSHOT=/root/saved.db\n${restore}`);
  await lab.ssh('cp1', `ID=${printed.split('\n').at(-1)}\n${record}`);
  await lab.apply();
  expect(await lab.kubectl('cp1', 'get secret survivor -o jsonpath={.data.word}')).toBe(btoa('still-here'));
});

test("on wiped hosts, a new cluster needs one waiver for the remembered one and one for etcd's leftovers", async () => {
  await lab.act('wipe', 'cp1');
  await lab.ssh(
    ETCD,
    'systemctl stop etcd; rm -r /var/lib/garboard /etc/kubernetes /etc/systemd/system/etcd.service /usr/local/bin/*',
  );
  const [foreign, remembered] = await refusals();
  expect(foreign).toMatchObject({ allow: 'foreign-data' });
  expect(remembered).toMatchObject({ allow: 'new-cluster', fix: expect.stringContaining('restore') });

  await lab.apply('--allow', 'new-cluster', '--allow', 'foreign-data');
  expect(await lab.kubectl('cp1', 'get secrets -o name')).toBe('');
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  expect(await lab.ssh(ETCD, 'ls /var/lib/etcd; ls /var/lib/etcd/aside/*/member')).toBe('aside\nsnap\nwal');
});
