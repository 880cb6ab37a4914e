import * as z from 'zod';
import type { Observed } from '../cluster/observed.ts';
import type { Host, LockHolder } from '../host/host.ts';
import type { Observer } from '../observe/observer.ts';
import { isCore } from '../schema/roles.ts';
import { maskLog } from '../util/masking/mask.ts';
import { RELEASE } from '../util/release.ts';
import { isoTime } from '../util/time.ts';
import { type IssuedCredential, readCredentials, shareCredentials } from './credential-history.ts';

const entrySchema = z.object({
  runId: z.string(),
  operator: z.string(),
  command: z.string(),
  garboard: z.string(),
  started: z.string(),
  ended: z.string().optional(),
  /** `unfinished`: it is running, or it was killed. */
  result: z.enum(['unfinished', 'done', 'incomplete', 'refused', 'failed', 'interrupted']),
  steps: z.number(),
  error: z.string().optional(),
  /** The cluster did it by itself. */
  automatic: z.literal(true).optional(),
});

const historySchema = z.object({ version: z.literal(1), runs: z.array(entrySchema) });

export type HistoryEntry = z.infer<typeof entrySchema> & {
  /** Only for a command that issued one, and changed nothing. */
  credential?: IssuedCredential;
};

const MAX_RUNS = 200;
const MAX_CHARACTERS = 300;

/** What any of the hosts knows, oldest first. A host may have missed runs, or be new. */
export async function readHistory(
  hosts: Host[],
  of: 'readHistory' | 'readUpkeepHistory' = 'readHistory',
): Promise<HistoryEntry[]> {
  const copies = await Promise.allSettled(
    hosts.map(async (host) => historySchema.parse(JSON.parse((await host[of]()) || '{"version":1,"runs":[]}')).runs),
  );
  const runs = new Map<string, HistoryEntry>();
  for (const run of copies.flatMap((copy) => (copy.status === 'fulfilled' ? copy.value : []))) {
    if (!runs.get(run.runId)?.ended) runs.set(run.runId, run);
  }
  return [...runs.values()].sort(oldestFirst);
}

export const oldestFirst = (a: HistoryEntry, b: HistoryEntry): number => a.started.localeCompare(b.started);

/** The cluster's reachable core hosts. */
export function historyHosts(observer: Observer, { hosts, cluster }: Observed): Host[] {
  return Object.entries(hosts)
    .filter(([, { record }]) => record && record.uid === cluster?.uid && isCore(record.host))
    .map(([name]) => observer.host(name));
}

/** Never fails a run: a host that misses an entry gets it with the next. */
async function writeHistory(hosts: Host[], earlier: HistoryEntry[], entry: HistoryEntry): Promise<void> {
  const bounded = {
    ...entry,
    command: entry.command.slice(0, MAX_CHARACTERS),
    error: entry.error && maskLog(entry.error).slice(0, MAX_CHARACTERS),
  };
  const text = `${JSON.stringify({ version: 1, runs: [...earlier, bounded].slice(-MAX_RUNS) })}\n`;
  await Promise.allSettled(hosts.map((host) => host.writeHistory(text)));
}

export type LogRun = (progress: Pick<HistoryEntry, 'result' | 'steps' | 'error'>) => Promise<void>;

/** Reads what the core hosts remember now, since the run may replace every one of them before it writes again. */
export async function openRunLog(holder: LockHolder, coreHosts: () => Host[], now: () => number): Promise<LogRun> {
  const { runId, operator, command, since: started } = holder;
  const [earlierRuns, credentials] = await Promise.all([readHistory(coreHosts()), readCredentials(coreHosts())]);
  return async (progress) => {
    const ended = progress.result === 'unfinished' ? undefined : isoTime(now());
    const entry = { runId, operator, command, garboard: RELEASE, started, ended, ...progress };
    await writeHistory(coreHosts(), earlierRuns, entry);
    if (credentials.size > 0) await shareCredentials(coreHosts(), credentials, now());
  };
}
