import { join } from 'node:path';
import { expect, test } from 'vitest';
import { useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '0', '--spare', '1');
const ETCD = 'spare1';
const refusals = async (...flags: string[]) => (await lab.json(4, 'apply', '--yes', ...flags)).refusals;

test('a cluster is installed, with etcd on a host of its own', async () => {
  lab.setHosts({ cp1: ['control-plane', 'worker'], [ETCD]: ['etcd'] });
  expect((await lab.apply()).status).toBe('done');
});

test('status names a CORRUPT alarm, and recover does not take it for a lost quorum', async () => {
  const [{ id }] = (await lab.json(0, 'status')).etcd.members;
  const alarm = JSON.stringify({ action: 'ACTIVATE', alarm: 'CORRUPT', memberID: String(BigInt(`0x${id}`)) });
  await lab.ssh(
    ETCD,
    `cd /etc/kubernetes/pki/etcd
    curl -fsS --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key -d '${alarm}' https://127.0.0.1:2379/v3/maintenance/alarm`,
  );
  expect((await lab.json(1, 'status')).etcd.alarms).toEqual(['CORRUPT']);
  expect((await lab.json(4, 'recover', '--yes')).refusals).toMatchObject([{ code: 'has-quorum' }]);
  await lab.etcdctl(ETCD, 'alarm disarm');
  await eventually(() => lab.succeed('status'));
});

test("with etcd's data gone, neither etcd nor apply bootstraps a second cluster", async () => {
  await lab.kubectl('cp1', 'create secret generic survivor --from-literal=word=still-here');
  await lab.succeed('backup', '--output', join(lab.directory, 'saved.backup'));
  await lab.ssh(ETCD, 'systemctl stop etcd; rm -r /var/lib/etcd/member');
  expect((await lab.trySsh(ETCD, 'systemctl start etcd')).code).toBe(1);
  expect(await lab.ssh(ETCD, 'systemctl stop etcd; ls /var/lib/etcd')).toBe('');
  expect(await refusals('--allow', 'new-cluster')).toMatchObject([
    { code: 'data-lost', fix: expect.stringContaining('restore') },
  ]);
});

test('restore brings it back from a backup', async () => {
  await lab.succeed('restore', join(lab.directory, 'saved.backup'), '--yes');
  expect(await lab.kubectl('cp1', 'get secret survivor -o jsonpath={.data.word}')).toBe(btoa('still-here'));
  await lab.expectConverged();
});

test('a short-lived kubeconfig has only the rights of its group, and a new service-account key ends old tokens', async () => {
  const credential = (await lab.succeed('kubeconfig', '--user', 'dev', '--group', 'readers', '--ttl', '8h')).stdout;
  const asUser = (args: string) =>
    lab.trySsh('cp1', `cat > /root/dev.conf <<'END'\n${credential}\nEND\nkubectl --kubeconfig /root/dev.conf ${args}`);
  await lab.kubectl('cp1', 'create clusterrolebinding readers --clusterrole view --group readers');
  expect([(await asUser('get pods')).code, (await asUser('get secrets')).code]).toEqual([0, 1]);

  const statusWith = (token: string) =>
    lab.ssh(
      'cp1',
      `curl -s -o /dev/null -w '%{http_code}' --cacert /etc/kubernetes/pki/ca.crt -H 'Authorization: Bearer ${token}' https://127.0.0.1:7445/version`,
    );
  const former = await lab.kubectl('cp1', 'create token default');
  expect(await statusWith(former)).toBe('200');
  await lab.succeed('rotate', 'service-account-key', '--yes', '--allow', 'restart-pods');
  expect([await statusWith(former), await statusWith(await lab.kubectl('cp1', 'create token default'))]).toEqual([
    '401',
    '200',
  ]);
});

test('a backup from before a rotation of the encryption key is restored onto blank hosts with other addresses', async () => {
  await lab.succeed('rotate', 'encryption-key', '--yes');
  await lab.act('wipe', ['cp1', ETCD]);
  [lab.ips.cp1, lab.ips[ETCD]] = [lab.ips[ETCD], lab.ips.cp1];
  lab.setHosts({ cp1: ['control-plane', 'worker'], [ETCD]: ['etcd'] });
  await lab.succeed('restore', join(lab.directory, 'saved.backup'), '--yes');
  expect(await lab.kubectl(ETCD, 'get secret survivor -o jsonpath={.data.word}')).toBe(btoa('still-here'));
  await lab.succeed('verify');
});

test("on wiped hosts, a new cluster needs one waiver for the remembered one and one for etcd's leftovers", async () => {
  // The machines have swapped their roles.
  const [control, member] = [ETCD, 'cp1'];
  await lab.act('wipe', control);
  await lab.ssh(
    member,
    `systemctl stop etcd 'garboard-*'; rm -r /var/lib/garboard /etc/kubernetes /etc/systemd/system/{etcd.service,garboard-*} /usr/local/bin/*`,
  );
  const [foreign, remembered] = await refusals();
  expect(foreign).toMatchObject({ allow: 'foreign-data' });
  expect(remembered).toMatchObject({ allow: 'new-cluster', fix: expect.stringContaining('restore') });

  await lab.apply('--allow', 'new-cluster', '--allow', 'foreign-data');
  expect(await lab.kubectl(control, 'get secrets -o name')).toBe('');
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  expect(await lab.ssh(member, 'ls /var/lib/etcd; ls /var/lib/etcd/aside/*/member')).toBe('aside\nsnap\nwal');
});
