import { overheadOf, runsKubeProxy } from '../../cluster/network.ts';
import { LOCAL_API_URL } from '../../components/index.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { familyOf, rangesOf } from '../../util/ip.ts';
import { preset } from './charts.ts';
import type { Values } from './values.ts';

const CHART = { repository: 'https://helm.cilium.io', chart: 'cilium', version: '1.20.5' };

export function cilium({ network, hosts }: Site): AddonEntry {
  const families = rangesOf(network.pods).map(familyOf);
  const api = new URL(LOCAL_API_URL);
  const values = {
    ipam: { mode: 'kubernetes' },
    ipv4: { enabled: families.includes(4) },
    ipv6: { enabled: families.includes(6) },
    ...routingOf(network),
    kubeProxyReplacement: !runsKubeProxy({ network }),
    // Host ports are a part of that replacement.
    ...(runsKubeProxy({ network }) && { cni: { chainingMode: 'portmap' } }),
    // Its pods are in the host's network, and must reach the API before any Service works.
    k8sServiceHost: api.hostname,
    k8sServicePort: Number(api.port),
    // Both read their settings only as they start. No two operators share a Node.
    rollOutCiliumPods: true,
    operator: { rollOutPods: true, replicas: Math.min(2, hosts.filter(isNode).length) },
    // It would open a port on every Node, with certificates that the chart makes and nothing renews.
    hubble: { enabled: false },
  };
  return preset({ ...CHART, namespace: 'kube-system', values }, network.chart);
}

function routingOf({ pods, backend, mtu }: Site['network']): Values {
  const ranges = rangesOf(pods);
  if (backend === 'host-gw') {
    const unmasqueraded = ranges.map((range) => [`ipv${familyOf(range)}NativeRoutingCIDR`, range]);
    return { routingMode: 'native', autoDirectNodeRoutes: true, ...Object.fromEntries(unmasqueraded), MTU: mtu };
  }
  const family = familyOf(ranges[0] ?? '');
  // Cilium is told the MTU of the link, and takes its tunnel's share off that.
  const linkMtu = mtu && mtu + overheadOf(backend, family);
  return { routingMode: 'tunnel', tunnelProtocol: 'vxlan', underlayProtocol: `ipv${family}`, MTU: linkMtu };
}
