import type { UnitName } from '../../cluster/units.ts';
import { isControlPlane, isEtcd, isNode } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { namesOf } from '../../util/compare.ts';
import { count } from '../../util/words.ts';
import { minorOf } from '../../versions/minors.ts';
import type { Software, Versions } from '../../versions/software.ts';
import { compareMinors, compareVersions, movedBetween, nextUpgradeStep } from '../../versions/upgrade-path.ts';
import { behindAfterUpgrade, missingVersionsOf } from '../absent/left-behind.ts';
import { checkSkew } from '../absent/skew.ts';
import { checkAbsentHosts, skipWaiversOf, storageWarnings } from '../absent/skipping.ts';
import { checkConflicts } from '../checks/cluster-checks.ts';
import { missedBy } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { planRaftSnapshots } from '../etcd/raft-snapshots.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import { diffFiles, linkedVersion } from '../hosts/prepare-host.ts';
import { planSurplus } from '../hosts/retire.ts';
import { planSafetyBackup } from '../hosts/safety-backup.ts';
import { planRecords } from '../record/records.ts';

/** The components that keep state, each with the unit whose last restart makes a new minor final. */
const POINTS_OF_NO_RETURN: Partial<Record<Software, { unit: UnitName; runsOn: (host: SiteHost) => boolean }>> = {
  kubernetes: { unit: 'kube-apiserver', runsOn: isControlPlane },
  etcd: { unit: 'etcd', runsOn: isEtcd },
  containerd: { unit: 'containerd', runsOn: isNode },
};

export function checkVersions(context: PlanContext): Refusal[] {
  const { versions, target, allow } = context;
  return movedBetween(versions, target)
    .filter((component) => compareVersions(target[component], versions[component]) < 0)
    .flatMap((component): Refusal[] => {
      const [now, wanted] = [versions[component], target[component]];
      if (canGoBack(context, component)) {
        const message = `${component} would be downgraded from ${now} to ${wanted}`;
        return unlessAllowed('downgrade', allow, message, 'If the site file is out of date, get the current one.');
      }
      const message = `${component} cannot be downgraded from ${now} to ${wanted}: the cluster's data may already be in the format of ${minorOf(now)}`;
      const fix = `Set versions.${component} back to ${now}. To return to ${minorOf(wanted)} and lose every change since, run garboard restore with a backup from before the upgrade.`;
      return [{ code: 'minor-downgrade', message, fix }];
    });
}

function canGoBack({ versions, target, record, site, observed }: PlanContext, component: Software): boolean {
  const point = POINTS_OF_NO_RETURN[component];
  if (!point || compareMinors(target[component], versions[component]) === 0) return true;
  const from = record?.upgrade?.from[component];
  if (from === undefined || compareMinors(target[component], from) !== 0) return false;
  // A host that has the former link has never been healthy with the new minor.
  return site.hosts.filter(point.runsOn).some(({ name }) => {
    const state = observed.hosts[name];
    return state !== undefined && linkedVersion(state, point.unit) === from;
  });
}

/** An upgrade step that fails would never settle, so a change of its target is recorded before anything else. */
export function planChangedTarget(context: PlanContext, round: RoundBuilder): void {
  const { record, versions, target } = context;
  if (!record?.upgrade) return;
  const { from } = record.upgrade;
  const adjusted = { ...versions };
  for (const component of movedBetween(from, versions)) {
    const gap = POINTS_OF_NO_RETURN[component] ? compareMinors(target[component], versions[component]) : 0;
    if (gap <= 0) adjusted[component] = gap === 0 ? target[component] : from[component];
  }
  if (movedBetween(versions, adjusted).length === 0) return;
  round.refusals.push(...checkAbsentHosts(context, 'a change of versions'));
  if (round.isOpen) planVersions(context, round, { from, to: adjusted, after: [] });
}

/** On a cluster that has settled: ends the upgrade step that it was in, or begins the next. */
export function planUpgradeStep(context: PlanContext, round: RoundBuilder): void {
  const { record, versions, target, site } = context;
  const isThere = movedBetween(versions, target).length === 0;
  if (isThere && !record?.upgrade) return planSurplus(context, round);

  if (record?.upgrade) return planStepEnd(context, round, record.upgrade.from, isThere);
  round.refusals.push(...checkAbsentHosts(context, 'an upgrade'), ...checkConflicts('upgrade', context.observed));
  if (!round.isOpen) return;

  const { bundled } = context.observed;
  const next = nextUpgradeStep(versions, target, { source: site.artifacts.source, via: site.upgrade.via, bundled });
  if (!next) {
    const message = `no supported upgrade path is known from ${describe(target, versions)} to ${describe(versions, target)}`;
    const fix =
      'List a patch release of each intermediate Kubernetes minor version in upgrade.via, or upgrade in smaller steps.';
    return void round.refuse({ code: 'no-upgrade-path', message, fix });
  }
  round.warnings.push(...removedApiWarnings(context), ...storageWarnings(context));
  const staged = planStaging({ ...context, versions: next }, round);
  const label = `before-${describe(versions, next).replace(/,? /g, '-')}`;
  const saved = planSafetyBackup(context, round, label, staged);
  const snapshots = planRaftSnapshots(context, round, next, saved);
  planVersions(context, round, { from: versions, to: next, after: [...staged, saved, ...snapshots] });
}

function planStepEnd(context: PlanContext, round: RoundBuilder, from: Versions, isLast: boolean): void {
  const { versions, observed } = context;
  const skipped = missingVersionsOf(context, from, versions);
  // The operator has agreed to do without the others.
  const unnoted = skipped.filter(({ name }) => !missedBy(context, name)?.versions);
  const missing = checkAbsentHosts(context, 'an upgrade', unnoted);
  // What is left of the last upgrade step waits for those hosts, and is no reason to refuse other work.
  if (isLast && missing.length > 0) {
    const waivable = missing.filter(({ allow }) => allow);
    round.warnings.push(...waivable.map(({ message, fix }) => `The upgrade is unfinished: ${message}. ${fix}`));
    return;
  }
  round.refusals.push(...missing, ...checkConflicts('upgrade', observed));
  if (!round.isOpen) return;
  const who = skipped.length > 0 ? `every host but ${namesOf(skipped)}` : 'every host';
  planRecords(context, round, {
    change: { upgrade: undefined, behind: behindAfterUpgrade(context, from, versions) },
    summary: `record that ${who} has ${describe(from, versions) || 'its previous versions'}`,
    allow: skipWaiversOf(context, unnoted),
  });
}

function planVersions(
  context: PlanContext,
  round: RoundBuilder,
  { from, to, after }: { from: Versions; to: Versions; after: StepId[] },
): void {
  const { versions } = context;
  const goesBack = movedBetween(versions, to).some((each) => compareVersions(to[each], versions[each]) < 0);
  // After a change of the target, an absent host may be on either side of the step that had begun.
  const behind = behindAfterUpgrade(context, from, movedBetween(from, to).length > 0 ? to : versions);
  round.refusals.push(...checkSkew(context, behind, to));
  planRecords(context, round, {
    change: { versions: to, upgrade: { from }, behind },
    summary: `record the version change to ${describe(versions, to)}`,
    allow: [...(goesBack ? ['downgrade'] : []), ...skipWaiversOf(context)],
    after,
  });
}

/** Copies the next binaries into folders of their own, which nothing reads yet. */
function planStaging(next: PlanContext, round: RoundBuilder): StepId[] {
  const desiredState = desiredStateOf(next);
  return next.live.filter(next.inScope).map((host) => {
    const changes = [...diffFiles(desiredState(host), host.state.files, next).values()].filter(
      ({ file }) => file.content.kind === 'artifact',
    );
    if (changes.length === 0) return undefined;
    return round.add({
      verb: 'stage',
      host: host.name,
      summary: `stage ${count(changes.length, 'binary or image', 'binaries and images')}`,
      action: { kind: 'push-artifacts', changes, readers: [] },
    });
  });
}

function removedApiWarnings({ observed, target }: PlanContext): string[] {
  return (observed.api?.deprecatedApis ?? [])
    .filter(({ removedIn }) => compareMinors(removedIn, target.kubernetes) <= 0)
    .map(({ name, removedIn }) => `Clients still use ${name}, which Kubernetes ${removedIn} removes.`);
}

const describe = (from: Versions, to: Versions): string =>
  movedBetween(from, to)
    .map((component) => `${component} ${to[component]}`)
    .join(', ');
