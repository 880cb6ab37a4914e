import { expect, test } from 'vitest';
import { MEMBER } from '../lab/etcd-data.ts';
import { CORE, useLab } from '../lab/lab.ts';

const HOSTS = ['cp1', 'cp2', 'cp3'];
const lab = useLab('--workers', '0');

test('a cluster of three members, one of which is the control plane', async () => {
  lab.setHosts({ cp1: [...CORE, 'worker'], cp2: ['etcd'], cp3: ['etcd'] });
  expect((await lab.apply()).status).toBe('done');
});

test.each(Array.from({ length: 20 }, (_, run) => [run + 1, run % 2 ? 'follower' : 'leader']))(
  'run %i: recover keeps a write that the %s acknowledged just before SIGKILL',
  async (run, role) => {
    const { members } = (await lab.json(0, 'status')).etcd;
    const survivor = members.find(({ leader }) => leader === (role === 'leader')).name;
    // If systemd started it again, its peers would tell it of the commit.
    await lab.ssh(
      survivor,
      `. /etc/garboard/etcdctl.env
      mkdir -p /run/systemd/system/etcd.service.d; printf '[Service]\\nRestart=no\\n' > /run/systemd/system/etcd.service.d/test.conf
      systemctl daemon-reload; pid=$(systemctl show --property MainPID --value etcd)
      etcdctl put last-write run-${run}; kill -KILL "$pid"
      while systemctl is-active --quiet etcd; do sleep 0.1; done
      rm /run/systemd/system/etcd.service.d/test.conf; systemctl daemon-reload`,
    );
    const lost = HOSTS.filter((host) => host !== survivor);
    await Promise.all(
      lost.map((host) => lab.ssh(host, `systemctl kill --signal KILL etcd; systemctl stop etcd; rm -r ${MEMBER}`)),
    );
    await lab.succeed('recover', '--yes');
    expect(await lab.etcdctl('cp1', 'get last-write --print-value-only')).toBe(`run-${run}`);
  },
);
