import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { hostPort } from '../util/ip.ts';
import { quoted } from '../util/words.ts';
import { addonName } from './addon-schema.ts';
import {
  addressOrRange,
  anyIpAddress,
  clusterRanges,
  dnsName,
  groupName,
  ipAddress,
  ipOrDnsName,
  port,
  readAuthority,
  readPort,
} from './fields/address-fields.ts';
import { choice, field } from './fields/field.ts';
import { proxyUrl } from './fields/secret-fields.ts';
import { line, mapOf, setOf, toggle, wholeNumber, word } from './fields/setting-fields.ts';
import { chartSettings } from './preset-schema.ts';
import { ROLES } from './roles.ts';

const FOR_DNS = 'cluster DNS takes the tenth address';

const networkKeys = z.strictObject({
  pods: clusterRanges({
    4: {
      widest: [8, 'the controller manager refuses a pod range wider than /8'],
      narrowest: [28, 'a Node needs at least a /28'],
    },
    6: { widest: [32, 'no cluster can use so many addresses'], narrowest: [120, 'a Node needs at least a /120'] },
  })
    .prefault('10.244.0.0/16')
    .describe("The pod CIDR. For dual stack, two ranges separated by a comma, with the hosts' own IP family first."),
  services: clusterRanges({
    4: { widest: [12, 'the API server needs a Service range no wider than /12'], narrowest: [28, FOR_DNS] },
    6: { widest: [108, 'the API server needs a Service range no wider than /108'], narrowest: [124, FOR_DNS] },
  })
    .prefault('10.96.0.0/12')
    .describe('The Service CIDR, in the same IP families as `pods`: /12 to /28, and /108 to /124.'),
  nodePrefix: wholeNumber(16, 28)
    .prefault(24)
    .describe("The prefix length of each Node's subnet of the IPv4 pod range."),
  nodePrefix6: wholeNumber(48, 120).prefault(64).describe('The same for IPv6.'),
  nodeRanges: toggle
    .optional()
    .describe(
      'With `false` and the driver `none`, Nodes get no subnet of `pods`, as where the pod network has its own IPAM.',
    ),
  driver: choice('driver', ['builtin', 'flannel', 'calico', 'cilium', 'none'])
    .prefault('builtin')
    .describe('[The pod network](presets.md#pod-networks).'),
  policy: toggle
    .prefault(true)
    .describe('Whether [NetworkPolicy](network-policy.md) is enforced, with `builtin` and `flannel`.'),
  chart: chartSettings.optional().describe('For the chart of `flannel`, `calico` or `cilium`.'),
  addon: addonName
    .optional()
    .describe(
      'With the driver `none`: the add-on that is your pod network. Otherwise, with `proxyMode: none`: the one that provides Services.',
    ),
  backend: choice('backend', ['vxlan', 'host-gw'])
    .prefault('vxlan')
    .describe('`vxlan` works across routers; `host-gw` needs all Nodes on one link.'),
  mtu: wholeNumber(576, 65000)
    .optional()
    .describe("The MTU of new pods. By default the host's MTU minus the tunnel's overhead."),
  proxyMode: choice('proxy mode', ['nftables', 'iptables', 'none'])
    .optional()
    .describe(
      'The mode of kube-proxy. With `none` [it does not run](network.md#without-kube-proxy). By default `nftables`, or `none` with `cilium`.',
    ),
});

export const network = networkKeys.transform((keys) => ({
  ...keys,
  proxyMode: keys.proxyMode ?? (keys.driver === 'cilium' ? 'none' : 'nftables'),
}));

export const api = z.strictObject({
  port: port()
    .prefault(6443)
    .describe('The port of the API servers. Not one that [another component takes](hosts.md#ports).'),
  address: ipOrDnsName({ wildcard: false })
    .optional()
    .describe(
      'The virtual IP of the `lb` hosts, or the address of an external load balancer. It goes into certificates and the kubeconfig.',
    ),
  addressPort: port().optional().describe('The port of an external load balancer at `address`, if it is not `port`.'),
  allAddresses: toggle
    .optional()
    .describe(
      "With `true`, an API server listens on every address of its host, as kube-vip needs. By default, only on the host's `ip`.",
    ),
  extraNames: setOf(ipOrDnsName({ wildcard: true })).describe("More names for the API servers' certificates."),
  routerId: wholeNumber(1, 255)
    .optional()
    .describe("The `lb` hosts' VRRP ID, which must be unique on their link. By default it follows from `address`."),
});

const resolver = field({ title: 'IP address, with an optional port' }, (text) => {
  const [, host = text, number] = /^\[(.*)\]:(\d+)$/.exec(text) ?? /^([^:]*):([^:]*)$/.exec(text) ?? [];
  const { data: ip } = anyIpAddress.safeParse(host);
  if (ip === undefined || /^127\.|^::1?$|^0\./.test(ip))
    return new Diagnostic(
      `${quoted(text)} is not the IP address of a DNS server that a pod can reach`,
      'Write it as in 192.0.2.53.',
    );
  const chosen = number === undefined ? undefined : readPort(number);
  return typeof chosen === 'number' ? hostPort(ip, chosen) : (chosen ?? ip);
});

export const dns = z.strictObject({
  managed: toggle
    .optional()
    .describe('With `false`, you run the DNS server at `address` yourself, and garboard only checks that it answers.'),
  address: ipAddress.optional().describe('The address of its Service. By default the tenth of `network.services`.'),
  domain: dnsName.prefault('cluster.local').describe('What the names of Services end in.'),
  upstreams: setOf(resolver).describe("Where other names are looked up. By default, the Node's own resolvers."),
  stubDomains: mapOf('map of domains', dnsName, setOf(resolver).unwrap())
    .optional()
    .describe('Domains that have DNS servers of their own, each with the list of those.'),
  group: groupName.optional().describe('CoreDNS runs only on the Nodes of this group.'),
  replicas: wholeNumber(1, 100).prefault(2).describe('At most one runs on each Node.'),
});

const portRange = field({ title: '`N/tcp` or `N-M/udp`', type: ['string', 'integer'] }, (text) => {
  const [, first = '', last = first, protocol = 'tcp'] =
    /^(\d+)(?: ?- ?(\d+))?(?:\/(tcp|udp|sctp))?$/i.exec(text) ?? [];
  const [from, to] = [readPort(first), readPort(last)];
  if (typeof from !== 'number' || typeof to !== 'number' || from > to)
    return new Diagnostic(
      `${quoted(text)} is not a port or a range of ports`,
      'Write it as in 443/tcp or 9000-9100/udp.',
    );
  return `${from === to ? from : `${from}-${to}`}/${protocol.toLowerCase()}`;
});

const firewallEntry = z.strictObject({
  port: portRange.describe('The protocol is `tcp`, `udp` or `sctp`, and `tcp` if left out.'),
  service: line.optional().describe('What it is for. Only people read this.'),
  from: setOf(addressOrRange).describe('The sources. By default, all.'),
  roles: setOf(choice('role', ROLES)).describe('Only on hosts with one of these roles.'),
  groups: setOf(groupName).describe('Only on hosts in one of these groups.'),
  when: toggle.prefault(true).describe('`false` skips the entry.'),
});

export const firewall = z.strictObject({
  driver: choice('driver', ['auto', 'nftables', 'firewalld', 'none'])
    .prefault('auto')
    .describe('`auto` is firewalld on a host that runs it, and else nftables. With `none` garboard sets no rule.'),
  otherPorts: choice('policy', ['closed', 'open'])
    .prefault('closed')
    .describe("With nftables, for ports that no rule names. With firewalld, the host's zones decide."),
  clusterSources: setOf(addressOrRange).describe(
    'Ranges that contain every host. Only they can reach the kubelet, the tunnel and VRRP. By default, all do.',
  ),
  allow: z.array(firewallEntry).prefault([]).describe('Ports to open.'),
  deny: z
    .array(firewallEntry)
    .prefault([])
    .describe('Ports to close, with the same keys. These take precedence over `allow`.'),
});

export const proxy = z.strictObject({
  http: proxyUrl('HTTP_PROXY').optional().describe('For plain HTTP. The URL may hold a login.'),
  https: proxyUrl('HTTPS_PROXY').optional().describe('For HTTPS.'),
  noProxy: setOf(
    word('a name, domain, address or range', /^[\w.:/*[\]-]+$/, 'List one in each item, as in .example.com.'),
  ).describe("Reached directly, besides the cluster's own names and addresses."),
});

export const names = z.strictObject({
  domain: dnsName.optional().describe('The domain of every host that has none of its own.'),
  entries: z
    .array(
      z.strictObject({
        ip: anyIpAddress.describe('The address.'),
        names: z.array(dnsName).min(1).describe('Its names.'),
      }),
    )
    .prefault([])
    .describe('More lines for /etc/hosts.'),
});

export const registryHost = field({}, (text) => {
  const host = readAuthority(text.toLowerCase());
  return host ?? new Diagnostic(`${quoted(text)} is not a registry`, 'Write its host alone, as in example.com:5000.');
});

export const imagePrefix = field({ title: 'registry and path' }, (text) => {
  const [first = '', ...path] = text.replace(/\/+$/, '').split('/');
  const host = readAuthority(first.toLowerCase());
  return host !== undefined && path.every((part) => /^[a-z0-9]+(?:[._-]+[a-z0-9]+)*$/.test(part))
    ? [host, ...path].join('/')
    : new Diagnostic('this is not the start of an image name', 'Write it with no scheme, as in example.com:5000/k8s.');
});
