import { adoptionIn, type Restore, restoreIn } from '../../cluster/in-progress.ts';
import type { Observed } from '../../cluster/observed.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { isControlPlane, isCore, isEtcd } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { checkCluster, checkReadable, NOT_ADOPTED } from '../checks/cluster-checks.ts';
import { checkHosts } from '../checks/host-checks.ts';
import { checkRebuiltRecord } from '../checks/rebuilt-record-checks.ts';
import { holdsOurData, isOurs, type LiveHost, type PlanContext, planContextOf, type Request } from '../core/context.ts';
import { unmovedOn } from '../core/predecessors.ts';
import { RoundBuilder, type StepId } from '../core/round-builder.ts';
import type { Refusal, Round } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { checkMajority, planAwaitQuorum } from '../etcd/etcd-start.ts';
import { planFirstDefaultBackups } from '../hosts/backup-trial.ts';
import { planSetAside, planStop } from '../hosts/fence.ts';
import { prepareHost } from '../hosts/prepare-host.ts';
import { UnitPlanner } from '../hosts/units.ts';
import { CHECK, onceSettled, PREPARE, planRound, RECONCILE, REQUIRE_CLUSTER } from '../phases.ts';
import { planRecords } from '../record/records.ts';

// What `restore` and `recover` share: one snapshot becomes a one-member etcd, and the ordinary phases grow it.

/** More than a busy cluster writes in a week. */
export const MIN_REVISION_BUMP = 1e9;

const PHASES = [REQUIRE_CLUSTER, ...CHECK, ...PREPARE, ...RECONCILE, ...onceSettled(planFirstDefaultBackups)];

/** The round that carries on a rebuild from this source, or undefined if one must be begun. */
export function continueRebuild(request: Request, observed: Observed, source: string): Round | undefined {
  const context = planContextOf(request, observed);
  const { record, live, runId } = context;
  const restore = restoreIn(record);
  const reconcile = (): Round => planRound(request, observed, PHASES);
  if (!restore) return record && record.lastRun === runId ? reconcile() : undefined;
  if (restore.source !== source || !observed.hasKeys) return undefined;
  if (restore.hasData) return checkMajority(context) ? undefined : reconcile();

  const seed = live.find(
    (host) => isEtcd(host) && record?.voters.some(({ name, ip }) => name === host.name && ip === host.ip),
  );
  if (!seed || !(holdsOurData(context, seed.state) || seed.state.staged?.source === source)) return undefined;
  const round = new RoundBuilder();
  round.refusals.push(...checkReadable(observed, request.release));
  checkHosts(context, round);
  const unfenced = absentCoreOf(context).filter(
    ({ name }) => observed.unreachable[name] && !record?.fenced?.includes(name),
  );
  if (unfenced.length > 0) return undefined;
  if (round.isBlocked) return round;
  planRecords(context, round);
  if (!observed.etcd) planSeed(context, round, seed, restore);
  return round;
}

function planSeed(
  context: PlanContext,
  round: RoundBuilder,
  seed: LiveHost,
  { source, token, revisionBump }: Restore,
): void {
  const ours = Object.entries(context.observed.hosts).filter(([, state]) => isOurs(context, state));
  const stopped = ours.map(([name, state]) => planStop(round, name, state));
  const cleared = ours.map(([name, state]) => planSetAside(context, round, name, state, stopped));
  const prepared = prepareHost(seed, context, round);
  prepared.steps.push(...stopped, ...cleared);
  if (!holdsOurData(context, seed.state)) {
    prepared.steps.push(
      round.add({
        verb: 'restore-etcd',
        host: seed.name,
        summary: `restore the snapshot as a new etcd cluster in ${context.site.etcd.dataDir}`,
        action: { kind: 'restore-etcd', source, token, revisionBump },
        needs: [...prepared.steps],
      }),
    );
    // Whatever ran there is stopped by now.
    const former = seed.state.units.etcd;
    const etcd = former && { ...former, active: false, healthy: false, startedWith: undefined };
    prepared.host = { ...seed, state: { ...seed.state, units: { ...seed.state.units, etcd } } };
  }
  const units = new UnitPlanner(context, round, [prepared], true);
  units.plan('etcd', () => []);
  planAwaitQuorum(round, [...prepared.steps, ...units.stepsOf('etcd')]);
}

function absentCoreOf({ site, record, observed }: PlanContext): { name: string }[] {
  const recorded = (record?.hosts ?? []).filter(isCore);
  const moved = recorded.filter(({ name }) => observed.unreachableAtFormerAddress?.includes(name));
  const unreachable = [...site.hosts.filter(isCore), ...recorded].filter(({ name }) => observed.unreachable[name]);
  return [...new Map([...unreachable, ...moved].map(({ name }) => [name, { name }])).values()];
}

/** Adds why no rebuild may begin. Nothing has been stopped yet. */
export function checkRebuild(context: PlanContext, round: RoundBuilder): void {
  const { live, allow } = context;
  round.refusals.push(...checkOpenAdoption(context));
  if (round.isBlocked) return;
  const lacking = !live.some(isEtcd) ? 'etcd' : !live.some(isControlPlane) ? 'control-plane' : undefined;
  if (lacking) {
    const fix = 'Make one reachable, or add a blank host with that role to the site file.';
    return void round.refuse({
      code: 'hosts-missing',
      message: `no ${lacking} host of the site file is reachable`,
      fix,
    });
  }
  const absent = absentCoreOf(context);
  const message = `unreachable hosts may still be running the old cluster: ${namesOf(absent)}`;
  checkHosts(context, round);
  round.refusals.push(
    ...checkCluster(context, { rebuilding: true }),
    ...checkRebuiltRecord(context),
    ...(absent.length > 0
      ? unlessAllowed('abandon-hosts', allow, message, 'Make them reachable, or power them off.')
      : []),
  );
}

/** Nothing would stop a static pod of kubeadm's, which would go on with the former data. */
function checkOpenAdoption({ observed, live, allow }: PlanContext): Refusal[] {
  if (observed.foreign) return [NOT_ADOPTED];
  if (!live.some(({ state }) => adoptionIn(state.record?.cluster))) return [];
  const unmoved = live.filter(({ state }) => unmovedOn(state).length > 0);
  const message = 'the adoption is not finished, and rebuilding etcd closes the way back to kubeadm';
  if (unmoved.length === 0) return unlessAllowed('adopt', allow, message, 'It finishes the adoption.');
  const fix = `kubeadm still runs components on ${namesOf(unmoved)}. Go on with garboard apply --allow adopt, or re-image the hosts and restore onto them.`;
  return [{ code: 'adoption-open', message, fix }];
}

export interface Rebuild {
  seed: LiveHost;
  source: string;
  revisionBump: number;
  /** What the record says from now on, besides what every rebuild sets. */
  change: Partial<ClusterRecord>;
  summary: string;
  after: StepId[];
}

/** From this record on, the former data counts for nothing, wherever it turns up. */
export function planRebuildRecord(context: PlanContext, round: RoundBuilder, rebuild: Rebuild): void {
  const { observed, record, keysAhead, uid } = context;
  const { seed, source, revisionBump, summary, after } = rebuild;
  const absent = absentCoreOf(context);
  // The time keeps it rising even where every record of an earlier restore is lost.
  const epoch = Math.max((record?.epoch ?? 0) + 1, Math.floor(observed.now / 1000));
  const former = [
    ...(record?.formerEtcdClusterIds ?? []),
    record?.etcdClusterId,
    ...Object.values(observed.hosts).map((state) => holdsOurData(context, state) && state.etcdData?.clusterId),
  ].filter((id) => typeof id === 'string');
  if (absent.length > 0) {
    round.warnings.push(
      `etcd gets a new CA, so it will reject ${namesOf(absent)}. If they come back, apply stops them and joins them to the cluster again.`,
    );
  }
  if (record?.held) round.warnings.push(`${record.held.join(', ')} will no longer be held for maintenance.`);
  const fenced = absent.map(({ name }) => name).filter((name) => observed.unreachable[name]);
  planRecords(context, round, {
    change: {
      epoch,
      operation: { kind: 'restoring', token: `garboard-${uid}-${epoch}`, source, revisionBump },
      etcdClusterId: undefined,
      formerEtcdClusterIds: unique(former),
      voters: [{ name: seed.name, ip: seed.ip }],
      fenced: fenced.length > 0 ? fenced : undefined,
      keys: (absent.length > 0 ? keysAhead.fencing : keysAhead.rebuilt) ?? context.keys,
      held: undefined,
      maintenance: undefined,
      adoption: undefined,
      wayBackEnds: undefined,
      ...rebuild.change,
    },
    summary,
    allow: absent.length > 0 ? ['abandon-hosts'] : [],
    after,
  });
}
