import { FAMILIES, ofFamily } from '../../util/ip.ts';
import type { Attachment } from '../cni/attachments.ts';
import { addressType, block, IP, set } from '../nftables/nft-text.ts';

const DISCOVERY = 'icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } ip6 hoplimit 255 accept';

/**
 * Policies go by addresses, so each port of the bridge is held to those of its pod. Else a pod could forge a source, or reach
 * a neighbour by a link-local address, a broadcast or a VLAN tag. `openPorts` are those of pods that are not isolated for ingress.
 */
export function bridgeRules(attachments: Attachment[], openPorts: string[]): string[] {
  const quoted = (port: string): string => `"${port}"`;
  return [
    ...set(
      'ports',
      'ifname',
      attachments.map(({ port }) => quoted(port)),
    ),
    ...set('open_ports', 'ifname', openPorts.map(quoted)),
    ...FAMILIES.flatMap((family) =>
      set(
        `addresses${family}`,
        `ifname . ${addressType(family)}`,
        attachments.flatMap(({ port, addresses }) =>
          ofFamily(addresses, family).map((each) => `${quoted(port)} . ${each}`),
        ),
      ),
    ),
    ...block('chain from_pod', [
      'type filter hook prerouting priority -200',
      'iifname != @ports accept',
      'ether type != { ip, ip6, arp } drop',
      ...FAMILIES.map((family) => `iifname . ${IP[family]} saddr @addresses${family} accept`),
      'iifname . arp saddr ip @addresses4 accept',
      DISCOVERY,
      'icmpv6 type { mld-listener-report, mld2-listener-report } accept',
      'drop',
    ]),
    ...block('chain to_pod', [
      'type filter hook postrouting priority -200',
      'oifname != @ports accept',
      ...FAMILIES.map((family) => `oifname . ${IP[family]} daddr @addresses${family} accept`),
      'ether type arp accept',
      DISCOVERY,
      'icmpv6 type mld-listener-query accept',
      'oifname @open_ports ether daddr & 01:00:00:00:00:00 == 01:00:00:00:00:00 accept',
      'drop',
    ]),
  ];
}
