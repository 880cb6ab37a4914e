import type { Authority } from '../cluster/keys.ts';
import { AUTHORITY_LIFETIME_MS } from './origin.ts';
import { createAuthority, issue } from './pki.ts';

export const LOOPBACK = '127.0.0.1';

/** Both ends of a proxy on this machine. No cluster trusts them, so they are worthless once the proxy has ended. */
export async function createLoopbackIdentity(): Promise<{ ca: string; server: Authority; client: Authority }> {
  const ca = await createAuthority('garboard-proxy');
  const keys = { authorities: { cluster: ca, etcd: ca, frontProxy: ca } };
  const issueFor = (usage: 'server' | 'client'): Promise<Authority> =>
    issue(keys, { authority: 'cluster', commonName: usage, usages: [usage], names: [LOOPBACK] }, AUTHORITY_LIFETIME_MS);
  const [server, client] = await Promise.all([issueFor('server'), issueFor('client')]);
  return { ca: ca.cert, server, client };
}
