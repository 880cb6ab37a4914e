import type { Behind } from '../../cluster/record.ts';
import type { PlanContext } from './context.ts';

export const isHeld = ({ record }: PlanContext, name: string): boolean => record?.held?.includes(name) === true;

/** The hosts that no run can change now, whatever its `--limit`: they are unreachable, or held. */
export const absentOf = (context: PlanContext): PlanContext['site']['hosts'] =>
  context.site.hosts.filter(
    ({ name }) => !context.observed.awaited?.includes(name) && (!context.observed.hosts[name] || isHeld(context, name)),
  );

export const absentNamesOf = (context: PlanContext): string[] => absentOf(context).map(({ name }) => name);

/** What upgrades and rotations did without this host, until it has caught up. */
export const missedBy = ({ record }: PlanContext, name: string): Behind | undefined =>
  record?.behind?.find((entry) => entry.name === name);
