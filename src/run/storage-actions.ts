import { MOUNTS_UNIT } from '../components/index.ts';
import { whyNotHealed } from '../plan/storage/healing.ts';
import type { StepContext } from './context.ts';
import { awaitInStep, withLog } from './step-wait.ts';

export function awaitHeal(context: StepContext, volume: string, spared: string | undefined): Promise<void> {
  return awaitInStep(context, { goal: `the bricks of ${volume} to heal`, pauseMs: 2000 }, async () =>
    whyNotHealed(await context.host().brickHealth(volume), spared),
  );
}

export function awaitMounts(context: StepContext, volumes: string[]): Promise<void> {
  const waiting = awaitInStep(context, { goal: 'the volumes to be mounted', pauseMs: 1000 }, async () => {
    const { storage } = (await context.host().inspect()).state;
    const missing = volumes.filter((volume) => !storage?.mounts.includes(volume));
    return missing.length > 0 ? `not mounted yet: ${missing.join(', ')}` : undefined;
  });
  return withLog(context, MOUNTS_UNIT, waiting);
}
