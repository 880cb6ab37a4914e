import { type ClusterKeys, fingerprintsOf } from '../cluster/keys.ts';
import type { Observed } from '../cluster/observed.ts';
import { messageOf } from '../errors/error.ts';
import type { Host, LockHolder } from '../host/host.ts';
import { chartGate } from '../observe/chart-gate.ts';
import { Observer } from '../observe/observer.ts';
import type { World } from '../observe/world.ts';
import { type KeysAhead, NOT_BOOTSTRAPPED, type Request } from '../plan/core/context.ts';
import type { Step } from '../plan/core/step.ts';
import type { Site } from '../schema/site.ts';
import { RELEASE } from '../util/release.ts';
import type { RunContext } from './context.ts';
import type { RunEvent } from './events.ts';
import { type HistoryEntry, type LogRun, openRunLog } from './history.ts';
import type { Job } from './jobs.ts';
import { Locks } from './locks.ts';
import { type Approve, type Outcome, runLoop } from './loop.ts';

export interface RunSpec extends Job, Pick<Request, 'site' | 'allow' | 'limit'> {
  holder: LockHolder;
  /** Seconds to wait for another operator's run. */
  lockTimeout?: number;
  approve: Approve;
  onEvent?: (event: RunEvent) => void;
}

/** What the loop keeps from round to round. */
export interface Run extends RunContext {
  ran: Step[];
  promisesHealth: boolean;
  /** An observation that was made with every core host in it locked. Of the workers that were read before, it reads only these. */
  observe: (workers: Set<string>) => Promise<Observed>;
  requestFor: (observed: Observed) => Promise<Request>;
  rememberKeys: (observed: Observed) => Promise<void>;
  beginHistory: (observed: Observed) => Promise<void>;
}

/** One changing command, from taking the lock to giving it up. */
export async function execute(world: World, spec: RunSpec): Promise<Outcome> {
  const { site, allow, limit, builds, holder, onEvent: emit = () => {} } = spec;
  const observer = new Observer(world, site, {
    formerHosts: spec.backup?.record.cluster.hosts,
    withCharts: spec.withCharts,
    mayFetch: chartGate(spec.planner, { site, allow, limit, release: RELEASE, fresh: NOT_BOOTSTRAPPED }),
  });
  const locks = new Locks(observer, holder, { now: () => world.now(), sleep: (ms) => world.sleep(ms), emit });
  const ran: Step[] = [];
  let ahead: KeysAhead<ClusterKeys> = {};
  let newKeys: Promise<ClusterKeys> | undefined;
  let prepared: Promise<void> | undefined;
  let logRun: LogRun | undefined;
  const log = async (result: HistoryEntry['result'], error?: string): Promise<void> =>
    logRun?.({ result, steps: ran.length, error });

  const settledAddons = new Set<string>();
  const run: Run = {
    world,
    site,
    observer,
    locks,
    settledAddons,
    ran,
    rebooted: [],
    promisesHealth: spec.promisesHealth ?? false,
    emit,
    requireLocks: () => locks.requireHeld(),
    payload: spec.archive ?? spec.backup?.snapshot,
    keys(fingerprint) {
      const keys = fingerprint
        ? [observer.keys, ...Object.values(ahead)].find((each) => each && fingerprintsOf(each).all === fingerprint)
        : observer.keys;
      if (!keys) throw new Error('a step needs keys that were neither found nor made');
      return keys;
    },
    async observe(workers) {
      emit({ type: 'observing' });
      const observe = (): Promise<Observed> => observer.observe('all', { settledAddons, workers });
      if (spec.leavesCoreUnlocked) return observe();
      // What is seen before the lock only tells whom to lock, so the workers can wait.
      if (locks.coreHosts.length === 0) await locks.takeFirst(site, spec.lockTimeout);
      let observed = await observe();
      // Another run may have changed any host until then.
      while (await locks.takeCore(site, observed)) observed = await observer.observe('all', { settledAddons });
      await (prepared ??= spec.beforePlanning?.(observer, observed));
      return observed;
    },
    async requestFor(observed) {
      const makeKeys = (own?: Site['pki']): Promise<ClusterKeys> => (newKeys ??= world.pki.createKeys(own));
      ahead = (await spec.keysAhead?.({ site, observed, keys: observer.keys, found: observer.found, makeKeys })) ?? {};
      return {
        site,
        allow,
        limit,
        release: RELEASE,
        runId: holder.runId,
        fresh: ahead.bootstrap ? { uid: ahead.bootstrap.uid, keys: fingerprintsOf(ahead.bootstrap) } : NOT_BOOTSTRAPPED,
        keysAhead: Object.fromEntries(Object.entries(ahead).map(([use, keys]) => [use, fingerprintsOf(keys)])),
      };
    },
    async rememberKeys({ rememberedUid }) {
      if (!builds || !observer.keys) return;
      if (rememberedUid && rememberedUid !== observer.keys.uid) await world.localState.archive(rememberedUid);
      await world.localState.remember(site.name, observer.keys);
    },
    async beginHistory({ cluster }) {
      if (!builds || !cluster || logRun) return;
      const coreHosts = (): Host[] => locks.coreHosts.map((name) => observer.host(name));
      logRun = await openRunLog(holder, coreHosts, () => world.now());
      await log('unfinished');
    },
  };

  try {
    const outcome = await runLoop(run, spec.planner, spec.approve);
    await log(outcome.status === 'declined' ? 'refused' : outcome.status);
    return run.rebooted.length > 0 ? { ...outcome, rebooted: run.rebooted } : outcome;
  } catch (error) {
    await (world.signal.aborted ? log('interrupted') : log('failed', messageOf(error)));
    throw error;
  } finally {
    await locks.release();
  }
}
