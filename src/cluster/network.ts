import type { Site } from '../schema/site.ts';

type HasNetwork = Pick<Site, 'network'>;

/** The drivers that put pods on a Linux bridge, where the daemon can filter their traffic. */
export const hasBridge = ({ network }: HasNetwork): boolean => ['builtin', 'flannel'].includes(network.driver);

export const enforcesPolicies = (site: HasNetwork): boolean => hasBridge(site) && site.network.policy;

export const runsKubeProxy = ({ network }: HasNetwork): boolean => network.proxyMode !== 'none';
