import { hasBridge, runsKubeProxy } from '../../cluster/network.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

/** Settings that the site's pod network or proxy mode would ignore. */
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
  ];
}
