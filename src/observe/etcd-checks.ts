import type { Comparison, EtcdState } from '../cluster/observed.ts';
import { majorityOf } from '../cluster/upkeep/quorum.ts';
import type { EtcdClient } from '../etcd/client.ts';

/** A compaction between two members' hashes spoils one attempt. */
const ATTEMPTS = 3;
const REUSE_MS = 10 * 60_000;

/** A voter that is up, and the way to it. */
export interface Voter {
  id: string;
  /** Changes when it restarts. */
  invocation: string | undefined;
  client: EtcdClient;
}

/** Compares the voters' data. That reads each whole database, so a result is reused until a member restarts or etcd raises its alarm. */
export class MemberComparer {
  readonly #reasonOf: (error: unknown) => string;
  #last: { at: number; voters: Voter[]; result: Pick<EtcdState, 'comparison' | 'dbBytes'> } | undefined;

  /** `reasonOf` throws what is no failure of a request. */
  constructor(reasonOf: (error: unknown) => string) {
    this.#reasonOf = reasonOf;
  }

  async compare(etcd: EtcdState, voters: Voter[], now: number): Promise<Pick<EtcdState, 'comparison' | 'dbBytes'>> {
    const last = this.#last;
    const isReusable =
      last &&
      now - last.at < REUSE_MS &&
      !etcd.alarms.includes('CORRUPT') &&
      voters.every(({ id }) => this.recall(voters)?.hashes[id] !== undefined);
    if (isReusable) return { comparison: this.recall(voters), dbBytes: etcd.dbBytes };
    const result = await this.#measure(etcd, voters);
    this.#last = { at: now, voters, result };
    return result;
  }

  /** What the last comparison says of those that have not restarted since. */
  recall(voters: Voter[]): Comparison | undefined {
    const { voters: then = [], result } = this.#last ?? {};
    const isSame = ([id]: [string, string]): boolean =>
      voters.some((now) => now.id === id && then.some((each) => each.id === id && each.invocation === now.invocation));
    const hashes = Object.entries(result?.comparison?.hashes ?? {});
    return result?.comparison && { hashes: Object.fromEntries(hashes.filter(isSame)), errors: {} };
  }

  async #measure(etcd: EtcdState, voters: Voter[]): Promise<Pick<EtcdState, 'comparison' | 'dbBytes'>> {
    const total = etcd.members.filter(({ isLearner }) => !isLearner).length;
    // There is nothing to compare a lone member with.
    if (voters.length < 2)
      return {
        dbBytes: etcd.dbBytes,
        comparison: { hashes: Object.fromEntries(voters.map(({ id }) => [id, ''])), errors: {} },
      };
    for (let attempt = 1; ; attempt++) {
      const errors: Comparison['errors'] = {};
      const askEach = async <Answer>(ask: (client: EtcdClient) => Promise<Answer>): Promise<[string, Answer][]> => {
        const asked = voters
          .filter(({ id }) => !errors[id])
          .map(async ({ id, client }): Promise<[string, Answer][]> => {
            try {
              return [[id, await ask(client)]];
            } catch (error) {
              errors[id] = this.#reasonOf(error);
              return [];
            }
          });
        return (await Promise.all(asked)).flat();
      };
      const states = (await askEach((client) => client.state())).map(([, state]) => state);
      const revisions = states.map(({ revision }) => revision).sort((a, b) => b - a);
      // One that a majority has reached, whatever a damaged member claims.
      const revision = revisions[majorityOf(total) - 1] ?? revisions.at(-1) ?? 0;
      // `state` waits until the member has applied all that is committed, so a sound member is never behind.
      const answers = await askEach((client) => client.state().then(() => client.hashAt(revision)));
      const compactions = new Set(answers.flatMap(([, answer]) => (answer === 'behind' ? [] : answer.compactedAt)));
      const metCompaction =
        compactions.size > 1 || Object.values(errors).some((reason) => reason.includes('compacted'));
      if (metCompaction && attempt < ATTEMPTS) continue;
      const hashes: Comparison['hashes'] = {};
      for (const [id, answer] of answers) {
        if (compactions.size > 1) errors[id] = 'the members have compacted up to different revisions';
        else hashes[id] = answer === 'behind' ? `${id} is behind` : String(answer.hash);
      }
      return {
        comparison: { hashes, errors },
        dbBytes: Math.max(etcd.dbBytes, ...states.map(({ dbBytes }) => dbBytes)),
      };
    }
  }
}
