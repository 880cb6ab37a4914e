import { hasPublicApi } from '../../cluster/pools.ts';
import { compact, unique } from '../../util/lists.ts';
import type { Design } from './design.ts';
import { attribute, type Resources, ref } from './hot.ts';
import { fingerprintOf } from './names.ts';
import { floatingIp } from './network.ts';
import { asRange } from './security.ts';

export interface LoadBalancer {
  resources: Resources;
  /** What a member joins. */
  pool: unknown;
  port: number;
  /** Absent for a pool that exists. */
  addresses?: { ip: object; externalIp?: object };
}

/** etcd has a load balancer of its own, so that the API's floating IP never leads to it. */
export function loadBalancerOf(design: Design, use: 'api' | 'etcd'): LoadBalancer | undefined {
  const { site, openstack, network, stack } = design;
  const settings = openstack[`${use}Balancer`];
  if (!settings) return undefined;
  const port = use === 'api' ? site.api.port : site.etcd.clientPort;
  if (settings.pool) return { resources: {}, pool: settings.pool, port };
  const { provider } = settings;
  const name = (part: string): string => `${use}-${part}.${fingerprintOf(provider, network.subnet)}`;
  const isPublic = use === 'api' && hasPublicApi(openstack);
  // OVN has no such list. It keeps a client's address, so there the members' security group decides.
  const sources = use === 'api' && provider !== 'ovn' ? openstack.apiFrom.map(asRange) : [];
  return {
    pool: ref(name('pool')),
    port,
    addresses: {
      ip: attribute(name('balancer'), 'vip_address'),
      externalIp: isPublic ? attribute(name('floating-ip'), 'floating_ip_address') : undefined,
    },
    resources: {
      [name('balancer')]: {
        type: 'OS::Octavia::LoadBalancer',
        properties: { name: `${stack}-${use}`, vip_subnet: network.subnet, provider },
      },
      [name('listener')]: {
        type: 'OS::Octavia::Listener',
        properties: {
          loadbalancer: ref(name('balancer')),
          protocol: 'TCP',
          protocol_port: port,
          allowed_cidrs: sources.length > 0 ? unique(compact([...sources, network.range])) : undefined,
        },
      },
      [name('pool')]: {
        type: 'OS::Octavia::Pool',
        properties: {
          listener: ref(name('listener')),
          protocol: 'TCP',
          lb_algorithm: provider === 'ovn' ? 'SOURCE_IP_PORT' : 'ROUND_ROBIN',
        },
      },
      [name('monitor')]: {
        type: 'OS::Octavia::HealthMonitor',
        properties: { pool: ref(name('pool')), type: 'TCP', delay: 5, timeout: 5, max_retries: 3 },
      },
      ...(isPublic && {
        [name('floating-ip')]: floatingIp(openstack, network, attribute(name('balancer'), 'vip_port_id')),
      }),
    },
  };
}
