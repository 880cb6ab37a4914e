import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { httpsUrl } from '../cluster/addresses.ts';
import { fingerprintsOf } from '../cluster/keys.ts';
import { JOINING_USER, RETURNING_USER } from '../cluster/users.ts';
import { JOIN_SERVICE_PORT, JOIN_SERVICE_UNIT, renderCloudConfig } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { pki } from '../pki/pki.ts';
import { DAY } from '../schema/fields/duration.ts';
import { hasJoined, requireJoinable, requireScriptWorker } from '../serve/admit.ts';
import type { Trust } from '../serve/callers.ts';
import { type OpenCluster, openCluster } from '../serve/cluster.ts';
import { issueHostToken } from '../serve/host-token.ts';
import { issueScript, requireService, SCRIPT_SECONDS } from '../serve/join-scripts.ts';
import { invalid, readHostName } from '../serve/parameters.ts';
import { Rejection } from '../serve/rejection.ts';
import type { Log } from '../serve/routes.ts';
import { startServer } from '../serve/server.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { requireSecrets } from '../site/load/require-secrets.ts';
import { operatorName } from '../system/operator.ts';
import { unique } from '../util/lists.ts';
import { isoTime } from '../util/time.ts';
import type { ReadOptions } from './options.ts';

export interface JoinScriptOptions extends ReadOptions {
  host: string;
  /** With a `token`, the host fetches its own script from `serve`. The site file need not list it. */
  form?: 'script' | 'cloud-init' | 'token';
  /** Seconds: an hour by default, and a day at most. */
  ttl?: number;
}

export interface JoinScript {
  host: string;
  text: string;
  /** An ISO time. */
  expires: string;
}

export interface ServeOptions {
  /** By default, port 9000 of 127.0.0.1. */
  address?: string;
  port?: number;
  /** In PEM. Without it, the cluster's CA issues one for `names`, the address and this machine's name. */
  tls?: { cert: string; key: string };
  names?: string[];
  log: Log;
  /** Stops the service. */
  signal: AbortSignal;
}

const withCluster = <Result>(
  loaded: LoadedSite,
  { signal }: ReadOptions,
  work: (cluster: OpenCluster) => Promise<Result>,
): Promise<Result> => withRealWorld(loaded, { signal }, async (world) => work(await openCluster(world, loaded.site)));

/** What a worker needs to join by itself, or to come back once its agent is locked out. It changes nothing but the history. */
export async function joinScript(loaded: LoadedSite, options: JoinScriptOptions): Promise<JoinScript> {
  const { form = 'script', ttl = SCRIPT_SECONDS } = options;
  const name = readHostName(options.host);
  if (!(ttl >= 1 && ttl <= DAY)) throw invalid('--ttl is out of range', 'Give a time from 1s to 24h.');
  return withCluster(loaded, options, async (cluster) => {
    // The other forms are for a blank machine.
    const isReturning = form === 'script' && hasJoined(cluster, name);
    if (isReturning) requireScriptWorker(cluster, name);
    else requireJoinable(cluster, name);
    const host = cluster.site.hosts.find((each) => each.name === name);
    if (!host && form !== 'token')
      throw new Rejection(
        'not-found',
        `the site has no host ${name}`,
        'Add it to the site file with join: script, and run garboard apply.',
      );
    const isApplied = cluster.record.hosts.some((each) => each.name === name && each.ip === host?.ip);
    if (!isApplied && loaded.site.hosts.some((each) => each.name === name))
      throw new Rejection(
        'conflict',
        `${name} at ${host?.ip} is not in the cluster's record yet`,
        'Run garboard apply first.',
      );
    requireService(cluster);
    const issuer = { operator: operatorName(), command: 'join-script' };
    if (!host || form === 'token') {
      const expires = Date.now() + ttl * 1000;
      await cluster.recordCredential(issuer, {
        kind: 'join-token',
        subject: name,
        groups: [],
        expires: isoTime(expires),
      });
      return { host: name, text: `${issueHostToken(cluster.keys, name, expires)}\n`, expires: isoTime(expires) };
    }
    const { script, expires } = await issueScript(
      cluster,
      host,
      ttl,
      issuer,
      isReturning ? RETURNING_USER : JOINING_USER,
    );
    return { host: name, text: form === 'script' ? script : renderCloudConfig(script), expires: isoTime(expires) };
  });
}

/** Answers Promenade's API on this machine, reaching the cluster over SSH. It returns once the signal has stopped it. */
export async function serve(loaded: LoadedSite, options: ServeOptions): Promise<void> {
  const { address = '127.0.0.1', port = JOIN_SERVICE_PORT, names = [], log, signal } = options;
  requireSecrets(loaded, { serve: loaded.site.serve });
  const trust: Trust = { site: loaded.site, keys: await withCluster(loaded, { signal }, async ({ keys }) => keys) };
  const own = unique([...names, address, hostname(), 'localhost', '127.0.0.1']);
  const spec = { authority: 'cluster', commonName: JOIN_SERVICE_UNIT, names: own } as const;
  const lifetime = loaded.site.pki.certificateLifetime * 1000;
  const { cert, key } = options.tls ?? (await pki.issue(trust.keys, { ...spec, usages: ['server'] }, lifetime));
  const server = await startServer({
    address,
    port,
    cert,
    key,
    log,
    trust: async () => trust,
    withCluster: (work) =>
      withCluster(loaded, { signal }, (cluster) => {
        // Else a certificate from before a rotation would go on getting scripts.
        if (fingerprintsOf(cluster.keys).cluster !== fingerprintsOf(trust.keys).cluster)
          throw new GarboardError('keys-changed', "the cluster's CA has changed since this service started", {
            fix: 'Restart garboard serve.',
          });
        return work(cluster);
      }),
  });
  log('listening', { url: httpsUrl(address, (server.address() as AddressInfo).port) });
  if (!signal.aborted) await once(signal, 'abort');
  server.close().closeAllConnections();
}
