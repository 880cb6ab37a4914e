import type { Component } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';

export const INGRESS_PORTS = { http: 80, https: 443 };

/** Its pods come from a chart, so it has only ports here. */
export const ingress: Component = {
  docs: { hosts: 'the Nodes of `ingress.group`', job: '[ingress](presets.md)' },
  runsOn: (host, site) => isNode(host) && site.ingress !== undefined && site.ingress.group === host.group,
  ports: (site) =>
    (site.ingress?.loadBalancer ? [] : Object.values(INGRESS_PORTS)).map((port) => ({
      what: 'ingress',
      protocol: 'tcp',
      port,
      clients: 'anyone',
    })),
};
