import { PASS_MARK } from '../../cluster/daemon/network-daemon.ts';
import { NFTABLES } from '../../cluster/packages.ts';
import { CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { ownPortsOf } from '../../render/own-ports.ts';
import { setupPart, setupUnit } from '../../render/setup-unit.ts';
import { isCore, isLoadBalancer, isNode } from '../../schema/roles.ts';
import { same } from '../../util/compare.ts';
import { FAMILIES, type Family, familyOf, ofFamily, rangesOf, VRRP } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { JOIN_SERVICE_PORT } from '../join-service/join-service.ts';
import firewallScript from './firewall.sh?raw';
import { appliesTo, driverOf, type Rule, rulesOf } from './rules.ts';

const FOLDER = `${CONFIG}/firewall`;
const NFT_CLIENTS = `${FOLDER}/etcd-clients.nft`;

export const FIREWALL_UNIT = 'garboard-firewall';

export const firewall: Component = {
  docs: {
    hosts: 'hosts with firewalld, core and `lb` hosts with ufw, or those of a site with `firewall`',
    job: "the site's firewall rules",
  },
  runsOn: () => true,
  files: renderFirewall,
  unit: {
    ...setupUnit(FIREWALL_UNIT),
    // With no driver, it is there only to get past ufw.
    since: (site, facts) => (driverOf(site, facts.hasFirewalld) === 'none' ? '0.3.0' : '0.2.0'),
  },
  needs: [
    {
      package: NFTABLES,
      when: (site, facts) =>
        driverOf(site, facts.hasFirewalld) === 'nftables' || facts.managers?.includes('ufw') === true,
    },
  ],
};

function renderFirewall(cluster: ClusterSpec, host: HostSpec, neighbours: readonly Component[]): Part | undefined {
  const driver = driverOf(cluster, host.hasFirewalld);
  if (driver === 'none' && !host.ufwPeers) return undefined;
  const rules = rulesOf(
    cluster,
    host,
    neighbours.flatMap(({ ports }) => ports?.(cluster, host) ?? []),
  );
  const own = {
    nftables: () => nftablesFiles(cluster, host, rules, cluster.firewall?.otherPorts !== 'open'),
    firewalld: () => [...firewalldFiles(cluster, host, rules), ...denialFiles(cluster, host, rules)],
    none: () => [],
  }[driver]();
  const files = unique([...own, ...ufwFiles(cluster, host)]);
  const order = [
    "Description=The site's firewall rules",
    // Debian's nftables.service flushes every table, ours too.
    'After=nftables.service firewalld.service ufw.service',
    'ReloadPropagatedFrom=nftables.service',
    'Before=etcd.service kubelet.service',
  ];
  const list = textFile(`${FOLDER}/files`, files.map(({ path }) => `${path.slice(FOLDER.length + 1)}\n`).join(''));
  return setupPart(FIREWALL_UNIT, firewallScript, order, [list, ...files]);
}

/**
 * firewalld filters after destination NAT, and so never sees a NodePort or a host port. Beside it, a Node gets the
 * rules as far as its last `deny` entry, which keeps the exceptions that come before.
 */
function denialFiles(cluster: ClusterSpec, host: HostSpec, rules: Rule[]): DesiredFile[] {
  const entries = isNode(host) ? (cluster.firewall?.deny ?? []).filter((entry) => appliesTo(entry, host)) : [];
  const places = entries.map(({ port, from }) =>
    rules.findIndex(
      (rule) => rule.verdict === 'drop' && `${rule.ports}/${rule.protocol}` === port && same(rule.from, from),
    ),
  );
  return places.length > 0 ? nftablesFiles(cluster, host, rules.slice(0, Math.max(...places) + 1), false) : [];
}

/** Marks what the site's hosts send to etcd, the API, the daemon's services and keepalived. The script has ufw accept that mark. */
function ufwFiles(cluster: ClusterSpec, host: HostSpec): DesiredFile[] {
  const { api, etcd, etcdClients, loadBalancers } = cluster;
  if (!host.ufwPeers) return [];
  const { etcdHealth, renewal } = ownPortsOf(cluster);
  const mark = (sources: string, what: string): string =>
    `    ${familyOf(host.ip) === 6 ? 'ip6' : 'ip'} saddr ${sources} ${what} meta mark set meta mark | ${PASS_MARK}\n`;
  const anyOf = (items: (string | number)[]): string => `{ ${items.join(', ')} }`;
  const rules = compact([
    mark(
      '$etcd_clients',
      `tcp dport ${anyOf([etcd.clientPort, etcd.peerPort, ...(etcd.frontend ? [etcdHealth] : [])])}`,
    ),
    mark(
      anyOf(host.ufwPeers),
      `tcp dport ${anyOf(compact([api.port, host.service && JOIN_SERVICE_PORT, isCore(host) && renewal]))}`,
    ),
    isLoadBalancer(host) && mark(anyOf(loadBalancers), `meta l4proto ${VRRP}`),
  ]);
  const text = `${NOTICE}include "${NFT_CLIENTS}"
table inet garboard-firewall {
  chain past_ufw {
    type filter hook input priority -10
${rules.join('')}  }
}
`;
  return [textFile(`${FOLDER}/ufw.nft`, text), etcdClientFiles(etcdClients).nftables];
}

const namesEtcdClients = (rules: Rule[]): boolean => rules.some(({ from }) => from === 'etcd-clients');

/** Who may reach etcd. It is a file apart, so that a host that has left the site file can still be given it. */
export function etcdClientFiles(ips: string[]): Record<'nftables' | 'firewalld', DesiredFile> {
  const family = familyOf(ips[0] ?? '') === 4 ? 'inet' : 'inet6';
  const entries = [`<option name="family" value="${family}"/>`, ...ips.map((ip) => `<entry>${ip}</entry>`)];
  return {
    nftables: textFile(NFT_CLIENTS, `${NOTICE}define etcd_clients = { ${ips.join(', ')} }\n`),
    firewalld: xmlFile('garboard-etcd', 'ipset', ' type="hash:ip"', entries),
  };
}

/** A rule with sources of both families becomes two. */
function byFamily({ from }: Rule, host: HostSpec): { family?: Family; from: Rule['from'] }[] {
  if (from === 'etcd-clients') return [{ family: familyOf(host.ip), from }];
  if (from.length === 0) return [{ from }];
  return FAMILIES.map((family) => ({ family, from: ofFamily(from, family) })).filter((part) => part.from.length > 0);
}

function nftablesFiles(cluster: ClusterSpec, host: HostSpec, rules: Rule[], dropsOthers: boolean): DesiredFile[] {
  const guardsEtcd = namesEtcdClients(rules);
  const lines = rules.flatMap((rule) => {
    const { protocol, ports, verdict, why, to } = rule;
    if (to) return `    ip${familyOf(to) === 6 ? 6 : ''} daddr ${to} ${verdict} # ${why}.\n`;
    const what = ports ? `${protocol} dport ${ports} ` : protocol ? `meta l4proto ${VRRP} ` : '';
    return byFamily(rule, host).map(({ family, from }) => {
      const sources = from === 'etcd-clients' ? '$etcd_clients' : `{ ${from.join(', ')} }`;
      return `    ${family ? `ip${family === 6 ? 6 : ''} saddr ${sources} ` : ''}${what}${verdict} # ${why}.\n`;
    });
  });
  const table = textFile(
    `${FOLDER}/rules.nft`,
    `${NOTICE}${guardsEtcd ? `include "${NFT_CLIENTS}"\n` : ''}table inet garboard-firewall
flush table inet garboard-firewall
table inet garboard-firewall {
  chain incoming {
    # Before destination NAT, which takes NodePorts and host ports past the input hook.
    type filter hook prerouting priority -110
    iif lo accept
    ct state established,related accept
    fib daddr type unicast accept # It only passes through.
    meta l4proto { icmp, ipv6-icmp } accept
    udp dport { 68, 546 } accept # DHCP.
${lines.join('')}${dropsOthers ? '    drop\n' : ''}  }
}
`,
  );
  return [table, ...(guardsEtcd ? [etcdClientFiles(cluster.etcdClients).nftables] : [])];
}

function firewalldFiles({ network, etcdClients }: ClusterSpec, host: HostSpec, rules: Rule[]): DesiredFile[] {
  // firewalld sorts rules by priority alone. Those below 0 come before the zones.
  const richRules = rules.flatMap((rule, index) => {
    const { protocol, ports, verdict } = rule;
    const what = ports ? `<port port="${ports}" protocol="${protocol}"/>` : `<protocol value="${VRRP}"/>`;
    if (!protocol) return [];
    return byFamily(rule, host).flatMap(({ family, from }) => {
      const sources = from === 'etcd-clients' ? ['ipset="garboard-etcd"'] : from.map((each) => `address="${each}"`);
      const head = `<rule${family ? ` family="ipv${family}"` : ''} priority="${index - 30000}">`;
      const tail = `${what}<${verdict}/></rule>`;
      return family ? sources.map((source) => `${head}<source ${source}/>${tail}`) : head + tail;
    });
  });
  const policy = (name: string, target: string, to: string, body: string[]): DesiredFile =>
    xmlFile(name, 'policy', ` priority="-100" target="${target}"`, [
      '<ingress-zone name="ANY"/>',
      `<egress-zone name="${to}"/>`,
      ...body,
    ]);
  const sources = rangesOf(network.pods).map((range) => `<source address="${range}"/>`);
  const forPods = [
    xmlFile('garboard-pods', 'zone', ' target="ACCEPT"', sources),
    policy('garboard-to-pods', 'ACCEPT', 'garboard-pods', []),
  ];
  return [
    policy('garboard-host', 'CONTINUE', 'HOST', richRules),
    ...(isNode(host) ? forPods : []),
    ...(namesEtcdClients(rules) ? [etcdClientFiles(etcdClients).firewalld] : []),
  ];
}

function xmlFile(name: string, tag: string, attributes: string, lines: string[]): DesiredFile {
  const body = lines.map((line) => `  ${line}\n`).join('');
  const head = `<?xml version="1.0" encoding="utf-8"?>\n<!-- ${NOTICE.slice(2, -1)} -->\n`;
  return textFile(`${FOLDER}/${name}.xml`, `${head}<${tag}${attributes}>\n${body}</${tag}>\n`);
}
