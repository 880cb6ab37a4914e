import { expect, test } from 'vitest';
import {
  encryptionConfiguration,
  etcdCertificates,
  etcdUnit,
  expectRoundTrip,
  externalEtcd,
  makeWithKubeadm,
  readCluster,
  storedFormOf,
} from '../lab/kubeadm/cluster.ts';
import { useLab } from '../lab/lab.ts';
import { inFolder } from '../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '0', '--spare', '1');
const [PKI, SECRETS] = ['/etc/etcd/pki', '/etc/secrets'];

test("kubeadm's cluster has its etcd on another host, under a user of its own, and Secrets under aescbc", async () => {
  const ip = lab.ips.spare1;
  const copy = (path: string) =>
    inFolder(
      lab.directory,
      'sh',
      '-c',
      `ssh -F ssh_config $0 sudo tar -cP $2 | ssh -F ssh_config $1 sudo tar -xP`,
      ...path.split(' '),
    );
  await makeWithKubeadm(lab, {
    settings: {
      etcd: externalEtcd(PKI, ip),
      apiServer: {
        certSANs: ['api.example.com'],
        extraArgs: [{ name: 'encryption-provider-config', value: '/inside/encryption.json' }],
        extraVolumes: [{ name: 'secrets', hostPath: SECRETS, mountPath: '/inside' }],
      },
    },
    async beforeInit() {
      await copy('cp1 spare1 /usr/bin/etcd');
      await lab.ssh(
        'spare1',
        `useradd --system member\n${await etcdCertificates(PKI, ip)}\n${etcdUnit(PKI, ip, '/usr/bin/etcd', 'member')}`,
      );
      await copy(`spare1 cp1 ${PKI}`);
      await lab.ssh(
        'cp1',
        `rm ${PKI}/ca-key.pem; mkdir ${SECRETS}; echo '${encryptionConfiguration('aescbc')}' > ${SECRETS}/encryption.json`,
      );
    },
  });
  const { site, report } = await readCluster(lab);
  expect(site).toMatchObject({
    api: { extraNames: ['api.example.com'] },
    etcd: { electionMs: 5000, heartbeatMs: 250, extraNames: ['etcd.example.com'] },
    hosts: [
      { name: 'cp1', roles: ['control-plane', 'worker'] },
      { name: 'spare1', ip, roles: ['etcd'] },
    ],
  });
  expect(site.components.etcd.args).toEqual({ 'auto-compaction-retention': '8' });
  expect(report).toContain('LimitNOFILE=40000');
});

test('it is adopted, handed back, adopted again and finished', async () => {
  await expectRoundTrip(lab, ['cp1', 'spare1']);
  expect(await storedFormOf(lab, 'spare1', 'kept')).toBe('k8s:enc:aescbc');
});

test('a rotation leads away from aescbc, and the backup from before the adoption is still restored', async () => {
  await lab.succeed('rotate', 'encryption-key', '--yes');
  expect(await storedFormOf(lab, 'spare1', 'kept')).toBe('k8s:enc:secretbox');
  await lab.kubectl('cp1', 'delete secret kept');
  const name = await lab.ssh('cp1', 'ls /var/lib/garboard/safety-backups | grep before-adoption | tail -n 1');
  await lab.succeed('restore', name, '--yes');
  expect(await lab.kubectl('cp1', 'get secret kept -o jsonpath={.data.word}')).toBe(btoa('well-kept'));
  await lab.apply();
  expect(await lab.kubectl('cp1', '-n kube-system get daemonsets -o name')).toBe('daemonset.apps/lab-network');
});
