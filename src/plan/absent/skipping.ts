import { isCore, isStorage } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { namesOf } from '../../util/compare.ts';
import { absentOf, isHeld } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';

// Upgrades and rotations go in phases, of which each is finished on every host before the next. These rules say which
// hosts they may go on without.

export const skipWaiverFor = (name: string): string => `skip-host=${name}`;

/** The absent hosts that etcd and the API can do without. */
export const skippedOf = (context: PlanContext): SiteHost[] => absentOf(context).filter((host) => !isCore(host));

/** A hold is the operator's word already. */
const needingWaiver = (context: PlanContext, hosts: SiteHost[]): SiteHost[] =>
  hosts.filter(({ name }) => !isHeld(context, name));

export const skipWaiversOf = (context: PlanContext, hosts: SiteHost[] = skippedOf(context)): string[] =>
  needingWaiver(context, hosts).map(({ name }) => skipWaiverFor(name));

/** `work` is the subject of a sentence. `skipped` are those of the absent hosts that it would leave behind. */
export function checkAbsentHosts(
  context: PlanContext,
  work: string,
  skipped: SiteHost[] = skippedOf(context),
): Refusal[] {
  const { site, observed, allow, inScope } = context;
  const absent = new Set(absentOf(context));
  const missing = site.hosts.filter((host) =>
    absent.has(host) ? isCore(host) : !inScope(host) && !observed.awaited?.includes(host.name),
  );
  if (missing.length > 0) {
    const message = `${work} cannot go on without these hosts, which are unreachable, held or excluded from this run: ${namesOf(missing)}`;
    const fix =
      'Make them reachable, release them if they are held for maintenance, and run without --limit. Remove hosts that are permanently lost from the site file.';
    return [{ code: 'hosts-missing', message, fix }];
  }
  return needingWaiver(context, skipped).flatMap(({ name }) =>
    unlessAllowed(
      skipWaiverFor(name),
      allow,
      `${name} is unreachable, so ${work} would leave it behind`,
      'Make it reachable, or let it catch up at the first apply after its return.',
    ),
  );
}

/** A Node that only garboard cannot reach still takes pods, and new CAs cut them off all at once. */
export const lockOutWarnings = (context: PlanContext): string[] =>
  skippedOf(context).flatMap(({ name }) => {
    const node = context.observed.api?.nodes[name];
    return node?.ready && !node.cordonedBy
      ? `The Node ${name} is Ready, and will not be once the new CAs are in use. If it still runs, move its pods first, with: kubectl drain ${name} --ignore-daemonsets`
      : [];
  });

/** For work that evicts pods. It restarts no unit of the storage, so no further replica is at risk. */
export const storageWarnings = (context: PlanContext): string[] =>
  skippedOf(context)
    .filter(isStorage)
    .map(
      ({ name }) =>
        `${name} also serves volumes. A pod whose volume is unavailable without it may not stop or start, and this run then times out.`,
    );
