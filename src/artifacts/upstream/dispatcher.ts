import { readFile } from 'node:fs/promises';
import { rootCertificates } from 'node:tls';
import ipaddr from 'ipaddr.js';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { GarboardError } from '../../errors/error.ts';

export interface Trust {
  /** In PEM, besides the CAs that Node trusts. */
  cas: string[];
  /** The one origin whose certificate is not checked. */
  unchecked?: string;
}

/** Chooses the proxy and the TLS settings for each origin anew, since a redirect may lead anywhere. */
export async function openDispatcher({ cas, unchecked }: Trust): Promise<Dispatcher> {
  // Naming any CA replaces Node's own list.
  const ca = cas.length > 0 ? [...rootCertificates, ...(await extraCas()), ...cas] : undefined;
  return new Agent({
    factory(origin): Dispatcher {
      const url = new URL(origin);
      const variable = proxyVariableFor(url);
      const proxy = variable && !isInExemptRange(url) ? proxyIn(variable) : '';
      return new EnvHttpProxyAgent({
        httpProxy: proxy,
        httpsProxy: proxy,
        noProxy: noProxy(),
        // Many proxies allow CONNECT to port 443 only.
        proxyTunnel: false,
        proxyTls: { ca },
        connect: { ca, ...(url.origin === unchecked && { rejectUnauthorized: false }) },
      });
    },
  });
}

/** The name of the variable that sets a proxy for this URL's scheme. */
export function proxyVariableFor({ protocol }: URL): string | undefined {
  const name = `${protocol.slice(0, -1)}_proxy`;
  return [name, name.toUpperCase()].find((each) => process.env[each]?.trim());
}

const noProxy = (): string => process.env.no_proxy || process.env.NO_PROXY || '';

/** undici knows the names and addresses in NO_PROXY, but not ranges such as 10.0.0.0/8. */
function isInExemptRange({ hostname }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  if (!ipaddr.isValid(host)) return false;
  const entries = noProxy().split(/[,\s]/);
  const exempt = entries.filter((entry) => ipaddr.isValidCIDR(entry)).map((entry) => ipaddr.parseCIDR(entry));
  return ipaddr.subnetMatch(ipaddr.parse(host), { exempt }) === 'exempt';
}

function proxyIn(variable: string): string {
  const text = process.env[variable]?.trim() ?? '';
  const url = text.includes('://') ? text : `http://${text}`;
  // A slash or # in a password would make the rest of it pass for a host, which errors then name.
  if (/^https?:\/\/(?:(?:[^/?#%\\]|%[\da-f]{2})*@)?[^/?#@\\]+\/?$/i.test(url) && URL.canParse(url)) return url;
  // The value is left out, since it may hold a password.
  throw new GarboardError('invalid-proxy', `${variable} is not the URL of an http or https proxy`, {
    fix: 'Write it as in http://proxy.example.com:3128. Percent-encode special characters in the user name and password, such as %40 for @.',
  });
}

async function extraCas(): Promise<string[]> {
  const path = process.env.NODE_EXTRA_CA_CERTS;
  // Node has warned at its start of a file that it cannot read.
  return path ? [await readFile(path, 'utf8').catch(() => '')].filter(Boolean) : [];
}
