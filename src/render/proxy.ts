import { ipsOf } from '../cluster/addresses.ts';
import { CONFIG } from '../cluster/paths.ts';
import type { Settings } from '../cluster/settings.ts';
import type { SiteHost } from '../schema/site.ts';
import { rangesOf } from '../util/ip.ts';
import { unique } from '../util/lists.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from './desired.ts';
import { NOTICE, secretFile, textFile } from './files.ts';

export const PROXY_FILE = `${CONFIG}/proxy.env`;

/** Where clouds serve a machine's metadata. */
const METADATA = '169.254.169.254';

/** `peers` are the addresses of the cluster's other hosts that this one may call. */
export function proxyVariables(
  { proxy, network, dns, api, names }: Settings,
  host: Pick<SiteHost, 'name' | 'ip' | 'secondaryIp' | 'domain'>,
  peers: string[],
): Record<string, string> {
  if (!proxy) return {};
  const { domain = names.domain } = host;
  const direct = [
    ...proxy.noProxy,
    'localhost',
    '127.0.0.1',
    '::1',
    METADATA,
    '.svc',
    `.${dns.domain}`,
    ...[network.pods, network.services].flatMap(rangesOf),
    ...[api.address ?? [], api.extraNames.map((name) => name.replace(/^\*/, ''))].flat(),
    host.name,
    ...(domain ? [`${host.name}.${domain}`] : []),
    ...ipsOf(host),
    ...peers,
  ];
  const variables = {
    ...(proxy.http && { HTTP_PROXY: textOf(proxy.http) }),
    ...(proxy.https && { HTTPS_PROXY: textOf(proxy.https) }),
    NO_PROXY: unique(direct).join(','),
  };
  // Go reads the capitals first, and curl reads http_proxy only in lower case.
  return Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) => [name, name.toLowerCase()].map((each) => [each, value])),
  );
}

export function proxyFile(cluster: ClusterSpec, host: HostSpec): DesiredFile[] {
  const peers = [...cluster.apiServers.map(({ ip }) => ip), ...cluster.loadBalancers];
  const lines = Object.entries(proxyVariables(cluster, host, peers)).map(([name, value]) => `${name}=${value}\n`);
  const text = NOTICE + lines.join('');
  return lines.length > 0 ? [(text.includes('@') ? secretFile : textFile)(PROXY_FILE, text)] : [];
}
