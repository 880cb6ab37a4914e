import { adoptionIn, rotationIn } from '../../cluster/in-progress.ts';
import type { Observed } from '../../cluster/observed.ts';
import { planPointOfNoReturn } from '../adoption/finish.ts';
import type { PlanContext, Request } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import type { Refusal, Round } from '../core/step.ts';
import { CHECK, onceSettled, planRound, REQUIRE_CLUSTER, refusing } from '../phases.ts';
import { planApplyRound } from './apply.ts';
import { planRotationPhase } from './rotate.ts';

/** Gives up the way back. The rest is what `apply` does from then on, and the encryption of Secrets that are plain. */
export function planFinishRound(request: Request, observed: Observed): Round {
  const record = observed.cluster?.record;
  if (record?.adopted && [undefined, 'finish'].includes(adoptionIn(record)))
    return planApplyRound({ ...request, rotating: true }, observed, onceSettled(planEncryption));
  const phases = [REQUIRE_CLUSTER, refusing(checkFinish), ...CHECK, { plan: planPointOfNoReturn }];
  return planRound({ ...request, adopts: true }, observed, phases);
}

function checkFinish({ record }: PlanContext): Refusal[] {
  if (adoptionIn(record) === 'move') return [];
  const message = record?.adopted
    ? 'no adoption has got as far as its backup, or it is being undone'
    : 'this cluster was not adopted';
  return [{ code: 'not-adopted', message, fix: "For a cluster of kubeadm's, first run: garboard apply --allow adopt" }];
}

function planEncryption(context: PlanContext, round: RoundBuilder): void {
  const { keys, record } = context;
  if (!adoptionIn(record) && (keys.isPlain || rotationIn(record)?.what === 'encryption-key'))
    planRotationPhase(context, round, 'encryption-key');
}
