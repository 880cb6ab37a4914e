import { join } from 'shlex';
import { expect, test } from 'vitest';
import { siteOf } from '../lab/checks.ts';
import { CORE, WORKER } from '../lab/lab.ts';
import { inPod, startPods } from '../lab/pod-network.ts';
import { eventually, run } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';
import { aptInstall } from '../lab/services.ts';
import { createClaim, startPod } from '../lab/volumes.ts';

const lab = useSavedLab('single');
const DATA = '/var/lib/garboard-storage';

test('one apply makes an NFS volume and a GlusterFS volume, which a Node and a pod write to', async () => {
  lab.setHosts({ cp1: [...CORE, ...WORKER], spare1: ['nfs', 'glusterfs'] });
  lab.edit({
    storage: { volumes: { files: { type: 'nfs', size: '1Gi' }, shared: { type: 'glusterfs', size: '1Gi' } } },
  });
  await lab.apply();
  expect((await lab.json(0, 'status')).volumes).toMatchObject({
    files: { hosts: ['spare1'] },
    shared: { hosts: ['spare1'] },
  });
  await lab.ssh(
    'cp1',
    `${aptInstall('libnfs-utils')}; echo hello > /tmp/note; nfs-cp /tmp/note 'nfs://${lab.ips.spare1}/files/note?version=4'`,
  );
  await createClaim(lab, 'shared', 'glusterfs');
  await (await startPod(lab, 'writer', 'cp1', 'shared'))('echo kept > /data/file');
  expect(await lab.ssh('spare1', `cat ${DATA}/nfs/files/note ${DATA}/glusterfs/shared.*/data/file`)).toBe(
    'hello\nkept',
  );
});

test("storage serves the Node's own mounts, and neither a pod, an unprivileged user nor a host outside the cluster", async () => {
  const [pod] = await startPods(lab, [{ name: 'client', node: 'cp1' }]);
  const brick = await lab.ssh('spare1', "ss -Hltnp | grep glusterfsd | grep -o ':49[0-9]*' | head -n 1 | tr -d :");
  for (const port of [2049, 24_007, Number(brick)]) {
    const connect = ['timeout', '1', 'bash', '-c', `: <> /dev/tcp/${lab.ips.spare1}/${port}`];
    const results = await Promise.all([
      lab.trySsh('cp1', join(connect)),
      lab.trySsh('cp1', `runuser -u nobody -- ${join(connect)}`),
      inPod(pod, connect).result,
      run('env', connect),
    ]);
    expect(
      results.map(({ code }) => code),
      `port ${port}`,
    ).toEqual([0, 124, 124, 124]);
  }
  await lab.kubectl('cp1', 'delete pod client');
});

test('their host cannot leave with the only copy, and reset keeps the data', async () => {
  const { hosts, storage } = siteOf(lab);
  lab.setHosts({ cp1: [...CORE, ...WORKER, 'nfs', 'glusterfs'] });
  expect(await lab.refusalsOf('plan', '--allow', 'remove-host')).toEqual(['only-copy']);
  lab.edit({ hosts, storage });
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  expect(await lab.ssh('spare1', `cat ${DATA}/glusterfs/shared.*/data/file`)).toBe('kept');
  for (const host of ['cp1', 'spare1'])
    await eventually(
      async () =>
        expect(await lab.ssh(host, "grep -hs 'gluster\\|ganesha' /proc/[0-9]*/comm /proc/mounts || true")).toBe(''),
      60,
    );
});
