import { DEFAULT_SUBNET } from '../../cluster/pools.ts';
import type { OpenStack } from '../../schema/openstack-schema.ts';
import { type Resources, ref } from './hot.ts';
import { fingerprintOf } from './names.ts';

export interface Network {
  resources: Resources;
  network: unknown;
  subnet: unknown;
  /** A floating IP, and a machine's report to Heat, need the router. */
  needs: string[];
  /** Unknown for a subnet that exists. */
  range?: string;
}

export function networkOf(stack: string, openstack: OpenStack): Network {
  const { network, subnet, subnetRange: range = DEFAULT_SUBNET, nameservers, externalNetwork } = openstack;
  if (network) return { resources: {}, network, subnet, needs: [] };
  const name = (part: string): string => `${part}.${fingerprintOf(range)}`;
  return {
    network: ref(name('network')),
    subnet: ref(name('subnet')),
    needs: [name('router-interface')],
    range,
    resources: {
      [name('network')]: { type: 'OS::Neutron::Net', properties: { name: stack } },
      [name('subnet')]: {
        type: 'OS::Neutron::Subnet',
        properties: { name: stack, network: ref(name('network')), cidr: range, dns_nameservers: nameservers },
      },
      [name('router')]: {
        type: 'OS::Neutron::Router',
        properties: { name: stack, external_gateway_info: { network: externalNetwork } },
      },
      [name('router-interface')]: {
        type: 'OS::Neutron::RouterInterface',
        properties: { router: ref(name('router')), subnet: ref(name('subnet')) },
      },
    },
  };
}

export function floatingIp({ externalNetwork }: OpenStack, { needs }: Network, port: object): Resources[string] {
  return {
    type: 'OS::Neutron::FloatingIP',
    depends_on: needs,
    properties: { floating_network: externalNetwork, port_id: port },
  };
}
