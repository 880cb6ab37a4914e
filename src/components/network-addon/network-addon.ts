import { hasNetworkChart } from '../../cluster/network.ts';
import type { Component, Port } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';

/** Linux's default, which the built-in network, Flannel and Cilium use. */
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
  docs: { hosts: 'Nodes, with Flannel, Calico or Cilium', job: '[the pod network](presets.md#pod-networks)' },
  runsOn: (host, site) => isNode(host) && hasNetworkChart(site),
  ports({ network }) {
    const isTunnel = network.backend === 'vxlan';
    const tunnel = isTunnel ? [tunnelPort(VXLAN_PORT)] : [];
    if (network.driver === 'flannel') return tunnel;
    if (network.driver === 'cilium')
      return [...tunnel, { what: "Cilium's health checks", protocol: 'tcp', port: 4240, clients: 'cluster' }];
    return [
      isTunnel ? tunnelPort(4789) : { what: 'the pod network', protocol: 'tcp', port: 179, clients: 'cluster' },
      { what: "Calico's Typha", protocol: 'tcp', port: 5473, clients: 'cluster' },
    ];
  },
};
