import { expect, test } from 'vitest';
import { fingerprintsOf, keysText } from '../../../src/cluster/keys.ts';
import { parseReport } from '../../../src/host/report.ts';
import { digestOf } from '../../../src/util/digest.ts';
import { walHead } from '../etcd/wal-head.ts';
import { keysOf } from '../state/keys.ts';

const report = (...rows: string[][]) =>
  parseReport(rows.map((row) => `${row.join('\t')}\0`).join(''), [1e6, 1e6 + 2000]);
const stateOf = (...rows: string[][]) => report(...rows).state;
const RECORD = { version: 1, uid: 'one', site: 'prod', host: { name: 'w1', machineId: 'm', roles: ['worker'] } };

test('a blank host has facts and nothing else', () => {
  const facts = {
    machineId: 'abc\n',
    bootId: 'boot',
    machine: 'aarch64',
    kernel: '6.12.0',
    addresses: '127.0.0.1 192.0.2.21 10.127.0.1 ',
    systemd: 'yes',
    cgroupV2: 'yes',
    packageManager: 'apt',
    resolvConf: '/etc/resolv.conf',
  };
  const rows = [
    ...Object.entries(facts).map((fact) => ['fact', ...fact]),
    ...Object.entries({ cpus: '2', memory: 'MemTotal: 2048 kB\n', clock: '1001.5' }).map((row) => ['survey', ...row]),
  ];
  expect(report(...rows, ['missing', 'jq'], ['gap', 'overlay'], ['occupied', '/usr/local/bin/etcd'])).toEqual({
    state: {
      facts: {
        machineId: 'abc',
        bootId: 'boot',
        arch: 'arm64',
        kernel: '6.12.0',
        addresses: ['192.0.2.21', '10.127.0.1'],
        hasSystemd: true,
        cgroupV2: true,
        inContainer: false,
        packageManager: 'apt',
        resolvConf: '/etc/resolv.conf',
        hasNameserver: false,
        hasFirewalld: false,
        hasAppArmor: false,
      },
      unreadableRecord: undefined,
      trustedAuthorities: [],
      files: {},
      units: {},
      occupied: ['/usr/local/bin/etcd'],
      missingTools: ['jq'],
      kernelGaps: ['overlay'],
      hasEtcdBootstrap: false,
      credentials: {},
      defaultBackups: [],
      safetyBackups: [],
      localVolumeFolders: [],
      disks: {},
      survey: {
        cpus: 2,
        memory: 2048 * 1024,
        freeSpace: {},
        hasSwap: false,
        controllers: [],
        enforcesSelinux: false,
        listening: [],
        leftovers: [],
        usedFolders: [],
        clockOffset: 0,
        mounts: {},
        routes: [],
        mtus: {},
        nameservers: [],
        fixedLimits: {},
      },
    },
  });
});

test('a processor without binaries has no architecture', () => {
  const architectures = ['x86_64', 'riscv64'].map((machine) => stateOf(['fact', 'machine', machine]).facts.arch);
  expect(architectures).toEqual(['amd64', undefined]);
});

test.each([
  [JSON.stringify(RECORD, null, '\t'), { ...RECORD, version: 2 }, undefined],
  [JSON.stringify({ ...RECORD, version: 3 }), undefined, 'newer'],
  ['{"version":1,"ui', undefined, 'damaged'],
  ['', undefined, 'damaged'],
  ['{"version":1}', undefined, 'invalid'],
  [JSON.stringify({ ...RECORD, version: 0 }), undefined, 'invalid'],
  ['null', undefined, 'damaged'],
])('record %# is read, or known to be unreadable', (text, record, kind) => {
  expect(stateOf(['record', text])).toMatchObject({ record, unreadableRecord: kind && { kind } });
});

test("keys travel beside the state, which holds only digests that match the record's", () => {
  const keys = keysOf('one');
  const { state, keys: found } = report(['keys', keysText(keys)], ['authority', keys.authorities.cluster.cert]);
  expect(found).toEqual(keys);
  expect(state).toMatchObject({
    keysDigest: fingerprintsOf(keys).all,
    trustedAuthorities: [fingerprintsOf(keys).cluster],
  });
  expect(JSON.stringify(state)).not.toContain('very-secret');
  expect(report(['keys', '{'])).toMatchObject({ keys: undefined, state: { keysDigest: digestOf('{') } });
});

test.each([
  ['text', 'sum', ['600', '9', '1', ''], 'intact'],
  ['text', 'other sum', ['600', '9', '1', ''], 'edited'],
  ['secret', 'sum', ['644', '9', '1', ''], 'edited'],
  ['secret', 'sum', undefined, 'deleted'],
  ['binary', '9:1', ['600', '9', '1', ''], 'intact'],
  ['binary', '9:1', ['600', '9', '2', ''], 'edited'],
  ['link', '/opt/a', ['600', '6', '1', '/opt/a'], 'intact'],
  ['link', '/opt/a', ['600', '6', '1', '/opt/b'], 'edited'],
])('a %s file stamped %j and found as %j is %s', (kind, stamp, found, condition) => {
  const present = found ? [['found', '/f', ...found]] : [];
  const { files } = stateOf(['owned', '/f', kind, '600', 'recipe', stamp, '-'], ...present, ['digest', '/f', 'sum']);
  const text = kind === 'link' ? found?.at(-1) : undefined;
  expect(files).toEqual({ '/f': { recipe: 'recipe', condition, text } });
});

test("a file's text may hold tabs and lines that look like reports", () => {
  const text = 'a\tb\nfact\tcontainer\tyes\n';
  const state = stateOf(['owned', '/f', 'text', '600', 'recipe', 'sum', '1800000000000'], ['text', '/f', text]);
  expect(state).toMatchObject({ files: { '/f': { text, expires: 1_800_000_000_000 } }, facts: { inContainer: false } });
});

test('units show their state and the digests of their inputs', () => {
  expect(
    stateOf(['unit', 'etcd', 'yes', 'no', 'yes', 'new', '-'], ['unit', 'kubelet', 'no', 'yes', 'no', '-', 'old']).units,
  ).toEqual({
    etcd: { active: true, enabled: false, healthy: true, startedWith: 'new' },
    kubelet: { active: false, enabled: true, healthy: false, healthyWith: 'old' },
  });
});

test('a containerd without images differs from one that does not answer', () => {
  const images = [stateOf(), stateOf(['images', '']), stateOf(['images', 'a b'])].map((state) => state.images);
  expect(images).toEqual([undefined, [], ['a', 'b']]);
});

test('etcd data is known by its log, and an empty log still counts as data', () => {
  expect(stateOf(['wal', walHead(10n, 11n).toString('base64')], ['bootstrap'], ['unmounted', '/var'])).toMatchObject({
    etcdData: { memberId: 'a', clusterId: 'b' },
    hasEtcdBootstrap: true,
    missingEtcdMount: '/var',
  });
  expect(stateOf(['wal', '']).etcdData?.clusterId).toBe('unreadable');
});

const surveyOf = (name: string, ...lines: string[]) => stateOf(['survey', name, `${lines.join('\n')}\n`]).survey;

test.each([
  ['memory', ['MemFree: 1 kB', 'MemTotal:        4000000 kB'], { memory: 4_096_000_000 }],
  ['space', ['  Avail Mounted on', '   5000 /', '70 /mnt/a disk'], { freeSpace: { '/': 5000, '/mnt/a disk': 70 } }],
  ['swaps', ['Filename\t\tType\tSize'], { hasSwap: false }],
  ['swaps', ['Filename\t\tType\tSize', '/dev/zram0\t\tpartition\t1024'], { hasSwap: true }],
  ['selinux', ['1'], { enforcesSelinux: true }],
  ['selinux', ['0'], { enforcesSelinux: false }],
  [
    'controllersV1',
    ['#subsys_name\thierarchy\tnum_cgroups\tenabled', 'cpu\t2\t1\t1', 'memory\t0\t1\t0'],
    { controllers: ['cpu'] },
  ],
])("the survey reads the kernel's %s from %j", (name, lines, expected) => {
  expect(surveyOf(name, ...lines)).toEqual(expect.objectContaining(expected));
});

test('with cgroup v2, only its own list of controllers counts', () => {
  const { survey } = stateOf(['survey', 'controllers', 'cpu pids\n'], ['survey', 'controllersV1', 'memory\t0\t1\t1\n']);
  expect(survey?.controllers).toEqual(['cpu', 'pids']);
});

test('listening sockets are read in both families, and a mapped address as IPv4', () => {
  const sockets = [
    '/proc/net/tcp 0B0200C0:192B',
    '/proc/net/udp 00000000:2118',
    '/proc/net/tcp6 00000000000000000000000000000000:0016',
    '/proc/net/tcp6 B80D0120000000000000000011000000:094B',
    '/proc/net/udp6 0000000000000000FFFF00000100007F:0035',
  ];
  expect(surveyOf('sockets', ...sockets)?.listening).toEqual([
    { protocol: 'tcp', address: '192.0.2.11', port: 6443 },
    { protocol: 'udp', address: '0.0.0.0', port: 8472 },
    { protocol: 'tcp', address: '::', port: 22 },
    { protocol: 'tcp', address: '2001:db8::11', port: 2379 },
    { protocol: 'udp', address: '127.0.0.1', port: 53 },
  ]);
});

test("a host's IPv6 addresses are those that others can reach, spelled as in the site file", () => {
  const table = [
    '00000000000000000000000000000001 01 80 10 80       lo',
    'fe800000000000000000000000000011 02 40 20 80     eth0',
    '20010db8000000000000000000000011 02 40 00 80     eth0',
  ];
  const { facts } = stateOf(['fact', 'addresses', '192.0.2.11'], ['survey', 'ipv6', `${table.join('\n')}\n`]);
  expect(facts.addresses).toEqual(['192.0.2.11', '2001:db8::11']);
});

// The inspection was sent at 1000 s, and answered at 1002 s.
test.each([
  ['1000.0', 0],
  ['1001.999999999', 0],
  ['1602.0', 600],
  ['400.0', -600],
])('a clock that reads %s is off by %i s', (clock, offset) => {
  expect(surveyOf('clock', clock)?.clockOffset).toBe(offset);
});

test("disks, leftovers and the host's own settings are read", () => {
  const state = stateOf(
    ['disk', 'etcd', 'used', 'empty', 'LABEL=old TYPE=xfs'],
    ['leftover', '/var/lib/k0s'],
    ['used', '/data'],
    ...Object.entries({ system: 'rocky-9.4', firewalld: 'yes', sshPort: '2222' }).map((fact) => ['fact', ...fact]),
  );
  expect(state).toMatchObject({
    disks: { etcd: { device: 'used', folder: 'empty', holds: 'LABEL=old TYPE=xfs' } },
    survey: { leftovers: ['/var/lib/k0s'], usedFolders: ['/data'] },
    facts: { system: 'rocky-9.4', hasFirewalld: true, sshPort: 2222 },
  });
});

test('routes are read as the kernel prints them, in both families', () => {
  expect(surveyOf('routes', 'eth0 00000000 00000000 010200C0', 'eth0 000200C0 00FFFFFF 00000000').routes).toEqual([
    { range: '0.0.0.0/0', device: 'eth0', hasGateway: true },
    { range: '192.0.2.0/24', device: 'eth0', hasGateway: false },
  ]);
  expect(surveyOf('routes6', `eth0 ${'20010db8'.padEnd(32, '0')} 40 ${'0'.repeat(32)}`).routes).toEqual([
    { range: '2001:db8::/64', device: 'eth0', hasGateway: false },
  ]);
});
