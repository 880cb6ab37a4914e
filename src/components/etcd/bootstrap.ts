import { httpsUrl } from '../../cluster/addresses.ts';
import type { Backend } from '../../render/desired.ts';

/** The one-use settings of a member's first start. With a token it bootstraps a cluster; without, it joins one. */
export function renderEtcdBootstrap(members: Backend[], peerPort: number, bootstrapToken?: string): string {
  const lines = [
    `ETCD_INITIAL_CLUSTER=${members.map(({ name, ip }) => `${name}=${httpsUrl(ip, peerPort)}`).join(',')}`,
    `ETCD_INITIAL_CLUSTER_STATE=${bootstrapToken ? 'new' : 'existing'}`,
    ...(bootstrapToken ? [`ETCD_INITIAL_CLUSTER_TOKEN=${bootstrapToken}`] : []),
  ];
  return `${lines.join('\n')}\n`;
}
