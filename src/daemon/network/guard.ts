import {
  type GuardSettings,
  type NetworkSettings,
  PASS_MARK,
  type PortSpec,
} from '../../cluster/daemon/network-daemon.ts';
import { FAMILIES, type Family, ofFamily, VRRP } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { addressType, block, IP, replacing, set } from '../nftables/nft-text.ts';
import type { Node } from './nodes.ts';

const PASS = `meta mark set meta mark | ${PASS_MARK}`;

const port = ({ protocol, ports }: PortSpec): string => `${protocol} dport ${ports}`;

/** What is closed on every cluster, whether or not the site has a firewall, and what is marked to pass other firewalls. */
export function guardRules({ guard, podRanges }: Pick<NetworkSettings, 'guard' | 'podRanges'>, nodes: Node[]): string {
  const addresses = nodes.flatMap((node) => [...node.addresses, ...node.tunnelAddresses]);
  const hosts = unique([...guard.otherHosts, ...addresses]).sort();
  const chain = (hook: string, lines: string[]): string[] =>
    block(`chain ${hook}`, [`type filter hook ${hook} priority -150`, ...lines]);
  // A pod on the host's network shares the Node's address, but seldom its root user.
  const unprivileged = guard.storage.map(
    (each) => `${IP[each.ip.includes(':') ? 6 : 4]} daddr ${each.ip} ${port(each)} ct state new meta skuid != 0 drop`,
  );
  return replacing({
    'inet garboard-guard': [
      ...FAMILIES.flatMap((family) => set(`hosts${family}`, addressType(family), ofFamily(hosts, family))),
      ...chain('input', [
        'iif lo accept',
        ...FAMILIES.flatMap((family) => inputRules(guard, ofFamily(podRanges, family), family)),
      ]),
      ...chain(
        'forward',
        FAMILIES.flatMap((family) => forwardRules(guard, ofFamily(podRanges, family), family)),
      ),
      ...(unprivileged.length > 0 ? chain('output', unprivileged) : []),
    ],
  });
}

function inputRules({ closed, serviceAddresses, passes }: GuardSettings, pods: string[], family: Family): string[] {
  const [ip, hosts] = [IP[family], `@hosts${family}`];
  const closing = closed.flatMap((each) => {
    const others = ofFamily(each.alsoFrom, family).map((range) => `${ip} saddr != ${range} `);
    // Some of these ports are also the source ports of the host's own connections.
    const start = `${port(each)} ${each.protocol === 'tcp' ? 'ct state new ' : ''}${others.join('')}`;
    // The Nodes keep their pods from the addresses that they know of, so no other address may serve.
    return [`${start}${ip} saddr != ${hosts} drop`, `${start}${ip} daddr != ${hosts} drop`];
  });
  const hiding = ofFamily(serviceAddresses, family).map(
    (range) => `${ip} daddr ${range} meta l4proto != { 1, 58 } ct state new drop`,
  );
  const passing = [hosts, ...pods].flatMap((source) =>
    (passes?.listeners ?? []).map((each) => `${ip} saddr ${source} ${port(each)} ${PASS}`),
  );
  return compact([
    ...hiding,
    ...closing,
    ...passing,
    passes?.vrrp && `${ip} saddr ${hosts} meta l4proto ${VRRP} ${PASS}`,
    // A Service whose endpoint is on this host's network.
    ...(passes ? pods.map((range) => `${ip} saddr ${range} ct status dnat ${PASS}`) : []),
  ]);
}

function forwardRules({ tunnelPort, storage, passes }: GuardSettings, pods: string[], family: Family): string[] {
  const [ip, hosts] = [IP[family], `@hosts${family}`];
  const passing = pods.flatMap((range) => [
    `${ip} saddr ${range} ${PASS}`,
    `${ip} daddr ${range} ${PASS}`,
    `ct status dnat ct reply ${ip} saddr ${hosts} ${PASS}`,
  ]);
  return compact([
    tunnelPort && `${ip} daddr ${hosts} udp dport ${tunnelPort} drop`,
    ...storage
      .filter((each) => ofFamily([each.ip], family).length > 0)
      .map((each) => `${ip} daddr ${each.ip} ${port(each)} ct direction original drop`),
    ...(passes ? passing : []),
  ]);
}
