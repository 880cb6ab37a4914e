import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { statusText } from '../../../src/cli/commands/status.ts';
import { plain } from '../../../src/cli/output/terminal.ts';
import { requestOf } from '../../../src/operations/options.ts';
import { type HostStatus, type Status, statusOf } from '../../../src/plan/health/status.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { healthy, NOW } from '../diagnose/fixtures.ts';
import { clusterWith } from '../render/fixtures.ts';

const node = { ready: true, cordoned: false, kubeletVersion: '1.34.3' };
const cp1: HostStatus = {
  name: 'cp1',
  ip: '192.0.2.11',
  roles: ['control-plane', 'etcd'],
  reachable: true,
  held: false,
  node,
  units: { etcd: 'healthy', kubelet: 'healthy' },
  certificates: [{ path: '/a.crt', daysLeft: 364 }],
};
const unreachable = {
  ...cp1,
  name: 'cp2',
  ip: '192.0.2.12',
  reachable: false,
  node: null,
  units: {},
  certificates: [],
};
const w1: HostStatus = {
  ...cp1,
  name: 'w1',
  ip: '192.0.2.21',
  roles: ['worker'],
  node: { ...node, ready: false, cordoned: true },
  units: { containerd: 'healthy', kubelet: 'stopped' },
  certificates: [{ path: '/a.crt', daysLeft: -3 }],
};
const member = {
  id: 'ffffffffffffffff',
  name: 'cp1',
  ip: cp1.ip,
  healthy: true,
  state: 'up',
  learner: false,
  leader: true,
};
const DEGRADED: Status = {
  site: 'prod',
  uid: 'uid',
  healthy: false,
  problems: ['cp2 is unreachable: \u001b[2Jtimed out', 'kubelet on w1 is stopped'],
  notes: ['Files on w1 were changed by hand\u0007: see garboard plan.'],
  versions: clusterWith().versions,
  hosts: [cp1, unreachable, w1],
  etcd: {
    quorum: true,
    quorumIsKnown: true,
    clusterId: '1',
    members: [
      member,
      { ...member, id: null, name: 'cp2', healthy: false, state: 'unknown', learner: true, leader: false },
    ],
    alarms: [],
  },
  api: { available: true, state: 'up', dnsReplicas: 1 },
  backup: { scheduled: true, lastGood: '2026-03-01T03:00:00Z', ageSeconds: 5 * 3600 },
};

test('a degraded cluster shows its hosts, members and problems', async () => {
  await expect(`${statusText(DEGRADED, plain)}\n`).toMatchFileSnapshot('golden/status.txt');
});

test('colour moves no column', () => {
  const coloured = statusText(DEGRADED, (_style, text) => `\u001b[31m${text}\u001b[39m`);
  expect(stripVTControlCharacters(coloured)).toBe(statusText(DEGRADED, plain));
});

test.each([
  ['healthy', { healthy: true }],
  ['not installed', { uid: null, hosts: [cp1] }],
  ['in an unknown state', { uid: null, hosts: [cp1, unreachable] }],
])('the first line can say that the cluster is %s', (verdict, change) => {
  expect(statusText({ ...DEGRADED, ...change }, plain).split('\n')[0]).toBe(`Cluster prod is ${verdict}`);
});

test('it still reports with etcd and the API down', () => {
  const down = {
    etcd: { ...DEGRADED.etcd, quorum: false },
    api: { available: false, state: 'down', dnsReplicas: null },
  };
  expect(statusText({ ...DEGRADED, ...down }, plain)).toContain(
    'API down, etcd has no quorum, CoreDNS replicas: unknown',
  );
});

test.each([
  [{ ageSeconds: 61 }, 'Last successful backup: 1 minute ago'],
  [{ ageSeconds: 3 * 86_400, scheduled: false }, '3 days ago (2026-03-01T03:00:00Z); no more are scheduled'],
  [{ lastGood: null, ageSeconds: null }, 'Backups are scheduled, but no successful backup was found'],
  [{ lastGood: null, ageSeconds: null, scheduled: false }, 'No backups are scheduled'],
])('the backup %j shows as "%s"', (change, line) => {
  expect(statusText({ ...DEGRADED, backup: { ...DEGRADED.backup, ...change } }, plain)).toContain(line);
});

test('a held host is marked', () => {
  expect(statusText({ ...DEGRADED, hosts: [{ ...w1, held: true }] }, plain)).toMatch(/^w1 .* 1\/2,held /m);
});

test('what the hosts report of holds and backups reaches the page', () => {
  const { observed, record } = healthy();
  record.held = ['cp2'];
  record.settings.backup = { schedule: 'daily' };
  observed.hosts.cp1.backup = { lastGood: NOW - 30 * 3_600_000, error: 'the disk is full' };
  observed.hosts.cp2.backup = { lastGood: NOW - 5 * 3_600_000 };
  observed.hosts.cp3.backup = undefined;
  const text = statusText(statusOf(requestOf({ site: siteOfRecord(record) }), observed), plain);
  expect(text.match(/^cp\d(?= .*,held )/gm)).toEqual(['cp2']);
  expect(text).toContain('garboard maintain cp2 --release');
  expect(text).toContain('Last successful backup: 5 hours ago (2030-03-01T07:00:00.000Z)\n');
  expect(text).toMatch(/^Problem: .*cp1.*the disk is full/m);
});
