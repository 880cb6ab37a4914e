import type { EtcdState } from '../../../cluster/observed.ts';
import type { ClusterRecord, RecordedHost } from '../../../cluster/record.ts';
import { majorityOf } from '../../../cluster/upkeep/quorum.ts';
import type { Site } from '../../../schema/site.ts';
import { perObject } from '../../../util/memo.ts';
import type { PeerReport, RecordVersion } from './surroundings.ts';

/** The cluster as one core host's daemon last saw it. */
export interface View {
  self: string;
  record: ClusterRecord;
  /** The host's uptime then. */
  at: number;
  /** The cluster's time then, unless the clocks disagree. */
  now?: number;
  /** It has just started, and the hosts that have yet to check in may show that time to be wrong. */
  awaitsClocks: boolean;
  /** From the core hosts that answered, this one included. */
  reports: Record<string, PeerReport>;
  /** From the voters that reach a quorum. */
  members: Record<string, EtcdState>;
  /** A later record than its own does not list this host. */
  isRemoved: boolean;
}

export const compareRecords = (a: RecordVersion, b: RecordVersion): number => a.epoch - b.epoch || a.serial - b.serial;

export const lifetimeIn = ({ settings }: ClusterRecord): number =>
  (settings.pki as Site['pki']).certificateLifetime * 1000;

const indexOf = perObject((hosts: RecordedHost[]) => new Map(hosts.map((host) => [host.name, host])));

/** It is asked once for each host, so it must not go through them all. */
export const recordedHost = ({ hosts }: ClusterRecord, name: string): RecordedHost | undefined =>
  indexOf(hosts).get(name);

export const newestReportOf = ({ reports }: View): PeerReport | undefined =>
  Object.values(reports).toSorted((a, b) => compareRecords(b.version, a.version))[0];

/** Every run writes the record to a majority of the voters, so one of any majority has the latest. */
export function whyMayBeStale({ reports, isRemoved }: View, record: ClusterRecord): string | undefined {
  if (isRemoved) return 'it has been removed from the cluster';
  const [ahead] = Object.entries(reports).find(([, { version }]) => compareRecords(version, record) > 0) ?? [];
  if (ahead) return `its record is older than that of ${ahead}: run garboard apply`;
  const silent = record.voters.filter(({ name }) => !reports[name]).map(({ name }) => name);
  return record.voters.length - silent.length < majorityOf(record.voters.length)
    ? `it cannot tell whether its record is the latest, since it cannot reach ${silent.join(', ')}`
    : undefined;
}
