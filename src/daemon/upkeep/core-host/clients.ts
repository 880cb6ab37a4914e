import { readFile } from 'node:fs/promises';
import { type ClusterKeys, clusterKeysSchema, verifyingBundle } from '../../../cluster/keys.ts';
import { KEYS } from '../../../cluster/paths.ts';
import { servedRef } from '../../../cluster/served.ts';
import { CERTIFICATES, type NamedHost } from '../../../cluster/upkeep/certificates.ts';
import type { CoreSettings } from '../../../cluster/upkeep/settings.ts';
import { API_USER } from '../../../cluster/users.ts';
import { etcdClient } from '../../../etcd/client.ts';
import { servedEntryOf } from '../../../kube/served.ts';
import { pki } from '../../../pki/pki.ts';
import { openTunnel, type Tunnel, type TunnelOptions } from '../../../ssh/tunnel.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { trustedBundle } from '../renewal/trust.ts';
import type { MemberClient } from './surroundings.ts';

const REQUEST_SECONDS = 4;
const LONG_SECONDS = 1800;

export const readKeys = async (): Promise<ClusterKeys> =>
  clusterKeysSchema.parse(JSON.parse(await readFile(KEYS, 'utf8')));

/** With a connection of its own, so that it shows and checks the certificates as they are now. */
async function withTunnel<Result>(
  options: Pick<TunnelOptions, 'label' | 'credentials'> & { host: string; port: number },
  work: (tunnel: Tunnel) => Promise<Result>,
): Promise<Result> {
  const { host, port, ...rest } = options;
  const signal = new AbortController().signal;
  const tunnel = openTunnel({ ...rest, route: async () => ({ host, port }), requestSeconds: REQUEST_SECONDS, signal });
  try {
    return await work(tunnel);
  } finally {
    tunnel.close();
  }
}

export function memberClient(ip: string, { port, dataDir }: CoreSettings['etcd']): MemberClient {
  const { path, keyPath } = CERTIFICATES[dataDir ? 'etcd/healthcheck-client' : 'apiserver-etcd-client'];
  const credentials: TunnelOptions['credentials'] = async () => ({
    ca: trustedBundle('etcd'),
    cert: await readFile(path, 'utf8'),
    key: await readFile(keyPath, 'utf8'),
    // The CA may be an intermediate one, whose root the hosts do not have.
    allowPartialTrustChain: true,
  });
  const through = <Result>(work: (tunnel: Tunnel) => Promise<Result>): Promise<Result> =>
    withTunnel({ label: `etcd at ${ip}`, host: ip, port, credentials }, work);
  const clientOf = (tunnel: Tunnel): ReturnType<typeof etcdClient> => etcdClient(tunnel, 0, REQUEST_SECONDS);
  const slowly = (path: string, body: object): Promise<void> =>
    through(async (tunnel) => {
      const { status, text } = await tunnel.send('POST', `/v3/${path}`, body, undefined, LONG_SECONDS);
      if (status !== 200 && !text.includes('has been compacted')) throw new Error(`${tunnel.label}: ${text.trim()}`);
    });
  return {
    state: () => through((tunnel) => clientOf(tunnel).state()),
    clearAlarm: (alarm) => through((tunnel) => clientOf(tunnel).clearAlarm(alarm)),
    moveLeader: (id) => through((tunnel) => clientOf(tunnel).moveLeader(id)),
    compact: (revision) => slowly('kv/compaction', { revision, physical: true }),
    defragment: () => slowly('maintenance/defragment', {}),
  };
}

/** From this host's own API server. */
export async function findServed(name: string, host: string, port: number): Promise<NamedHost | undefined> {
  const keys = await readKeys();
  const ca = verifyingBundle(keys, 'cluster');
  const { cert, key } = await pki.issue(keys, API_USER, MINUTE_MS);
  const { metadata } = servedRef(name);
  const { status, text } = await withTunnel(
    { label: 'the API server', host, port, credentials: async () => ({ ca, cert, key }) },
    (tunnel) => tunnel.send('GET', `/api/v1/namespaces/${metadata.namespace}/configmaps/${metadata.name}`),
  );
  if (status !== 200 && status !== 404) throw new Error(`its API server answered ${status}`);
  const [[, entry] = []] = status === 200 ? servedEntryOf(JSON.parse(text)) : [];
  return entry?.host && { name, ip: entry.host.ip, externalIp: entry.host.externalIp, roles: ['worker'] };
}
