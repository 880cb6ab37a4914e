import type { Backup } from '../backup/opened.ts';
import { rotationIn } from '../cluster/in-progress.ts';
import {
  ableToRead,
  newestKeys,
  type Rotation,
  switchedToNew,
  trustingNew,
  withNewEtcdAuthority,
  withoutOld,
} from '../cluster/key-changes.ts';
import type { AuthorityName, ClusterKeys } from '../cluster/keys.ts';
import type { Observed } from '../cluster/observed.ts';
import type { Payload } from '../host/host.ts';
import { Observer } from '../observe/observer.ts';
import { ownAuthoritiesIn } from '../pki/origin.ts';
import { planApplyRound } from '../plan/commands/apply.ts';
import { planDefragRound } from '../plan/commands/defrag.ts';
import { planFinishRound } from '../plan/commands/finish-adoption.ts';
import { imageLoadPlanner } from '../plan/commands/image-load.ts';
import { type Maintenance, maintenancePlanner } from '../plan/commands/maintain.ts';
import { recoveryPlanner } from '../plan/commands/recover.ts';
import { planResetRound } from '../plan/commands/reset.ts';
import { restorePlanner } from '../plan/commands/restore.ts';
import { rotationPlanner } from '../plan/commands/rotate.ts';
import { scriptJoinPlanner } from '../plan/commands/script-join.ts';
import { planUndoRound } from '../plan/commands/undo-adoption.ts';
import type { KeysAhead } from '../plan/core/context.ts';
import type { Planner } from '../plan/forecast.ts';
import type { Site } from '../schema/site.ts';

export type RestorableBackup = Pick<Backup, 'created' | 'record' | 'keys' | 'snapshot'>;

interface KeySources {
  site: Site;
  observed: Observed;
  /** Those that the record names, if they were found. */
  keys: ClusterKeys | undefined;
  found: Observer['found'];
  /** Gives the same keys throughout a run. */
  makeKeys: (own?: Site['pki']) => Promise<ClusterKeys>;
}

/** One changing command: its planner, and the secrets that the planner may not see. */
export interface Job {
  planner: Planner;
  /** False for a run that keeps no keys or history, such as one that takes the cluster away. */
  builds: boolean;
  keysAhead?: (sources: KeySources) => Promise<KeysAhead<ClusterKeys>>;
  /** Is called once, under the lock, to ask the hosts what no observation has. */
  beforePlanning?: (observer: Observer, observed: Observed) => Promise<void>;
  /** For a join, which changes one worker, and must never be able to keep an operator out. */
  leavesCoreUnlocked?: boolean;
  withCharts?: boolean;
  /** The run is done only if `status` would call the cluster healthy. */
  promisesHealth?: boolean;
  backup?: RestorableBackup;
  archive?: Payload;
}

export const applyJob: Job = {
  planner: planApplyRound,
  withCharts: true,
  promisesHealth: true,
  builds: true,
  keysAhead: async ({ site, observed, makeKeys }) => (observed.cluster ? {} : { bootstrap: await makeKeys(site.pki) }),
};

export const resetJob: Job = { planner: planResetRound, builds: false };

export const undoAdoptionJob: Job = { planner: planUndoRound, builds: false };

export const finishAdoptionJob = (): Job => ({
  ...applyJob,
  planner: planFinishRound,
  keysAhead: rotationJob('encryption-key').keysAhead,
});

export const scriptJoinJob = (name: string): Job => ({
  planner: scriptJoinPlanner(name),
  builds: false,
  leavesCoreUnlocked: true,
});

export const defragJob: Job = { planner: planDefragRound, builds: true };

export function maintenanceJob(work: Maintenance): Job {
  const { hosts, command, reboot, hold } = work;
  let planner = maintenancePlanner(work);
  if (reboot !== 'if-needed' || command !== undefined || hold) return { planner, builds: true };
  return {
    planner: (request, observed) => planner(request, observed),
    builds: true,
    async beforePlanning(observer, observed) {
      // A host that cannot be asked is not spared, so the plan names it.
      const needs = await Promise.all(
        hosts.map(async (name) => !observed.hosts[name] || observer.host(name).needsReboot()),
      );
      planner = maintenancePlanner(
        work,
        hosts.filter((_, index) => !needs[index]),
      );
    },
  };
}

export const imageLoadJob = (name: string, archive: Payload): Job => ({
  planner: imageLoadPlanner(name),
  builds: true,
  archive,
});

/** `members` are the survivors that the operator trusts. With none, all are. */
export const recoveryJob = (members: string[] = []): Job => ({
  planner: recoveryPlanner(members),
  builds: true,
  keysAhead: async ({ keys, makeKeys }) => (keys ? { fencing: withNewEtcdAuthority(keys, await makeKeys()) } : {}),
});

export function restoreJob(backup: RestorableBackup): Job {
  const { created, record, snapshot } = backup;
  return {
    planner: restorePlanner({
      uid: record.uid,
      name: record.site,
      created,
      record: record.cluster,
      digest: snapshot.sha256,
      size: snapshot.size,
    }),
    builds: true,
    backup,
    async keysAhead({ observed, keys, found, makeKeys }) {
      const known = found.keys.filter((each) => each.keys.uid === record.uid);
      const newest = newestKeys({ ...backup, record: record.cluster }, observed.cluster, keys, known);
      const others = [{ encryption: found.encryption }, backup.keys, ...known.map((each) => each.keys)];
      // The scan of a snapshot finds only garboard's own keys.
      const adopted = backup.keys.encryption.flatMap(({ name, provider }) => (provider ? name : []));
      const rebuilt = ableToRead(newest, others, [...snapshot.encryptionKeys, ...adopted]);
      return { rebuilt, fencing: withNewEtcdAuthority(rebuilt, await makeKeys()) };
    },
  };
}

export function rotationJob(what: Rotation): Job {
  // Only the certificates tell, and the planner may not see the keys. Each round asks for the keys before it plans.
  let ownAuthorities: AuthorityName[] = [];
  return {
    planner: (request, observed) => rotationPlanner(what, ownAuthorities)(request, observed),
    builds: true,
    async keysAhead({ site, observed, keys, makeKeys }) {
      // One that has expired serves nobody, and the cluster is down until it is replaced.
      ownAuthorities = keys
        ? ownAuthoritiesIn(keys).filter((name) => (keys.authorities[name].expires ?? Infinity) > observed.now)
        : [];
      if (!keys || what === 'certificates') return {};
      const rotation = rotationIn(observed.cluster?.record);
      const phase = rotation?.what === what ? rotation.phase : undefined;
      const trust = phase ? keys : trustingNew(keys, what, await makeKeys(what === 'ca' ? site.pki : undefined));
      const switched = !phase || phase === 'trust' ? switchedToNew(trust, what) : keys;
      return { trust, switch: switched, drop: withoutOld(switched, what) };
    },
  };
}
