/** What the keys under `dns` can say of a Corefile. */
export interface DnsSettings {
  upstreams: string[];
  stubDomains: Record<string, string[]>;
}

const MAIN_PLUGINS = /^(errors|health|ready|kubernetes|prometheus|forward|cache|loop|reload|loadbalance)$/;
const STUB_PLUGINS = /^(errors|forward|cache|loop|reload)$/;
/** Those of kubeadm's and Kubespray's own Corefiles. */
const OPTIONS = /^(lameduck |pods insecure$|fallthrough |ttl |max_concurrent |prefer_udp$|disable (success|denial) )/;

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
    } else if (depth > 1 ? !OPTIONS.test(line) : !(zone === '.' ? MAIN_PLUGINS : STUB_PLUGINS).test(first)) return line;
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
