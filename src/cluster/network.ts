import type { Site } from '../schema/site.ts';
import { type Family, familyOf, rangesOf } from '../util/ip.ts';
import type { UnitName } from './units.ts';

type HasNetwork = Pick<Site, 'network'>;

/** The drivers that put pods on a Linux bridge, where the daemon can filter their traffic. */
export const hasBridge = ({ network }: HasNetwork): boolean => ['builtin', 'flannel'].includes(network.driver);

export const enforcesPolicies = (site: HasNetwork): boolean => hasBridge(site) && site.network.policy;

export const runsKubeProxy = ({ network }: HasNetwork): boolean => network.proxyMode !== 'none';

/** The unit without which no Service is reachable from a Node. What takes kube-proxy's place runs in pods. */
export const servicesUnitOf = (site: HasNetwork): UnitName => (runsKubeProxy(site) ? 'kube-proxy' : 'kubelet');

/** The drivers that are another project's chart. */
export const hasNetworkChart = ({ network }: HasNetwork): boolean =>
  ['flannel', 'calico', 'cilium'].includes(network.driver);

export const hasIpv6Pods = ({ network }: HasNetwork): boolean => rangesOf(network.pods).map(familyOf).includes(6);

/** The bytes that the backend adds to a pod's packet, between hosts of that family. */
export const overheadOf = (backend: Site['network']['backend'], family: Family): number =>
  backend === 'host-gw' ? 0 : family === 4 ? 50 : 70;
