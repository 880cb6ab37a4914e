import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openApiProxy } from '../addons/api-proxy.ts';
import { openHelm } from '../addons/helm.ts';
import { lockFileOf } from '../artifacts/lock-file.ts';
import type { FetchEvent } from '../artifacts/progress.ts';
import { openArtifactStore } from '../artifacts/store/open.ts';
import { withOwnFiles } from '../artifacts/store/own-files.ts';
import type { Host, HostTarget } from '../host/host.ts';
import { relayShell } from '../host/relay-shell.ts';
import { newShared, sshHost } from '../host/ssh-host.ts';
import { pki } from '../pki/pki.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { SshConnection } from '../ssh/connection.ts';
import { LoginPool } from '../ssh/pool.ts';
import { NO_LOCAL_STATE, openLocalState } from '../state/local-state.ts';
import { isCi } from '../system/operator.ts';
import { remembered } from '../util/memo.ts';
import { keyOf, openClients, probeSecondsOf } from './clients.ts';
import type { World } from './world.ts';

export interface WorldOptions {
  signal?: AbortSignal;
  keepKeys?: boolean;
  onFetch?: (event: FetchEvent) => void;
}

/** Runs `work` with real connections, and closes them all afterwards. */
export async function withRealWorld<Result>(
  { site, file, isFromRecord }: LoadedSite,
  options: WorldOptions,
  work: (world: World) => Promise<Result>,
): Promise<Result> {
  const finished = new AbortController();
  const signal = AbortSignal.any([finished.signal, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);
  // Not the user's temporary folder: a socket's path holds about a hundred bytes.
  const sockets = await mkdtemp('/tmp/garboard-');
  const connections = new Map<string, SshConnection>();
  const hosts = new Map<string, Host>();
  const [pool, shared] = [new LoginPool(), newShared()];

  const connection = (target: HostTarget): SshConnection =>
    remembered(
      connections,
      keyOf(target),
      () =>
        new SshConnection(target.ssh, {
          socketPrefix: join(sockets, String(connections.size)),
          connectSeconds: site.timeouts.connect,
          boundedSeconds: 2 * site.timeouts.request,
          signal,
          pool,
        }),
    );
  const { close, ...clients } = openClients(site, signal, (target, port) =>
    connection(target).forward(target.ip, port),
  );
  const apiSocket = (target: HostTarget): Promise<string> => connection(target).forward(target.ip, target.apiPort);
  const store = openArtifactStore({
    ...site.artifacts,
    registries: site.registries,
    trustedCas: site.trustedCas,
    lockFile: lockFileOf(file),
    onProgress: options.onFetch ?? (() => {}),
    signal,
  });

  try {
    return await work({
      host: (target) =>
        remembered(hosts, keyOf(target), () =>
          sshHost(
            target,
            target.via ? relayShell(target, connection) : connection(target),
            site,
            probeSecondsOf(site),
            shared,
          ),
        ),
      ...clients,
      apiSocket,
      artifacts: withOwnFiles(store, { ...site.artifacts, trustedCas: site.trustedCas }),
      charts: {
        helm: openHelm(site, store, sockets, signal),
        kubeconfig: (target, keys) =>
          openApiProxy({
            socketPath: () => apiSocket(target),
            api: clients.kube(target, keys).any,
            keys,
            path: join(sockets, `${randomUUID()}.conf`),
            signal,
          }),
      },
      localState: isFromRecord ? NO_LOCAL_STATE : openLocalState(file, options.keepKeys ?? !isCi()),
      pki,
      now: Date.now,
      sleep: (ms) => sleep(ms, undefined, { signal }),
      signal,
    });
  } finally {
    finished.abort();
    close();
    await Promise.all([...connections.values()].map((ssh) => ssh.close()));
    await rm(sockets, { recursive: true, force: true });
  }
}
