import {
  PREDECESSOR,
  PROXY_DAEMON_SET,
  PROXY_FENCE,
  PROXY_LABEL,
  type Predecessor,
  type PredecessorForm,
} from '../../cluster/adoption.ts';
import { adoptionIn } from '../../cluster/in-progress.ts';
import { runsKubeProxy } from '../../cluster/network.ts';
import { type ApiState, type HostState, type KubeObject, type Observed, objectKey } from '../../cluster/observed.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import type { UnitName } from '../../cluster/units.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';

// A predecessor counts as its unit, running with other inputs. So the rules for a restart are those for its move.

/** The form of the predecessor that this unit has yet to replace for good. */
export const predecessorOf = (state: HostState | undefined, unit: UnitName): PredecessorForm | undefined =>
  state?.units[unit]?.healthyWith === PREDECESSOR ? state.predecessors?.units[unit]?.form : undefined;

export const isInPlace = (state: HostState, unit: UnitName): boolean =>
  predecessorOf(state, unit) !== undefined && state.predecessors?.units[unit]?.inPlace === true;

export const unmovedOn = (state: HostState): UnitName[] =>
  (Object.keys(state.predecessors?.units ?? {}) as UnitName[]).filter((unit) => predecessorOf(state, unit));

export function withPredecessor(state: HostState, unit: UnitName, predecessor: Predecessor): HostState {
  const { inPlace, active, healthy } = predecessor;
  const own = inPlace ? { active, enabled: true, healthy } : state.units[unit];
  const { isNoted = false, units } = state.predecessors ?? {};
  return {
    ...state,
    predecessors: { isNoted, units: { ...units, [unit]: predecessor } },
    units: {
      ...state.units,
      [unit]: { active: false, enabled: false, healthy: false, healthyWith: PREDECESSOR, ...own },
    },
  };
}

/** Outside an adoption, a containerd that garboard did not install is in the way, and no predecessor. */
export function withHostPredecessors(state: HostState, record: ClusterRecord | undefined): HostState {
  const { isNoted, units = {} } = state.predecessors ?? {};
  if (!isNoted && !['prepare', 'undo'].includes(adoptionIn(record) ?? '')) return { ...state, predecessors: undefined };
  const entries = Object.entries(units) as [UnitName, Predecessor][];
  return entries.reduce((next, [unit, predecessor]) => withPredecessor(next, unit, predecessor), state);
}

export const proxyDaemonSetIn = (api: ApiState | undefined): KubeObject | undefined =>
  api?.objects[objectKey(PROXY_DAEMON_SET)];

/** The update strategy that it had before, if it is fenced. */
export const fenceOf = (daemonSet: KubeObject | undefined): string | undefined =>
  (daemonSet?.metadata.annotations as Record<string, string> | undefined)?.[PROXY_FENCE];

/** The hosts, each Node with kube-proxy's DaemonSet as a predecessor, unless that is to go on running. */
export function withProxyPredecessors(site: Site, { hosts, api }: Observed): Observed['hosts'] {
  const daemonSet = proxyDaemonSetIn(api);
  if (!daemonSet || !runsKubeProxy(site)) return hosts;
  const next = { ...hosts };
  for (const { name } of site.hosts.filter(isNode)) {
    const [state, node] = [hosts[name], api?.nodes[name]];
    if (!state || !node) continue;
    const isSelected = fenceOf(daemonSet) === undefined || PROXY_LABEL in node.labels;
    const inPlace = isSelected && !state.units['kube-proxy']?.active;
    // Whether Services work is judged by a query to the cluster's DNS.
    next[name] = withPredecessor(state, 'kube-proxy', { form: 'daemon-set', inPlace, active: true, healthy: true });
  }
  return next;
}
