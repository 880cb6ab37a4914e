/** What the keys under `dns` can say of a Corefile. */
export interface DnsSettings {
  upstreams: string[];
  stubDomains: Record<string, string[]>;
}

const STUB_PLUGINS = /^(errors|forward .*|cache 30|loop|reload)$/;
const MAIN_PLUGINS = /^(health|ready|kubernetes \S+ in-addr\.arpa ip6\.arpa|prometheus :9153|loadbalance)$/;
/** Those of kubeadm's own Corefile. */
const OPTIONS =
  /^(lameduck 5s|pods insecure|fallthrough in-addr\.arpa ip6\.arpa|ttl 30|max_concurrent 1000|disable (success|denial) \S+)$/;

const isUsual = (words: string, zone: string, depth: number): boolean =>
  depth > 1 ? OPTIONS.test(words) : STUB_PLUGINS.test(words) || (zone === '.' && MAIN_PLUGINS.test(words));

/** Returns the first line that garboard's CoreDNS would lose, if there is one. */
export function readCorefile(text: string): DnsSettings | string {
  const settings: DnsSettings = { upstreams: [], stubDomains: {} };
  const lines = text.split('\n').map((line) => line.replace(/#.*/, '').trim());
  let [depth, zone] = [0, ''];
  for (const line of lines.filter(Boolean)) {
    const [first = '', ...rest] = line.replace(/\s*\{$/, '').split(/\s+/);
    if (line === '}') depth--;
    else if (depth === 0) {
      zone = first.replace(/:53$/, '');
      if (rest.length > 0 || !/^[\w.-]+$/.test(zone) || !line.endsWith('{')) return line;
    } else if (!isUsual([first, ...rest].join(' '), zone, depth)) return line;
    else if (first === 'forward') {
      const [from, ...servers] = rest;
      if (from !== '.' || servers.some((server) => server.includes('://'))) return line;
      if (zone !== '.') settings.stubDomains[zone.replace(/\.$/, '')] = servers;
      else if (servers.join() !== '/etc/resolv.conf') settings.upstreams = servers;
    }
    if (line.endsWith('{')) depth++;
  }
  return settings;
}
