import type { EtcdState } from '../../../../src/cluster/observed.ts';
import type { CoreSettings } from '../../../../src/cluster/upkeep/settings.ts';
import type { PeerReport } from '../../../../src/daemon/upkeep/core-host/surroundings.ts';
import type { View } from '../../../../src/daemon/upkeep/core-host/view.ts';
import { MEBIBYTE } from '../../../../src/util/bytes.ts';
import { DAY_MS } from '../../../../src/util/time.ts';
import { NOW, recordWith } from '../../diagnose/fixtures.ts';

export const QUOTA = 2048 * MEBIBYTE;

export const SETTINGS: CoreSettings = {
  folders: [],
  etcd: { port: 2379, quota: QUOTA, mayCompact: true },
  apiServer: { port: 6443, marginDays: 60 },
  watchesBackups: true,
};

/** Three healthy core hosts and a worker, as cp1 sees them, for a test to break. cp1 leads etcd. */
export function healthyView(): View {
  const record = recordWith();
  const names = record.voters.map(({ name }) => name);
  record.settings.pki = { certificateLifetime: 365 * 86_400 };
  record.hosts.push({ name: 'w1', ip: '192.0.2.21', roles: ['worker'], ssh: {} });
  const report = (): PeerReport => ({
    disks: [{ folder: '/var/lib/etcd', size: 10 * QUOTA, free: 5 * QUOTA, holdsEtcd: true }],
    apiServer: { isReady: true, isSettled: true, loopback: { starts: NOW - DAY_MS, expires: NOW + 364 * DAY_MS } },
    version: { epoch: 1, serial: 1 },
    isBusy: false,
    held: [],
    clock: NOW,
    isSteady: true,
    membersUp: names,
    overdue: {},
    told: {},
    canTell: true,
  });
  const state = (): EtcdState => ({
    clusterId: 'c1',
    leaderId: 'id-cp1',
    members: record.voters.map(({ name, ip }) => ({ id: `id-${name}`, name, ip, isLearner: false })),
    alarms: [],
    revision: 7,
    dbBytes: 50 * MEBIBYTE,
    usedBytes: 50 * MEBIBYTE,
  });
  const each = <Value>(make: () => Value) => Object.fromEntries(names.map((name) => [name, make()]));
  const [reports, members] = [each(report), each(state)];
  return { self: 'cp1', record, at: 0, now: NOW, awaitsClocks: false, reports, members, isRemoved: false };
}

export type Change = (view: View) => unknown;

export function viewWith(...changes: Change[]): View {
  const view = healthyView();
  for (const change of changes) change(view);
  return view;
}

export const members =
  (change: Partial<EtcdState>): Change =>
  (view) => {
    for (const state of Object.values(view.members)) Object.assign(state, change);
  };

export const reports =
  (change: Partial<PeerReport>, ...names: string[]): Change =>
  (view) => {
    for (const name of names.length > 0 ? names : Object.keys(view.reports)) Object.assign(view.reports[name], change);
  };

export const down =
  (name: string): Change =>
  (view) => {
    delete view.members[name];
    delete view.reports[name];
    reports({ membersUp: Object.keys(view.members) })(view);
  };
