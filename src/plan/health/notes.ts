import { upgradingFrom } from '../../cluster/in-progress.ts';
import { namesOf } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { behindNotes } from '../absent/notes.ts';
import { isIntact, isOurs, type PlanContext } from '../core/context.ts';
import { lacksCorruptionChecks } from '../hosts/desired-state.ts';
import { ownCertificateWarnings } from '../hosts/own-credentials.ts';
import { awaitedNotes } from '../hosts/script-hosts.ts';
import { strandedClaimNotes } from '../storage/local-volumes.ts';
import { healingNotes } from '../storage/status.ts';
import { backupNotes } from './backups.ts';
import { unitsYetToCome } from './hosts.ts';
import { networkNotes } from './network.ts';
import { shortLifetimeWarnings, upkeepWarnings } from './upkeep.ts';
import { explainAbandoned, unfinishedWork } from './warnings.ts';

function newUnitNotes(context: PlanContext): string[] {
  const lacking = context.live.filter((host) => unitsYetToCome(context, host).length > 0);
  const units = unique(lacking.flatMap((host) => unitsYetToCome(context, host))).join(', ');
  return units ? [`This release of garboard adds ${units} to ${namesOf(lacking)}: see garboard plan.`] : [];
}

/** What the operator should know of a cluster that may well be healthy. */
export function notesOf(context: PlanContext): string[] {
  const { live, departures, record, observed } = context;
  const ours = live.filter(({ state }) => isOurs(context, state));
  const unrecorded = observed.cluster?.isRebuilt ? [] : ours.filter(({ state }) => !state.record);
  const unchecked = ours.filter(({ state }) => lacksCorruptionChecks(state));
  return [
    ...live
      .filter(({ state }) => !isIntact(state))
      .map(({ name }) => `Files on ${name} were changed by hand: see garboard plan.`),
    ...live.flatMap(({ name, state: { settingsDrift } }) =>
      settingsDrift ? `Settings on ${name} were changed by hand (${settingsDrift.join(', ')}): see garboard plan.` : [],
    ),
    ...departures.map(
      ({ host, remains, lostRoles }) =>
        `${host.name} is in the cluster${remains ? ` as ${lostRoles.join(', ')}` : ''}, but not in the site file: see garboard plan.`,
    ),
    unrecorded.length > 0 && `The record on ${namesOf(unrecorded)} is lost or damaged: garboard apply writes it again.`,
    unchecked.length > 0 &&
      `etcd's own corruption checks are not enabled yet on ${namesOf(unchecked)}: garboard apply enables them when all members are up.`,
    ...(record?.abandoned ?? []).map(explainAbandoned),
    ...awaitedNotes(context),
    ...behindNotes(context),
    ...unfinishedWork(context),
    ...ownCertificateWarnings(context),
    ...shortLifetimeWarnings(context),
    ...upkeepWarnings(context),
    ...networkNotes(context),
    ...newUnitNotes(context),
    ...healingNotes(context),
    ...strandedClaimNotes(context),
    upgradingFrom(record) && 'An upgrade is unfinished. Finish it with: garboard apply',
    ...backupNotes(context),
  ].filter((note) => typeof note === 'string');
}
