import { setTimeout as sleep } from 'node:timers/promises';
import { GarboardError } from '../../errors/error.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { isBusy } from '../plan/stack.ts';
import type { Heat, StackEvent, StackRef, StackState } from './heat.ts';

interface Watch {
  /** The last event from before the change. */
  marker?: string;
  /** The stack before a change that was just sent, which Heat may go on showing for a moment. */
  before?: Pick<StackState, 'status' | 'updated'>;
  minutes: number;
  onEvent: (event: StackEvent) => void;
}

/** Passes events on until the stack is at rest. Only its status says so: Heat retries a resource that has failed. */
export async function follow(heat: Heat, stack: StackRef, watch: Watch): Promise<StackState> {
  const { before, minutes, onEvent } = watch;
  const { signal, pauseMs } = heat.transport;
  const deadline = Date.now() + minutes * MINUTE_MS;
  const seen = new Set<string>();
  let { marker } = watch;
  let hasBegun = before === undefined;
  for (;;) {
    // Read before the events, so that none of a finished change is missed.
    const state = await heat.state(stack);
    hasBegun ||= state.status !== before?.status || state.updated !== before.updated;
    const isOver = hasBegun && !isBusy(state);
    // There is no link to a next page: an empty one is the end.
    for (const asked = new Set<string | undefined>(); !asked.has(marker); ) {
      asked.add(marker);
      for (const event of await heat.events(stack, marker)) {
        marker = event.id;
        if (seen.has(event.id)) continue;
        seen.add(event.id);
        hasBegun ||= event.resource === stack.name;
        onEvent(event);
      }
    }
    if (isOver) return state;
    if (Date.now() > deadline) {
      throw new GarboardError(
        'stack-timeout',
        `the stack ${stack.name} is still ${state.status} after ${minutes} minutes`,
        {
          fix: 'Heat is still working on it. Run the command again to keep waiting.',
        },
      );
    }
    await sleep(pauseMs, undefined, { signal });
  }
}
