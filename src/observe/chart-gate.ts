import type { Observed } from '../cluster/observed.ts';
import type { Request } from '../plan/core/context.ts';
import { forecast, type Planner } from '../plan/forecast.ts';
import { Observer } from './observer.ts';
import { withPods } from './pods.ts';

export type ChartGate = (observer: Observer, observed: Observed) => Promise<boolean>;

/**
 * Whether the charts are worth reading, for one command. To read one fetches Helm and writes the lock file, which a plan
 * that is refused must not do. `--limit` leaves the add-ons alone.
 */
export function chartGate(planner: Planner, request: Request): ChartGate {
  let isOpen = false;
  return async (observer, observed) => {
    if (isOpen || request.limit) return isOpen;
    const { refusals } = await withPods(observer, observed, () => forecast(planner, request, observed));
    return (isOpen = refusals.length === 0);
  };
}
