import type { Rotation } from '../../cluster/key-changes.ts';
import type { Behind, ClusterRecord } from '../../cluster/record.ts';
import { isNode } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { byName } from '../../util/compare.ts';
import { indexByName, unique } from '../../util/lists.ts';
import type { Versions } from '../../versions/software.ts';
import { compareMinors, movedBetween } from '../../versions/upgrade-path.ts';
import { missedBy } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';
import { skippedOf } from './skipping.ts';

// What the record notes of the hosts that an upgrade step or a rotation's phase goes on without. It is written with
// that step or phase, so no kill can come between the two.

/** The absent hosts that run something which this change of versions replaces. */
export const missingVersionsOf = (context: PlanContext, from: Versions, to: Versions): SiteHost[] =>
  movedBetween(from, to).some((component) => component !== 'etcd') ? skippedOf(context).filter(isNode) : [];

export function behindAfterUpgrade(context: PlanContext, from: Versions, to: Versions): ClusterRecord['behind'] {
  return withEntries(context, missingVersionsOf(context, from, to), ({ name }, former) => {
    const versions = former?.versions ?? from;
    // A record that was rebuilt has forgotten earlier upgrades, and the Node has not.
    const reported = context.observed.api?.nodes[name]?.kubeletVersion;
    const isOlder = reported && compareMinors(reported, versions.kubernetes) < 0;
    return { versions: isOlder ? { ...versions, kubernetes: reported } : versions };
  });
}

/** `restartsPods`: the pods that use the API have just been restarted on the other hosts. */
export function behindAfterRotation(
  context: PlanContext,
  what: Rotation,
  { restartsPods = false } = {},
): ClusterRecord['behind'] {
  // Only control-plane hosts hold the other keys.
  const hasFiles = what === 'ca' || what === 'certificates';
  const hosts = skippedOf(context).filter((host) => hasFiles || (restartsPods && isNode(host)));
  return withEntries(context, hosts, (host, former) => ({
    rotations: unique([...(former?.rotations ?? []), what]),
    authority: former?.authority ?? (what === 'ca' ? context.keys.cluster : undefined),
    hasOldPods: restartsPods && isNode(host) ? true : former?.hasOldPods,
  }));
}

function withEntries(
  context: PlanContext,
  hosts: SiteHost[],
  changeOf: (host: SiteHost, former: Behind | undefined) => Partial<Behind>,
): ClusterRecord['behind'] {
  const { behind = [], hosts: recorded = [] } = context.record ?? {};
  const entries = new Map(behind.map((entry) => [entry.name, entry]));
  // One that was never installed has missed nothing.
  for (const host of hosts.filter(({ name }) => indexByName(recorded).has(name))) {
    const former = missedBy(context, host.name);
    entries.set(host.name, { name: host.name, ...former, ...changeOf(host, former) });
  }
  return entries.size > 0 ? [...entries.values()].sort(byName) : undefined;
}
