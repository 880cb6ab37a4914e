import type { Component, Port } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';

/** Linux's default, which the built-in network and Flannel use. */
export const VXLAN_PORT = 8472;

export const tunnelPort = (port: number): Port => ({
  what: 'the pod network',
  protocol: 'udp',
  port,
  clients: 'cluster',
  unauthenticated: 'tunnel',
});

/** Its pods come from a chart, so it has only ports here. */
export const networkAddon: Component = {
  docs: { hosts: 'Nodes, with Flannel or Calico', job: '[the pod network](presets.md#pod-networks)' },
  runsOn: (host, { network }) => isNode(host) && ['flannel', 'calico'].includes(network.driver),
  ports({ network }) {
    const isTunnel = network.backend === 'vxlan';
    if (network.driver === 'flannel') return isTunnel ? [tunnelPort(VXLAN_PORT)] : [];
    return [
      isTunnel ? tunnelPort(4789) : { what: 'the pod network', protocol: 'tcp', port: 179, clients: 'cluster' },
      { what: "Calico's Typha", protocol: 'tcp', port: 5473, clients: 'cluster' },
    ];
  },
};
