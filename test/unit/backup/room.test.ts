import { expect, test } from 'vitest';
import { reservesOf } from '../../../src/components/backup/reserves.ts';
import { type Disk, etcdReserve, planRoom } from '../../../src/daemon/backup/room.ts';
import { GIBIBYTE as GI, MEBIBYTE as MI } from '../../../src/util/bytes.ts';
import { clusterWith, controlPlane, withoutEtcd } from '../render/fixtures.ts';

const disk = (device: number, free: number): Disk => ({ folder: `/disk${device}`, device, size: 100 * GI, free });
const spare = ['oldest', 'older'].map((name) => ({ name, size: GI, condition: 'good' as const }));
const plan = (work: Disk, folder: Disk, etcd: Disk) =>
  planRoom({ snapshot: GI, work, folder, reserves: [{ disk: etcd, bytes: 4 * GI, purpose: 'for etcd' }] }, spare);
const onOneDisk = (free: number) => plan(disk(1, free), disk(1, free), disk(1, free));

test('etcd keeps room to reach its quota, and to be defragmented then', () => {
  expect([etcdReserve(0), etcdReserve(GI, 8 * GI), etcdReserve(3 * GI, 2 * GI), etcdReserve(5 * GI)]).toEqual(
    [4 * GI, 15 * GI, 3 * GI, 15 * GI].map((bytes) => bytes + 512 * MI),
  );
});

test('as few as are needed make room, and none goes in vain', () => {
  expect([7, 6, 5].map((free) => onOneDisk(free * GI))).toEqual([0, 1, 2].map((n) => ({ expire: spare.slice(0, n) })));
  expect(onOneDisk(4 * GI)).toEqual({ problem: expect.stringMatching(/disk1 has 4096Mi.*4096Mi must stay.*etcd/) });
});

test('each file system is judged by what lies on it', () => {
  expect(plan(disk(1, 2 * GI), disk(2, 3 * GI), disk(3, 0))).toEqual({ expire: [] });
  expect(plan(disk(1, 5 * GI), disk(2, 50 * GI), disk(1, 5 * GI))).toEqual({ problem: expect.stringMatching('disk1') });
  expect(plan(disk(1, 50 * GI), disk(2, 5 * GI), disk(2, 5 * GI))).toEqual({ expire: [spare[0]] });
});

test('subvolumes of one pool are one file system', () => {
  expect(plan(disk(1, 4 * GI), disk(2, 4 * GI), disk(3, 4 * GI))).toHaveProperty('problem');
});

test("the reserves follow the host's roles, the quota and the kubelet's thresholds", () => {
  const [kubelet, images] = [{ folder: '/var/lib/kubelet' }, { folder: '/var/lib/containerd' }];
  expect(reservesOf(clusterWith({ etcd: { quota: '8Gi' } }), controlPlane)).toEqual({
    etcd: { dataDir: '/var/lib/etcd', quota: 8 * GI },
    evictions: [
      { ...kubelet, percent: 10 },
      { ...images, percent: 15 },
    ],
  });
  const args = {
    'eviction-hard': 'memory.available<1Gi,nodefs.available<200Mi',
    'eviction-soft': 'imagefs.available<2G',
  };
  expect(reservesOf(clusterWith({ components: { kubelet: { args } } }), withoutEtcd)).toEqual({
    evictions: [
      { ...kubelet, bytes: 200 * MI },
      { ...images, bytes: 2e9 },
    ],
  });
  const edits = [{ key: String.raw`evictionHard.nodefs\.available`, value: '25%' }];
  expect(reservesOf(clusterWith({ nodes: { edits } }), controlPlane).evictions).toEqual([
    { ...kubelet, percent: 25 },
    { ...images, percent: 15 },
  ]);
});
