import { GarboardError } from '../errors/error.ts';
import type { World } from '../observe/world.ts';
import { NO_SPACE_ADVICE } from '../plan/etcd/alarms.ts';

export interface Wait {
  /** Completes "timed out waiting for …". */
  goal: string;
  seconds: number;
  pauseMs?: number;
  onReason?: (reason: string) => void;
}

// An outside request that fails may work a moment later. Anything else ends the wait at once.
const RETRYABLE = ['no-answer', 'api-refused', 'etcd-refused'];

const ETCD_IS_FULL = 'database space exceeded';

/** Repeats `attempt` until it returns no reason to go on waiting. */
export async function waitUntil(
  world: Pick<World, 'now' | 'sleep'>,
  wait: Wait,
  attempt: () => Promise<string | undefined>,
): Promise<void> {
  const deadline = world.now() + wait.seconds * 1000;
  let told: string | undefined;
  for (;;) {
    const reason = await attempt().catch((error: unknown) => {
      if (!(error instanceof GarboardError) || !RETRYABLE.includes(error.code)) throw error;
      if (!error.message.includes(ETCD_IS_FULL)) return error.message;
      throw new GarboardError('no-space', error.message, { fix: NO_SPACE_ADVICE });
    });
    if (reason === undefined) return;
    if (world.now() >= deadline) {
      throw new GarboardError('timeout', `timed out waiting for ${wait.goal} after ${wait.seconds} s: ${reason}`, {
        fix: 'Fix the cause and run the command again. If it only needs more time, increase --timeout.',
      });
    }
    if (reason !== told) wait.onReason?.(reason);
    told = reason;
    await world.sleep(wait.pauseMs ?? 500);
  }
}
