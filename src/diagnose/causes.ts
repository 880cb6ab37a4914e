import { naturalOrder } from '../util/compare.ts';
import { authorityCauses, etcdCauses, operationCauses, recordCauses, unreachableCauses } from './cluster-causes.ts';
import type { Cause, Evidence } from './evidence.ts';
import { HOST_RULES } from './host-causes.ts';
import { networkCauses } from './network-causes.ts';

/** The likely causes, those that explain others first. It is pure. */
export function findCauses(evidence: Evidence): Cause[] {
  const { observed, gathered } = evidence;
  const held = observed.cluster?.record?.held ?? [];
  const hosts = Object.entries(observed.hosts)
    .sort(([a], [b]) => naturalOrder(a, b))
    .map(([name, state]) => {
      const { sections = {}, clockOffset = 0 } = gathered[name] ?? {};
      return { name, state, sections, clockOffset, now: observed.now + clockOffset, isHeld: held.includes(name) };
    });
  return [
    ...unreachableCauses(evidence),
    ...authorityCauses(evidence),
    ...recordCauses(evidence),
    ...etcdCauses(evidence),
    ...operationCauses(evidence),
    ...HOST_RULES.flatMap((rule) =>
      hosts.flatMap((host) => rule(host, observed).map((cause) => ({ ...cause, host: host.name }))),
    ),
    ...networkCauses(evidence),
  ];
}
