import { FORM_NAMES } from '../cluster/adoption.ts';
import type { UnitName } from '../cluster/units.ts';
import { GarboardError } from '../errors/error.ts';
import { damageOn } from '../plan/core/agreement.ts';
import type { RunUnit } from '../plan/core/step.ts';
import { awaitPredecessor, restorePredecessor, retirePredecessor } from './adoption-actions.ts';
import type { StepContext } from './context.ts';
import { writeFiles } from './file-actions.ts';
import { keepingPodsReady } from './pod-actions.ts';
import { awaitInStep, crashDetector, withLog } from './step-wait.ts';

export const MEMBER_DAMAGED = 'member-damaged';

const WATCH_SECONDS = 3;
/** Some units answer their probe and then exit on a bad setting. A changed one must stay up for this long. */
const SETTLE_MS = 2000;

export async function runUnit(context: StepContext, action: RunUnit): Promise<void> {
  const { unit, pauses, how, interrupts, replaces } = action;
  const change = (): Promise<void> => changeUnit(context, action);
  // The pods of a kubelet that was not running may be ready only on record, and need the units that start after it.
  const wasRunning = interrupts || how === 'await' || replaces !== undefined;
  if (!pauses) return wasRunning ? keepingPodsReady(context, unit, change) : change();
  await context.host().pauseUnit(pauses, true);
  try {
    await change();
  } catch (error) {
    // The first failure is the one to report, and the next run starts the unit in any case.
    await context
      .host()
      .pauseUnit(pauses, false)
      .catch(() => undefined);
    throw error;
  }
  await context.host().pauseUnit(pauses, false);
  await awaitUnit(context, pauses);
}

export const awaitUnit = (context: StepContext, unit: UnitName): Promise<void> =>
  withLog(context, unit, awaitHealthy(context, unit, false));

async function changeUnit(context: StepContext, action: RunUnit): Promise<void> {
  const { unit, how, changes, digest, keep, canRollBack, replaces } = action;
  const host = context.host();
  if (changes.length > 0) await writeFiles(context, changes, [unit]);
  try {
    if (replaces && how !== 'await') await retirePredecessor(context, { unit, form: replaces });
    if (how !== 'await') await host.runUnit(unit, how, digest);
    if (!keep) return;
    await withLog(context, unit, awaitHealthy(context, unit, canRollBack && how !== 'reload'));
  } catch (error) {
    const isUnitsFault =
      error instanceof GarboardError && ['timeout', 'unit-crashing', 'command-failed'].includes(error.code);
    if (!isUnitsFault) throw error;
    const failure = canRollBack ? await rollBack(context, action, error) : error;
    throw (unit === 'etcd' && (await damageFound(context))) || failure;
  }
  await host.keepInputs(unit, digest, keep);
}

function awaitHealthy(context: StepContext, unit: UnitName, settle: boolean): Promise<void> {
  const checkCrashes = crashDetector(unit);
  return awaitInStep(context, { goal: unit, pauseMs: 50 }, async () => {
    const { healthy, restarts } = await context.host().watchUnit(unit, WATCH_SECONDS);
    checkCrashes(restarts);
    if (!healthy) return restarts > 0 ? `${unit} has exited, and is being restarted` : `${unit} is not healthy yet`;
    if (!settle) return undefined;
    await context.world.sleep(SETTLE_MS);
    const later = await context.host().watchUnit(unit, 0);
    return later.healthy && later.restarts === restarts ? undefined : `${unit} did not stay healthy`;
  });
}

/** Returns the error to report, which says whether the rollback worked. */
async function rollBack(context: StepContext, action: RunUnit, failure: GarboardError): Promise<GarboardError> {
  const { unit, replaces: form, keep = [] } = action;
  const former = form ? `kubeadm's ${FORM_NAMES[form]}` : 'its previous files';
  context.emit({
    type: 'step-waiting',
    step: context.step,
    reason: `${failure.message}; rolling back to ${former}`,
  });
  await (form ? restorePredecessor(context, { unit, form }, keep) : context.host().rollBack(unit));
  const outcome = await (form ? awaitPredecessor(context, { unit, form }) : awaitHealthy(context, unit, false)).then(
    () => 'and it is healthy again',
    () => 'but it is still not healthy',
  );
  context.world.signal.throwIfAborted();
  return new GarboardError('change-put-back', `${failure.message}. It was rolled back to ${former}, ${outcome}`, {
    fix: 'The change was not rolled out to any more hosts. Correct the site file, and apply again.',
    evidence: failure.evidence,
  });
}

/** Damage may show only once the member is started. The loop then plans its repair. */
async function damageFound({ host, name }: StepContext): Promise<GarboardError | undefined> {
  const damage = damageOn((await host().inspect()).state);
  const details = { fix: 'Run garboard apply.', evidence: damage?.evidence };
  return (
    damage && new GarboardError(MEMBER_DAMAGED, `etcd on ${name} cannot start, because its data is damaged`, details)
  );
}
