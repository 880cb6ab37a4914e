import { expect, test } from 'vitest';
import { reaches, siteOf } from '../lab/checks.ts';
import { CORE, idsOf, useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { started } from '../lab/progress.ts';
import { createClaim, startPod } from '../lab/volumes.ts';

const lab = useLab('--control-planes', '1', '--workers', '2', '--spare', '3');
const DATA = '/var/lib/garboard-storage';
const FILL = 'mkdir /data/many; for i in $(seq 300); do head -c 20000 /dev/urandom > /data/many/$i; done';
const SUM = 'cat /data/many/* | md5sum';
let writer: Awaited<ReturnType<typeof startPod>>;
let reader: typeof writer;
let sum: string;

let roles: Record<string, string[]> = {
  cp1: [...CORE, 'nfs'],
  w1: ['worker', 'glusterfs'],
  w2: ['worker', 'glusterfs'],
  spare1: ['glusterfs'],
  spare2: ['glusterfs-registry'],
};
const setRoles = (change: Record<string, string[] | undefined>) => {
  roles = Object.fromEntries(Object.entries({ ...roles, ...change }).filter(([, list]) => list)) as typeof roles;
  lab.setHosts(roles);
};
const setVolumes = (change: object) => {
  const { storage } = siteOf(lab);
  lab.edit({ storage: { ...storage, volumes: { ...storage.volumes, ...change } } });
};
const hostsOf = async (volume: string) => (await lab.json(0, 'status')).volumes[volume].hosts;
const sumOn = (host: string) =>
  lab.ssh(host, `cat "$(ls -d ${DATA}/glusterfs/shared.* | tail -n 1)"/data/many/* | md5sum`);
const refusalsOf = async (...flags: string[]) => (await lab.json(4, 'apply', '--yes', ...flags)).refusals;
const nfs = (path: string) => `'nfs://${lab.ips.cp1}/${path}?version=4'`;

test('one apply makes the pools, the volumes and their PersistentVolumes, behind firewalls', async () => {
  setRoles({});
  const volumes = {
    files: { type: 'nfs', size: '1024Mi' },
    shared: { type: 'glusterfs', size: '10G' },
    images: { type: 'glusterfs-registry', size: '5Gi', claim: 'default/images' },
  };
  lab.edit({ firewall: {}, storage: { volumes, local: { default: true } } });
  await lab.apply();
  await lab.expectConverged();
  expect((await lab.json(0, 'status')).volumes).toEqual({
    files: { type: 'nfs', hosts: ['cp1'], claim: null },
    images: { type: 'glusterfs-registry', hosts: ['spare2'], claim: null },
    shared: { type: 'glusterfs', hosts: ['spare1', 'w1', 'w2'], claim: null },
  });
  const columns = 'custom-columns=:.metadata.name,:.spec.capacity.storage,:.spec.claimRef.name';
  expect((await lab.kubectl('cp1', `get pv -o ${columns}`)).split(/\s+/).join(' ')).toBe(
    'garboard-files 1Gi <none> garboard-images 5Gi images garboard-shared 9537Mi <none>',
  );
  expect(await lab.ssh('spare2', 'gluster volume list')).toBe('images');
});

test('Nodes reach the NFS export and the GlusterFS volume, and another machine reaches neither', async () => {
  for (const host of ['w1', 'spare3'])
    await lab.ssh(host, 'apt-get -q update; apt-get -qy install --no-install-recommends libnfs-utils glusterfs-client');
  await lab.ssh('w1', `echo hello > /tmp/note; nfs-cp /tmp/note ${nfs('files/note')}`);
  expect(await lab.ssh('w1', `nfs-cat ${nfs('files/note')}`)).toBe('hello');
  expect(await lab.ssh('cp1', `stat -c %u ${DATA}/nfs/files/note`)).toBe('65534');
  expect(await lab.ssh('cp1', "ss -Hlntup | awk '/ganesha/ { print $5 }'")).toMatch(/^\S+:2049$/);

  const fromOutside = () =>
    Promise.all([reaches(lab, 'spare3', lab.ips.cp1, 2049), reaches(lab, 'spare3', lab.ips.w1, 24007)]);
  expect(await fromOutside()).toEqual([false, false]);

  // With the ports open to it, the servers themselves must refuse it.
  const allow = ['2049', '24007', '49152-49251'].map((ports) => ({ port: `${ports}/tcp`, from: [lab.ips.spare3] }));
  lab.edit({ firewall: { allow } });
  await lab.apply();
  expect(await fromOutside()).toEqual([true, true]);
  const read = await lab.trySsh('spare3', `nfs-cat ${nfs('files/note')}`);
  expect(read.all).toMatch(/NFS4ERR_(NOENT|ACCESS|PERM)/);
  await lab.trySsh(
    'spare3',
    `mkdir -p /mnt/x; timeout 30 glusterfs --volfile-server ${lab.ips.w1} --volfile-id shared /mnt/x`,
  );
  expect((await lab.trySsh('spare3', 'ls /mnt/x/data')).code).not.toBe(0);
  expect(await lab.ssh('spare3', 'cat /var/log/glusterfs/mnt-x.log')).toMatch(/Authentication failed/i);
  lab.edit({ firewall: {} });
  await lab.apply();
});

test('a pod writes to GlusterFS, a storage host loses its power, and a pod on another Node reads the data', async () => {
  await createClaim(lab, 'shared', 'glusterfs');
  writer = await startPod(lab, 'writer', 'w1', 'shared');
  sum = await writer(`${FILL}; ${SUM}`);
  await lab.act('stop', 'spare1');
  reader = await startPod(lab, 'reader', 'w2', 'shared');
  expect(await reader(SUM)).toBe(sum);
  await writer('echo meanwhile > /data/late');
  expect(await reader('cat /data/late')).toBe('meanwhile');
});

test('maintenance waits for the replicas: it is refused while one is away, and goes on once that has caught up', async () => {
  expect((await lab.json(4, 'maintain', 'w1', '--yes', '--run', 'true')).refusals).toMatchObject([
    { code: 'only-copy', message: expect.stringContaining('spare1') },
  ]);
  await lab.act('start', 'spare1');
  const ran = idsOf(
    await lab.json(0, 'maintain', 'spare1', '--yes', '--run', `grep meanwhile ${DATA}/glusterfs/shared.*/data/late`),
  );
  expect(ran.join(' ')).toMatch(/await-heal:shared.* run-command:spare1/);
  await lab.expectConverged();
});

test('a brick that died and an option that was changed by hand are repaired', async () => {
  await lab.ssh('w2', 'gluster volume set shared auth.allow "*"; kill -KILL "$(cat /run/gluster/vols/shared/*.pid)"');
  expect((await lab.json(1, 'status')).problems).toContainEqual(expect.stringMatching(/shared.*w2/));
  expect(idsOf(await lab.apply()).map((id) => id.split(':')[0])).toEqual(['set', 'start']);
  await lab.expectConverged();
});

test('a storage host is replaced while pods use the volume, a killed run is finished, and its data stays', async () => {
  setRoles({ spare1: undefined, spare3: ['glusterfs'] });
  await lab.killApplyAt(started('await-heal:shared'), '--allow', 'remove-host');
  await lab.apply('--allow', 'remove-host');
  await lab.expectConverged();
  expect(await hostsOf('shared')).toEqual(['spare3', 'w1', 'w2']);
  expect([await sumOn('spare3'), await sumOn('spare1'), await reader(SUM)]).toEqual([sum, sum, sum]);
  expect(await lab.ssh('spare1', "grep -ls '^gluster' /proc/*/comm || true")).toBe('');
});

test('a dead storage host is replaced by one that was in the pool before', async () => {
  await lab.act('stop', 'spare3');
  setRoles({ spare1: ['glusterfs'], spare3: undefined });
  await lab.apply('--allow', 'remove-host');
  await lab.expectConverged();
  expect(await hostsOf('shared')).toEqual(['spare1', 'w1', 'w2']);
  expect(await sumOn('spare1')).toBe(sum);
  expect(await lab.ssh('spare1', `ls ${DATA}/glusterfs | wc -l`)).toBe('2');
});

test('a re-imaged storage host gets its replica again', async () => {
  await lab.act('wipe', 'spare1');
  await lab.apply();
  await lab.expectConverged();
  expect([await sumOn('spare1'), await writer(SUM)]).toEqual([sum, sum]);
});

test('the only copy moves to another host, under a pod that uses it', async () => {
  await createClaim(lab, 'images', 'glusterfs-registry');
  const registry = await startPod(lab, 'registry', 'w2', 'images');
  await registry('echo layer > /data/blob');
  setRoles({ spare2: undefined, cp1: [...roles.cp1, 'glusterfs-registry'] });
  await lab.apply('--allow', 'remove-host');
  await lab.expectConverged();
  expect(await hostsOf('images')).toEqual(['cp1']);
  expect(await registry('echo more >> /data/blob; cat /data/blob')).toBe('layer\nmore');
  expect(await lab.ssh('cp1', `cat ${DATA}/glusterfs/images.*/data/blob`)).toBe('layer\nmore');
});

test('a host that was dropped while it was down forgets its former pool only with a waiver, and keeps its data', async () => {
  await lab.act('start', 'spare3');
  setRoles({ spare3: ['worker', 'glusterfs'] });
  expect(await refusalsOf()).toMatchObject([{ code: 'foreign-data' }]);
  await lab.apply('--allow', 'foreign-data');
  await lab.expectConverged();
  expect(await hostsOf('shared')).toEqual(['spare1', 'w1', 'w2']);
  expect(await sumOn('spare3')).toBe(sum);
});

test('that host, which is a Node now, is admitted to the volumes', async () => {
  expect(await lab.ssh('spare3', `nfs-cat ${nfs('files/note')}`)).toBe('hello');
  expect(await (await startPod(lab, 'newcomer', 'spare3', 'shared'))(SUM)).toBe(sum);
});

test('a claim of the node-local class gets a folder on the Node of its pod', async () => {
  await createClaim(lab, 'scratch');
  const pod = await startPod(lab, 'local', 'w2', 'scratch');
  await pod('echo kept > /data/file');
  expect(await lab.ssh('w2', `cat ${DATA}/local/*_default_scratch/file`)).toBe('kept');
  await eventually(async () =>
    expect(await lab.kubectl('cp1', 'get pods -n kube-system')).not.toContain('garboard-volume'),
  );
  await lab.expectConverged();
});

test('no host may leave with the only copy', async () => {
  const [before, { storage }] = [roles, siteOf(lab)];
  setRoles({ cp1: CORE, w1: [...roles.w1, 'nfs'], w2: undefined });
  setVolumes({ images: undefined });
  const refusals = await refusalsOf('--allow', 'remove-host', '--allow', 'remove-role', '--allow', 'abandon-hosts');
  expect(refusals).toMatchObject(
    [/cp1.*files/, /cp1.*images/, /w2.*default\/scratch/].map((names) => ({
      code: 'only-copy',
      message: expect.stringMatching(names),
    })),
  );
  setRoles(before);
  lab.edit({ storage });
  await lab.expectConverged();
});

test('when storage leaves the site file, its units, mounts and objects go, and its data stays', async () => {
  await lab.kubectl('cp1', 'delete pods,pvc --all');
  setRoles({ cp1: CORE, w1: ['worker'], w2: ['worker'], spare1: undefined, spare3: undefined });
  lab.edit({ storage: undefined });
  await eventually(async () => expect(await lab.kubectl('cp1', 'get pv')).not.toContain('Bound'));
  await lab.apply('--allow', 'remove-host', '--allow', 'remove-role');
  await lab.expectConverged();
  expect(await lab.kubectl('cp1', 'get pv,storageclass -o name')).toMatch(/^persistentvolume\/pvc-\S+$/);
  for (const host of ['cp1', 'w1', 'spare3'])
    await eventually(
      async () =>
        expect(await lab.ssh(host, "grep -hs 'gluster\\|ganesha' /proc/[0-9]*/comm /proc/mounts || true")).toBe(''),
      60,
    );
  expect(await sumOn('w1')).toBe(sum);
  expect(await lab.ssh('cp1', `cat ${DATA}/nfs/files/note`)).toBe('hello');
});

test('hosts that get their roles again bring their volumes back', async () => {
  setRoles({ w1: ['worker', 'glusterfs'], w2: ['worker', 'glusterfs'], spare1: ['glusterfs'] });
  lab.edit({ storage: { volumes: { shared: { type: 'glusterfs', size: '1Gi' } } } });
  await lab.apply();
  await createClaim(lab, 'again', 'glusterfs');
  expect(await (await startPod(lab, 'again', 'w1', 'again'))(SUM)).toBe(sum);
});

test('reset keeps the data unless told otherwise', async () => {
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  expect(await sumOn('w1')).toBe(sum);
  await eventually(
    async () => expect(await lab.ssh('w1', 'grep -hs gluster /proc/[0-9]*/comm /proc/mounts || true')).toBe(''),
    60,
  );
});
