import { enforcesPolicies, hasBridge, runsKubeProxy } from '../../cluster/network.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import type { Site } from '../../schema/site.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

/** Settings that the site's pod network or proxy mode would ignore, or get around. */
export function driverDiagnostics({ network, components }: ReadableSite): DiagnosticAt<Path>[] {
  if (!network) return [];
  return [
    ...diagnosticIf(
      network.nodeRanges === false && network.driver !== 'none',
      ['network', 'nodeRanges'],
      `the driver ${network.driver} takes its pods' addresses from each Node's subnet`,
      'Remove this key. It is for the driver none.',
    ),
    ...diagnosticIf(
      !network.policy && !hasBridge({ network }),
      ['network', 'policy'],
      `garboard cannot turn NetworkPolicy off with the driver ${network.driver}, because that pod network decides whether it is enforced`,
      'Remove this key. It is for the drivers builtin and flannel.',
    ),
    ...diagnosticIf(
      !runsKubeProxy({ network }) && Object.keys(components?.kubeProxy.args ?? {}).length > 0,
      ['components', 'kubeProxy', 'args'],
      'these flags have no effect, because kube-proxy does not run while network.proxyMode is none',
      'Remove them, or set network.proxyMode to nftables or iptables.',
    ),
    ...(enforcesPolicies({ network }) ? bypassDiagnostics(network, components) : []),
  ];
}

/** These translate a Service's address before routing, so its traffic passes the policies' hook. Empty means iptables. */
const FILTERED_MODES = ['nftables', 'iptables', ''];

function bypassDiagnostics(network: Site['network'], components?: Site['components']): DiagnosticAt<Path>[] {
  const risk = "a connection through a Service could get past garboard's NetworkPolicy rules";
  const otherwise = 'Or set network.policy to false, and no policy is enforced.';
  if (!runsKubeProxy({ network }))
    return diagnosticIf(
      true,
      ['network', 'proxyMode'],
      `with another Service proxy than kube-proxy, ${risk}`,
      `Use the mode nftables or iptables, or a driver that enforces policies itself, such as cilium. ${otherwise}`,
    );
  const mode = components?.kubeProxy.args['proxy-mode'] ?? '';
  return diagnosticIf(
    !FILTERED_MODES.includes(mode),
    ['components', 'kubeProxy', 'args', 'proxy-mode'],
    `with kube-proxy in another mode than nftables or iptables, ${risk}`,
    `Remove this flag. ${otherwise}`,
  );
}
