import type { Observed } from '../cluster/observed.ts';
import { forecast, type Planner } from './forecast.ts';
import type { Request } from './situation.ts';

/**
 * Whether the charts are worth reading, for one command. To read one fetches Helm and writes the lock file, which a plan
 * that is refused must not do. `--limit` leaves the add-ons alone.
 */
export function chartGate(planner: Planner, request: Request): (observed: Observed) => boolean {
  let isOpen = false;
  return (observed) => (isOpen ||= !request.limit && forecast(planner, request, observed).refusals.length === 0);
}
