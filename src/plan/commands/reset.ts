import { readBackupName } from '../../cluster/backups/names.ts';
import type { HostState, Observed } from '../../cluster/observed.ts';
import { SAFETY_BACKUPS } from '../../cluster/paths.ts';
import { type HostRecord, RECORD_VERSION } from '../../cluster/record.ts';
import { backupFolderOn } from '../../components/index.ts';
import { BACKUPS } from '../../schema/default-folders.ts';
import { namesOf } from '../../util/compare.ts';
import { checkNoAdoption, checkReadable } from '../checks/cluster-checks.ts';
import { checkFixedSettings } from '../checks/fixed-settings.ts';
import { holdsOurData, isOurs, type PlanContext, type Request } from '../core/context.ts';
import { RoundBuilder, type StepId } from '../core/round-builder.ts';
import type { Round } from '../core/step.ts';
import { isAllowed, unlessAllowed } from '../core/waivers.ts';

interface Owned {
  name: string;
  state: HostState;
}

interface Reset {
  identity: Pick<PlanContext, 'uid' | 'record'>;
  owned: Owned[];
  waivers: string[];
}

export function planResetRound({ site, allow, release }: Request, observed: Observed): Round {
  const round = new RoundBuilder();
  round.refusals.push(...checkReadable(observed, release), ...checkNoAdoption(observed));
  if (round.refusals.length > 0) return round;

  const { cluster, rememberedUid } = observed;
  const unreachable = Object.keys(observed.unreachable);
  if (unreachable.length > 0) {
    const message = `unreachable hosts would keep the cluster's keys and data: ${unreachable.join(', ')}`;
    round.refusals.push(...unlessAllowed('abandon-hosts', allow, message, 'Make them reachable.'));
    round.warnings.push(`Re-image ${unreachable.join(', ')} before using them again.`);
  }
  if (!cluster && !rememberedUid) return round;
  if (cluster && cluster.name !== site.name) {
    const message = `these hosts run the cluster ${cluster.name}, but the site file is for ${site.name}`;
    return round.refuse({ code: 'other-cluster', message, fix: 'Reset a cluster with its own site file.' });
  }
  round.refusals.push(
    // These say which folders are emptied.
    ...(cluster?.record ? checkFixedSettings(site, cluster.record, /Dir$/) : []),
    ...unlessAllowed(
      'destroy-cluster',
      allow,
      `reset destroys the cluster ${site.name}, with everything in it`,
      'This cannot be undone.',
    ),
  );

  const waivers = ['destroy-cluster', ...(unreachable.length > 0 ? ['abandon-hosts'] : [])];
  const identity = { uid: cluster?.uid ?? '', record: cluster?.record };
  const all = Object.entries(observed.hosts).map(([name, state]) => ({ name, state }));
  const owned = all.filter(({ state }) => isOurs(identity, state));
  const foreign = all.filter((host) => host.state.record && !owned.includes(host));
  if (foreign.length > 0)
    round.warnings.push(`These hosts are not reset, because they belong to another cluster: ${namesOf(foreign)}.`);

  const unknown = all.filter((host) => host.state.unreadableRecord && !owned.includes(host));
  if (unknown.length > 0)
    round.warnings.push(`These hosts are not reset, because their record cannot be read: ${namesOf(unknown)}.`);

  const reset = { identity, owned, waivers };
  const recorded = planMarks(reset, site.name, round);
  const archived =
    rememberedUid &&
    round.add({
      verb: 'archive-state',
      host: null,
      summary: "archive the cluster's local state",
      action: { kind: 'archive-local-state', uid: rememberedUid },
      needs: recorded,
      allow: waivers,
    });
  planCleaning(reset, isAllowed('delete-data', allow), archived ? [archived] : recorded, round);
  return round;
}

/** Recorded first, so that a killed reset is never mistaken for damage to repair. */
function planMarks({ identity, owned, waivers }: Reset, site: string, round: RoundBuilder): StepId[] {
  return owned
    .filter(({ state }) => !state.record?.resetting)
    .map(({ name, state }) => {
      const known: HostRecord = state.record ?? {
        version: RECORD_VERSION,
        uid: identity.uid,
        site,
        host: { name, machineId: state.facts.machineId, roles: [] },
      };
      const action = { kind: 'write-record', record: { ...known, resetting: true }, keys: 'leave' } as const;
      return round.add({
        verb: 'mark-resetting',
        host: name,
        summary: 'record that the cluster is being reset',
        action,
        allow: waivers,
      });
    });
}

function planCleaning(
  { identity, owned, waivers }: Reset,
  deleteKeptData: boolean,
  first: StepId[],
  round: RoundBuilder,
): void {
  round.warnings.push(...owned.flatMap((host) => backupsLeftOn(host, deleteKeptData)));
  const clean = ({ name, state }: Owned, needs: StepId[]): string => {
    const hasData = holdsOurData(identity, state);
    const summary = `remove pods, units, files and keys${hasData ? ", and delete etcd's data" : ''}${deleteKeptData ? ', volumes, snapshots, backups and data that was moved aside' : ''}`;
    const deletes = deleteKeptData ? 'kept-data' : 'nothing';
    const action = { kind: 'clean-host', etcdData: hasData ? 'delete' : 'leave', deletes } as const;
    return round.add({
      verb: 'clean',
      host: name,
      summary,
      action,
      needs,
      allow: deleteKeptData ? [...waivers, 'delete-data'] : waivers,
    });
  };
  // Core hosts go last: their records are how a rerun finds the others.
  const workers = owned.filter(({ state }) => !state.record?.cluster).map((host) => clean(host, first));
  for (const host of owned.filter(({ state }) => state.record?.cluster)) clean(host, [...first, ...workers]);
}

function backupsLeftOn({ name, state }: Owned, deleteKeptData: boolean): string[] {
  const keys = "They hold the cluster's keys";
  const kept = Object.entries({ [BACKUPS]: state.defaultBackups, [SAFETY_BACKUPS]: state.safetyBackups }).flatMap(
    ([folder, all = []]) => {
      const files = all.filter((file) => readBackupName(file)).sort();
      return files.length > 0 && !deleteKeptData
        ? `These backups stay on ${name}, in ${folder}: ${files.join(', ')}. ${keys}, and --allow delete-data deletes them.`
        : [];
    },
  );
  // An inspection stays out of a folder that the operator chose, which may be on a file server that is down.
  const chosen = state.backup ? (backupFolderOn(state) ?? BACKUPS) : BACKUPS;
  return chosen === BACKUPS
    ? kept
    : [...kept, `The scheduled backups on ${name} stay there, in ${chosen}. ${keys}: delete them yourself.`];
}
