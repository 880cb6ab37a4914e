import { httpsUrl } from '../cluster/addresses.ts';
import type { EtcdState } from '../cluster/observed.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import type { Tunnel } from '../ssh/tunnel.ts';
import { jsonOf } from '../util/json.ts';
import { unique } from '../util/lists.ts';

/** One member's client port. Member IDs are in hex, as etcdctl prints them. */
export interface EtcdClient {
  /** Fails unless this member is a voter that reaches a quorum. */
  state(): Promise<EtcdState>;
  /** Commits one write, outside Kubernetes' keys. */
  testWrite(): Promise<void>;
  /** Of all keys up to that revision. `behind`: the member does not have the revision. */
  hashAt(revision: number): Promise<KeysHash | 'behind'>;
  clearAlarm(alarm: string): Promise<void>;
  addLearner(ip: string): Promise<void>;
  promote(memberId: string): Promise<void>;
  remove(memberId: string): Promise<void>;
  /** Only the leader can do this. */
  moveLeader(successorId: string): Promise<void>;
  /** The path of a Secret whose stored value does not name this encryption key, if there is one. */
  secretNotUnder(keyName: string): Promise<string | undefined>;
}

/** Two hashes can be compared only if their members have compacted up to the same revision. */
export interface KeysHash {
  hash: number;
  compactedAt: number;
}

// The gateway sends 64-bit numbers as decimal strings, and leaves out whatever is zero or false.
interface MemberList {
  header: { cluster_id: string };
  members: { ID: string; name?: string; peerURLs: string[]; isLearner?: boolean }[];
}

interface Status {
  header: { revision?: string };
  dbSize?: string;
  dbSizeInUse?: string;
  leader?: string;
  errors?: string[];
}

interface Range {
  kvs?: { key: string; value: string }[];
  more?: boolean;
}

/** Every prefix that an API server can use begins with a slash. */
const TEST_KEY = 'garboard/health';
const SECRETS = '/registry/secrets/';
/** `0` follows `/`. */
const PAST_SECRETS = '/registry/secrets0';
const SECRETS_PER_PAGE = 50;

const hex = (decimal = '0'): string => BigInt(decimal).toString(16);
const decimal = (id: string): string => BigInt(`0x${id}`).toString();

const causeOf = (text: string): string => (jsonOf(text) as { message?: string } | undefined)?.message ?? text.trim();

/** A hash reads the whole database, so it has a time limit of its own. */
export function etcdClient(tunnel: Tunnel, peerPort: number, hashSeconds: number): EtcdClient {
  async function post<Result>(path: string, body: object, seconds?: number): Promise<Result> {
    const { status, text } = await tunnel.send('POST', `/v3/${path}`, body, undefined, seconds);
    if (status === 200) return JSON.parse(text);
    throw new GarboardError('etcd-refused', `${tunnel.label}: ${causeOf(text) || `HTTP ${status}`}`);
  }
  return {
    async state() {
      const list = await post<MemberList>('cluster/member/list', { linearizable: true });
      const status = await post<Status>('maintenance/status', {});
      return {
        clusterId: hex(list.header.cluster_id),
        leaderId: hex(status.leader),
        members: list.members
          .map(({ ID, name = '', peerURLs: [url = ''], isLearner = false }) => ({
            id: hex(ID),
            name,
            ip: new URL(url).hostname.replace(/[[\]]/g, ''),
            isLearner,
          }))
          .sort((a, b) => (a.ip < b.ip ? -1 : 1)),
        alarms: unique((status.errors ?? []).flatMap((error) => /alarm:\s*(\w+)/.exec(error)?.[1] ?? [])),
        revision: Number(status.header.revision ?? 0),
        dbBytes: Number(status.dbSize ?? 0),
        usedBytes: status.dbSizeInUse ? Number(status.dbSizeInUse) : undefined,
      };
    },

    testWrite: () => post('kv/put', { key: btoa(TEST_KEY), value: btoa('ok') }),

    async hashAt(revision) {
      try {
        const reply = await post<{ hash?: number; compact_revision?: string }>(
          'maintenance/hashkv',
          { revision },
          hashSeconds,
        );
        return { hash: reply.hash ?? 0, compactedAt: Number(reply.compact_revision ?? 0) };
      } catch (error) {
        if (messageOf(error).includes('is a future revision')) return 'behind';
        throw error;
      }
    },

    async clearAlarm(name) {
      const { alarms = [] } = await post<{ alarms?: { alarm: string }[] }>('maintenance/alarm', { action: 'GET' });
      for (const raised of alarms.filter(({ alarm }) => alarm === name))
        await post('maintenance/alarm', { ...raised, action: 'DEACTIVATE' });
    },

    addLearner: (ip) => post('cluster/member/add', { peerURLs: [httpsUrl(ip, peerPort)], isLearner: true }),
    promote: (id) => post('cluster/member/promote', { ID: decimal(id) }),
    remove: (id) => post('cluster/member/remove', { ID: decimal(id) }),
    moveLeader: (id) => post('maintenance/transfer-leadership', { targetID: decimal(id) }),
    async secretNotUnder(keyName) {
      for (let from = SECRETS; ; ) {
        const query = { key: btoa(from), range_end: btoa(PAST_SECRETS), limit: SECRETS_PER_PAGE };
        const { kvs = [], more } = await post<Range>('kv/range', query);
        const stale = kvs.find(({ value }) => !atob(value).startsWith(`k8s:enc:secretbox:v1:${keyName}:`));
        if (stale || !more) return stale && atob(stale.key).slice(SECRETS.length);
        from = `${atob(kvs.at(-1)?.key ?? '')}\0`;
      }
    },
  };
}
