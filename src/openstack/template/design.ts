import { type PoolHost, poolHostsOf, stackNameOf } from '../../cluster/pools.ts';
import { GarboardError } from '../../errors/error.ts';
import type { OpenStack } from '../../schema/openstack-schema.ts';
import type { Site } from '../../schema/site.ts';
import { type Network, networkOf } from './network.ts';

/** All that a template is made from. */
export interface Design {
  site: Site;
  openstack: OpenStack;
  stack: string;
  hosts: PoolHost[];
  network: Network;
}

export function designOf(site: Site): Design {
  const { openstack, name } = site;
  if (!openstack) {
    throw new GarboardError('no-pools', 'the site file has no openstack key', {
      fix: 'Describe the machines there, as docs/openstack.md shows.',
    });
  }
  const stack = stackNameOf(name, openstack);
  return { site, openstack, stack, hosts: poolHostsOf(name, openstack), network: networkOf(stack, openstack) };
}
