import { phasesOf, type Rotation, type RotationPhase, rotateCommand } from '../../cluster/key-changes.ts';
import type { AuthorityName } from '../../cluster/keys.ts';
import { isRestartedBy } from '../../cluster/pods.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { planCatchUp } from '../absent/catch-up.ts';
import { behindAfterRotation } from '../absent/left-behind.ts';
import { checkAbsentHosts, lockOutWarnings, skipWaiversOf, storageWarnings } from '../absent/skipping.ts';
import { CA_EXPIRED, checkConflicts, hasExpired } from '../checks/cluster-checks.ts';
import { absentNamesOf } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';
import { consentOf, guardPods } from '../core/pod-data.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import type { Planner } from '../forecast.ts';
import { planStop } from '../hosts/fence.ts';
import { stopStep } from '../hosts/out-of-service.ts';
import { checkOwnAuthorities } from '../hosts/own-credentials.ts';
import { planSafetyBackup } from '../hosts/safety-backup.ts';
import { CHECK, onceSettled, PREPARE, planRound, RECONCILE, REQUIRE_CLUSTER, refusing } from '../phases.ts';
import { planRecords } from '../record/records.ts';

/** The phase before which pods must have read the new CA, or got a new token. */
const RESTARTS_PODS_BEFORE: Partial<Record<Rotation, RotationPhase>> = { ca: 'switch', 'service-account-key': 'drop' };

const PHASE_SUMMARIES: Record<RotationPhase, string> = {
  trust: 'accept both the old and the new keys',
  switch: 'use the new keys',
  drop: 'accept only the new keys',
};

/** API servers add every CA that they have had to this, and never take one out before it expires. */
const EXTENSION_TRUST = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'extension-apiserver-authentication', namespace: 'kube-system' },
};

/** The record names each phase's keys, and the ordinary phases carry them to every host before the next. */
export function rotationPlanner(what: Rotation, ownAuthorities: AuthorityName[] = []): Planner {
  return (request, observed) =>
    planRound({ ...request, rotating: true }, observed, [
      REQUIRE_CLUSTER,
      ...CHECK,
      refusing((context) => [
        ...checkRotation(context, what),
        ...(what === 'ca' ? checkOwnAuthorities(context, ownAuthorities) : []),
      ]),
      ...PREPARE,
      ...(what === 'ca' ? [{ plan: planAfterExpiry }] : []),
      ...RECONCILE,
      ...onceSettled(planCatchUp, (context, round) => planPhase(context, round, what)),
    ]);
}

/** The next phase, for a command of which a rotation is only a part. The cluster must have settled. */
export function planRotationPhase(context: PlanContext, round: RoundBuilder, what: Rotation): void {
  round.refusals.push(...checkRotation(context, what));
  if (!round.isBlocked) planPhase(context, round, what);
}

function checkRotation(context: PlanContext, what: Rotation): Refusal[] {
  const { record, allow, runId } = context;
  if (record?.lastRun === runId && !record?.rotation) return [];
  const isExpired = hasExpired(context);
  const inTheWay = isExpired
    ? checkAfterExpiry(what)
    : record?.rotation?.what === what
      ? []
      : checkConflicts('rotation', context.observed);
  if (inTheWay.length > 0) return inTheWay;
  const message =
    'pods that use the API keep the credentials that they read at startup, so this rotation restarts them';
  const restartsPods = RESTARTS_PODS_BEFORE[what] && (isExpired || record?.rotation?.phase !== 'drop');
  return [
    ...checkAbsentHosts(context, 'a rotation'),
    ...(restartsPods ? unlessAllowed('restart-pods', allow, message, 'PodDisruptionBudgets are respected.') : []),
  ];
}

/** Nothing else can be finished under a CA that has expired, so its replacement waits for nothing. */
const checkAfterExpiry = (what: Rotation): Refusal[] => (what === 'ca' ? [] : [CA_EXPIRED]);

/**
 * Under a CA that has expired no rolling restart can work, so everything stops and starts again with the new CAs
 * alone. The phases then have only the pods left to do.
 */
function planAfterExpiry(context: PlanContext, round: RoundBuilder): void {
  const { keysAhead, live, record, inScope } = context;
  if (!hasExpired(context) || !keysAhead.drop) return;
  round.warnings.push('A CA has expired, so the API is down until every host has the new CAs.');
  round.warnings.push(
    'garboard generates each new CA that is not set under pki in the site file, even where it replaces an expired CA of your own.',
  );
  const other = record?.rotation?.what;
  if (other && other !== 'ca')
    round.warnings.push(`The rotation of the ${other} is cancelled. Afterwards, run: ${rotateCommand(other)}`);
  const stopped = live
    .filter(inScope)
    .flatMap(({ name, state }) => [
      planStop(round, name, state),
      state.units.etcd?.active ? round.add(stopStep('stop:etcd', name, ['etcd'])) : undefined,
    ]);
  planRecords(context, round, {
    change: {
      rotation: { what: 'ca', phase: 'trust' },
      keys: keysAhead.drop,
      behind: behindAfterRotation(context, 'ca'),
    },
    summary: 'record the new CAs',
    allow: ['restart-pods', ...skipWaiversOf(context)],
    after: stopped,
  });
}

function planPhase(context: PlanContext, round: RoundBuilder, what: Rotation): void {
  const { record, runId, keysAhead, keys } = context;
  const rotation = record?.rotation;
  if (!rotation && record?.lastRun === runId) return;
  const phases = phasesOf(what);
  const phase = phases[rotation ? phases.indexOf(rotation.phase) + 1 : 0];
  const restartsPods = phase !== undefined && RESTARTS_PODS_BEFORE[what] === phase;
  const [behind, allow] = [behindAfterRotation(context, what, { restartsPods }), skipWaiversOf(context)];
  if (!phase) {
    const forget = what === 'ca' && {
      verb: 'forget-old-ca',
      host: null,
      summary: 'remove the old CAs from the CAs that extension API servers trust',
      action: { kind: 'delete-object', ref: EXTENSION_TRUST } as const,
    };
    const after = [round.addInOrder([forget])];
    const summary = 'record the end of the rotation';
    return planRecords(context, round, {
      change: { rotation: undefined, lastRun: runId, behind },
      summary,
      allow,
      after,
    });
  }

  // After a CA has expired, the last phase's keys are in place from the first.
  const next = keys.all === keysAhead.drop?.all ? keys : keysAhead[phase];
  const change: Partial<ClusterRecord> = { rotation: { what, phase }, keys: next ?? keys, behind };
  // While both CAs are trusted, an identity from the old one could else get certificates from the new.
  if (what === 'certificates' || (what === 'ca' && phase === 'switch'))
    change.certificateSerial = (record?.certificateSerial ?? 0) + 1;
  if (what === 'ca' && phase === 'trust') round.warnings.push(...lockOutWarnings(context));
  round.warnings.push(...warningsOf(context, what, phase), ...(restartsPods ? storageWarnings(context) : []));
  planRecords(context, round, {
    change,
    allow,
    summary:
      what === 'certificates'
        ? 'record that every certificate must be renewed'
        : `record the rotation phase: ${PHASE_SUMMARIES[phase]}`,
    after: [planGroundwork(context, round, what, phase)],
  });
}

/** What must be true before a phase begins. A rerun does it again, which does no harm. */
function planGroundwork(context: PlanContext, round: RoundBuilder, what: Rotation, phase: RotationPhase): StepId {
  if (RESTARTS_PODS_BEFORE[what] === phase) {
    const scope = { absent: absentNamesOf(context) };
    return round.add({
      verb: 'restart-pods',
      host: null,
      summary: 'restart the pods that use the API, one of each workload at a time',
      action: { kind: 'restart-pods', consent: consentOf(context), ...scope },
      allow: [
        'restart-pods',
        ...guardPods(context, round, 'restarting the pods that use the API', (pod) => isRestartedBy(scope, pod)),
      ],
    });
  }
  if (what !== 'encryption-key' || phase !== 'drop') return undefined;
  const rewritten = round.add({
    verb: 'rewrite-secrets',
    host: null,
    summary: 're-encrypt every Secret with the new key, and verify it in etcd',
    action: { kind: 'rewrite-secrets' },
  });
  return planSafetyBackup(context, round, 'before-dropping-the-encryption-key', [rewritten]);
}

function warningsOf({ keysAhead, keys }: PlanContext, what: Rotation, phase: RotationPhase): string[] {
  if (phase !== 'trust' || !RESTARTS_PODS_BEFORE[what]) return [];
  const kept = (['cluster', 'etcd', 'frontProxy'] as const).filter(
    (name) => keysAhead.trust?.standby?.[name] === keys[name],
  );
  return [
    'Pods of Jobs, and pods that no controller would recreate, are not restarted: restart those that use the API yourself.',
    what === 'ca'
      ? 'Kubeconfigs from before the rotation stop working half way through it.'
      : 'Tokens that were saved in Secrets or outside the cluster stop working, and must be issued again.',
    ...kept.map((name) => `pki.${name} is set to the CA that is already in use, so that CA is not replaced.`),
  ];
}
