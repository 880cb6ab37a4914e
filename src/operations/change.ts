import { randomUUID } from 'node:crypto';
import { requireBundle } from '../artifacts/bundle/find.ts';
import type { Rotation } from '../cluster/key-changes.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { skipWaiverFor } from '../plan/absent/skipping.ts';
import type { Maintenance } from '../plan/commands/maintain.ts';
import { isAllowed } from '../plan/core/waivers.ts';
import { keepingInstalled } from '../plan/phases.ts';
import type { RunEvent } from '../run/events.ts';
import {
  applyJob,
  defragJob,
  finishAdoptionJob,
  imageLoadJob,
  type Job,
  maintenanceJob,
  recoveryJob,
  resetJob,
  restoreJob,
  rotationJob,
  undoAdoptionJob,
} from '../run/jobs.ts';
import type { Approve, Outcome } from '../run/loop.ts';
import { execute } from '../run/run.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { requireSecrets } from '../site/load/require-secrets.ts';
import { operatorName } from '../system/operator.ts';
import { openImageArchive } from './image-archive.ts';
import { type PlanOptions, requestOf } from './options.ts';
import { obtainBackup } from './stored-backups/fetch.ts';

export interface ChangeOptions extends PlanOptions {
  approve: Approve;
  onEvent?: (event: RunEvent) => void;
  /** Seconds to wait for another run that holds the lock. */
  lockTimeout?: number;
  /** Whether local state gets the cluster's keys. By default it does, unless the variable `CI` is set. */
  keepKeys?: boolean;
}

type WholeCluster = Omit<ChangeOptions, 'limit'>;

/** Converges the cluster on the site. Like all of these, it throws a GarboardError if it is locked or a step fails. */
export async function apply(loaded: LoadedSite, options: ChangeOptions): Promise<Outcome> {
  requireSecrets(loaded);
  await requireBundle(loaded.site);
  return change('apply', loaded, options, applyJob);
}

/** Hands an adopted cluster back to kubeadm, from any point before `finishAdoption`. */
export function undoAdoption(loaded: LoadedSite, options: WholeCluster): Promise<Outcome> {
  return change('adopt --undo', loaded, options, undoAdoptionJob);
}

/** Gives up the way back to kubeadm, removes its leftovers, and turns on garboard's defaults. */
export async function finishAdoption(loaded: LoadedSite, options: WholeCluster): Promise<Outcome> {
  requireSecrets(loaded);
  await requireBundle(loaded.site);
  return change('adopt --finish', loaded, options, finishAdoptionJob());
}

/** Takes garboard off the hosts. It needs the waiver `destroy-cluster`. */
export async function reset(loaded: LoadedSite, options: WholeCluster): Promise<Outcome> {
  return ignoringUnreachable(await change('reset', loaded, options, resetJob));
}

/** Replaces certificates or keys, phase by phase, or finishes doing so. */
export async function rotate(loaded: LoadedSite, options: WholeCluster & { what: Rotation }): Promise<Outcome> {
  requireSecrets(loaded);
  const outcome = await change(`rotate ${options.what}`, loaded, options, rotationJob(options.what));
  const { cluster, unreachable } = outcome.plan;
  const areSkipped = unreachable.every((name) => isAllowed(skipWaiverFor(name), options.allow ?? []));
  return cluster !== null && areSkipped ? ignoringUnreachable(outcome) : outcome;
}

/** Restores the cluster from a file, or from a backup that `listBackups` names. All of it is checked before any change. */
export async function restore(
  loaded: LoadedSite,
  options: WholeCluster & { file: string; identities?: string[] },
): Promise<Outcome> {
  requireSecrets(loaded);
  await requireBundle(loaded.site);
  const fetched = await obtainBackup(loaded, options.file, options);
  try {
    return ignoringUnreachable(await change(`restore ${options.file}`, loaded, options, restoreJob(fetched.backup)));
  } finally {
    await fetched.discard();
  }
}

/** Rebuilds an etcd that has lost its quorum for good, from the survivor with the newest log, or the newest of `members`. */
export async function recover(loaded: LoadedSite, options: WholeCluster & { members?: string[] }): Promise<Outcome> {
  requireSecrets(loaded);
  const { members = [] } = options;
  const command = ['recover', ...members.map((name) => `--member ${name}`)].join(' ');
  return ignoringUnreachable(await change(command, loaded, options, recoveryJob(members)));
}

/** Defragments etcd's members one at a time, and clears a NOSPACE alarm. */
export function defragment(loaded: LoadedSite, options: WholeCluster): Promise<Outcome> {
  return change('etcd defrag', loaded, options, withoutFile(loaded, defragJob));
}

/** Takes hosts out of service in a safe order, works on them, and brings them back. */
export async function maintain(loaded: LoadedSite, options: WholeCluster & Maintenance): Promise<Outcome> {
  if (!loaded.isFromRecord) requireSecrets(loaded);
  const { hosts, command, reboot, hold, release } = options;
  // The command may hold a secret, so the lock and the history do not repeat it.
  const flags = Object.entries({
    run: command,
    [reboot === 'if-needed' ? 'reboot-if-needed' : 'reboot']: reboot,
    hold,
    release,
  }).flatMap(([flag, given]) => (given ? `--${flag}` : []));
  const job = withoutFile(loaded, maintenanceJob({ hosts, command, reboot, hold, release }));
  const outcome = await change(['maintain', ...hosts, ...flags].join(' '), loaded, options, job);
  const { cluster, unreachable } = outcome.plan;
  return cluster === null || unreachable.some((name) => hosts.includes(name)) ? outcome : ignoringUnreachable(outcome);
}

const withoutFile = ({ isFromRecord }: LoadedSite, job: Job): Job =>
  isFromRecord ? { ...job, planner: keepingInstalled(job.planner) } : job;

/** Puts the images of an archive on every Node, and pins them against garbage collection. */
export async function loadImages(loaded: LoadedSite, options: ChangeOptions & { file: string }): Promise<Outcome> {
  const archive = await openImageArchive(options.file, options.signal);
  return change(`image load ${options.file}`, loaded, options, imageLoadJob(options.file, archive));
}

/** For a command that got past its planner only because it can do without the unreachable hosts. */
const ignoringUnreachable = (outcome: Outcome): Outcome =>
  outcome.status === 'incomplete' ? { ...outcome, status: 'done' } : outcome;

async function change(verb: string, loaded: LoadedSite, options: ChangeOptions, job: Job): Promise<Outcome> {
  const { site, allow, limit } = requestOf(loaded, options);
  const { approve, onEvent, signal, lockTimeout, keepKeys } = options;
  const holder = {
    runId: randomUUID(),
    operator: operatorName(),
    command: [
      verb,
      ...allow.map((waiver) => `--allow ${waiver}`),
      ...(limit ?? []).map((name) => `--limit ${name}`),
    ].join(' '),
    since: new Date().toISOString(),
  };
  return withRealWorld(loaded, { signal, keepKeys, onFetch: (fetch) => onEvent?.({ type: 'fetch', fetch }) }, (world) =>
    execute(world, { ...job, site, allow, limit, holder, lockTimeout, approve, onEvent }),
  );
}
