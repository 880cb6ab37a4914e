import type { CertificateSpec } from '../../../cluster/keys.ts';
import type { ClusterRecord } from '../../../cluster/record.ts';
import type { NamedHost } from '../../../cluster/upkeep/certificates.ts';
import type { CoreSettings, HostAddress, Webhook } from '../../../cluster/upkeep/settings.ts';
import type { EtcdClient } from '../../../etcd/client.ts';
import type { Host, LockHolder } from '../../../host/host.ts';
import type { Terms } from '../renewal/protocol.ts';

/** All that is outside a core host's daemon. The model supplies its own. */
export interface Surroundings {
  self: string;
  settings: () => CoreSettings;
  clock: () => number;
  /** In milliseconds. It never jumps. */
  uptime: () => number;
  sleep: (ms: number) => Promise<void>;
  log: (who: string, message: string) => void;

  /** Undefined while the host is being reset. */
  readRecord: () => Promise<ClusterRecord | undefined>;
  readOwnFacts: () => Promise<OwnFacts>;
  askPeer: (peer: HostAddress) => Promise<PeerReport | Stranger>;
  etcd: (ip: string) => MemberClient;
  /** A worker that came through the join service, and that no `apply` has recorded yet. */
  findServed: (name: string) => Promise<NamedHost | undefined>;
  certify: (spec: CertificateSpec, publicKey: string, terms: Terms) => Promise<string>;

  lock: (host: HostAddress, holder: LockHolder) => ReturnType<Host['lock']>;
  /** It does nothing unless that run has this host's lock. */
  restartApiServer: (runId: string) => Promise<void>;
  readWebhook: () => Promise<Webhook | undefined>;
  post: (webhook: Webhook, body: object) => Promise<void>;

  /** What the daemon must know again after a restart. */
  load: <Value>(name: StoreName) => Promise<Value | undefined>;
  save: (name: StoreName, value: object) => Promise<void>;
}

export type StoreName = 'check-ins' | 'alerts' | 'history';

export interface MemberClient extends Pick<EtcdClient, 'state' | 'clearAlarm' | 'moveLeader'> {
  compact: (revision: number) => Promise<void>;
  defragment: () => Promise<void>;
}

export interface OwnFacts {
  /** Sizes are in bytes. */
  disks: { folder: string; size: number; free: number; holdsEtcd: boolean }[];
  backup?: { lastGood?: number; error?: string; isTrial?: boolean };
  apiServer?: {
    isReady: boolean;
    /** It runs on the files with which it was last healthy, so a restart brings in no half-made change. */
    isSettled: boolean;
    /** The dates of the certificate with which it calls itself. It makes that at its start, and cannot renew it. */
    loopback?: { starts: number; expires: number };
  };
}

export type RecordVersion = Pick<ClusterRecord, 'epoch' | 'serial'>;

/** What one core host's daemon tells the others. */
export interface PeerReport extends OwnFacts {
  version: RecordVersion;
  /** Its record has an operation that is unfinished. */
  isBusy: boolean;
  held: string[];
  clock: number;
  /** Its clock has not jumped since the cluster last agreed with it. */
  isSteady: boolean;
  membersUp: string[];
  /** Why each host is late with its renewal. Only from a signer that has run long enough to know. */
  overdue?: Record<string, string>;
  told: Told;
  /** False for a while after its webhook has failed. */
  canTell: boolean;
}

/** The answer to a host that the peer's record does not list. */
export interface Stranger {
  unlistedAt: RecordVersion;
}

export interface Alert {
  name: string;
  labels: Record<string, string>;
  severity: 'warning' | 'critical';
  summary: string;
}

/** What the webhook was last told of each alert, by key. The higher turn is the later word. */
export type Told = Record<string, { turn: number; isFiring: boolean; alert: Alert; since: number }>;
