import { namesOf } from '../../cluster/compare.ts';
import { isControlPlane } from '../../cluster/roles.ts';
import { NAMES_CORRUPTION_CHECK } from '../../render/etcd.ts';
import { unitPath } from '../../render/unit-file.ts';
import { isOurs } from '../host-checks.ts';
import { ownCertificateWarnings } from '../own-credentials.ts';
import { awaitedNotes } from '../script-hosts.ts';
import { isIntact, type Situation } from '../situation.ts';
import { strandedClaimNotes } from '../storage/local-volumes.ts';
import { healingNotes } from '../storage/status.ts';
import { explainAbandoned, unfinishedWork } from '../warnings.ts';

/** What the operator should know of a cluster that may well be healthy. */
export function notesOf(situation: Situation): string[] {
  const { live, departures, record, site, observed } = situation;
  const ours = live.filter(({ state }) => isOurs(situation, state));
  const unrecorded = observed.cluster?.isRebuilt ? [] : ours.filter(({ state }) => !state.record);
  const unchecked = ours.filter(({ state: { files } }) => {
    const text = files[unitPath('etcd')]?.text;
    return text !== undefined && !NAMES_CORRUPTION_CHECK.test(text);
  });
  const untried = ours.filter((host) => site.backup && isControlPlane(host) && !host.state.backup);
  return [
    ...live
      .filter(({ state }) => !isIntact(state))
      .map(({ name }) => `Files on ${name} were changed by hand: see garboard plan.`),
    ...departures.map(
      ({ host, remains, lostRoles }) =>
        `${host.name} is in the cluster${remains ? ` as ${lostRoles.join(', ')}` : ''}, but not in the site file: see garboard plan.`,
    ),
    unrecorded.length > 0 && `The record on ${namesOf(unrecorded)} is lost or damaged: garboard apply writes it again.`,
    unchecked.length > 0 &&
      `etcd's own corruption checks are not on yet on ${namesOf(unchecked)}: garboard apply turns them on.`,
    untried.length > 0 &&
      `It is unknown whether backups work on ${namesOf(untried)}, since none has run yet: garboard apply tries one.`,
    ...(record?.abandoned ?? []).map(explainAbandoned),
    ...awaitedNotes(situation),
    ...unfinishedWork(situation),
    ...ownCertificateWarnings(situation),
    ...healingNotes(situation),
    ...strandedClaimNotes(situation),
    record?.upgrade && 'An upgrade is unfinished. Finish it with: garboard apply',
  ].filter((note) => typeof note === 'string');
}
