import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { withRealWorld } from '../../observe/real-world.ts';
import { observeCluster } from '../../observe/running-cluster.ts';
import type { LoadedSite } from '../../site/load/load.ts';
import type { ReadOptions } from '../options.ts';
import { ApiServers } from './api-servers.ts';
import { fetchKubectl } from './kubectl-program.ts';
import { openLoopbackProxy } from './loopback-proxy.ts';

export interface ProxyOptions extends ReadOptions {
  /** Is told when the proxy moves to another host, or reaches none. */
  onNote?: (note: string) => void;
}

export interface ApiProxy {
  /** The path of its kubeconfig, in a private folder. */
  kubeconfig: string;
  /** The path of a kubectl of the cluster's version. */
  kubectl: () => Promise<string>;
}

/** Serves the cluster's API on loopback, through SSH, for as long as `use` runs. */
export function withProxy<Result>(
  loaded: LoadedSite,
  { signal: interruption, onNote = () => {} }: ProxyOptions,
  use: (proxy: ApiProxy) => Promise<Result>,
): Promise<Result> {
  return withRealWorld(loaded, { signal: interruption }, async (world) => {
    const { signal } = world;
    const { observer } = await observeCluster(world, loaded.site);
    const servers = new ApiServers(world, observer, (host) => onNote(`Moved to the API server on ${host}`));
    const text = await openLoopbackProxy({
      name: loaded.site.name,
      connect: () => servers.connect(),
      onFailure: onNote,
      signal,
    });
    const folder = await mkdtemp(join(tmpdir(), 'garboard-proxy-'));
    try {
      const kubeconfig = join(folder, 'kubeconfig');
      await writeFile(kubeconfig, text, { mode: 0o600 });
      return await use({ kubeconfig, kubectl: () => fetchKubectl(loaded, observer, { tell: onNote, signal }) });
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
}
