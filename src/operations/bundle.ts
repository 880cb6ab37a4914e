import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { DEFAULT_SYSTEM } from '../artifacts/bundle/apt-systems.ts';
import type { Manifest } from '../artifacts/bundle/manifest.ts';
import { contentOf, openBundle } from '../artifacts/bundle/read.ts';
import { asCacheFailure, cacheRoot } from '../artifacts/cache.ts';
import type { FetchEvent } from '../artifacts/progress.ts';
import { withScratchFolder } from '../artifacts/scratch.ts';
import { gatherArtifacts, sourceFor } from '../bundle/gather.ts';
import { packRepository, planRepositories } from '../bundle/os-packages.ts';
import { runtimeFiles } from '../bundle/runtime.ts';
import { requireFreeOutput, type Written, writeBundle } from '../bundle/write.ts';
import { bundledPackagesOf } from '../desired/needs.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { sha256OfFile } from '../system/digest.ts';
import { RUNTIME } from '../system/runtime.ts';
import { unique } from '../util/lists.ts';
import type { Architecture, SourceName, Versions } from '../versions/software.ts';
import type { ReadOptions } from './options.ts';

export interface BundleOptions extends ReadOptions {
  /** A file that does not exist yet. */
  output: string;
  /** Of the hosts. By default amd64. */
  architectures?: Architecture[];
  /** Systems whose OS packages are fetched. By default debian-13, unless `packages` has any. */
  systems?: string[];
  /** Repository folders of your own, by `SYSTEM` or `SYSTEM/ARCH`. */
  packages?: Record<string, string>;
  /** By default the site's, or if that is a bundle, the lock file's. */
  source?: SourceName;
  /** What the cluster runs now. The bundle then also holds that, and every intermediate version. */
  upgradeFrom?: Partial<Versions>;
  onFetch?: (event: FetchEvent) => void;
}

export interface BundleSummary extends Omit<Manifest, 'files'> {
  /** How many it holds. */
  files: number;
  /** Of the whole file. */
  size: number;
  sha256: string;
}

/** Writes one file from which a site with no network can be installed. It contacts no host. */
export async function bundle(loaded: LoadedSite, options: BundleOptions): Promise<BundleSummary> {
  const { output, packages = {}, upgradeFrom, onFetch: onProgress = () => {} } = options;
  const architectures = [
    ...new Set<Architecture>(options.architectures?.length ? options.architectures : ['amd64']),
  ].sort();
  const fetched = options.systems ?? (Object.keys(packages).length > 0 ? [] : [DEFAULT_SYSTEM]);
  await requireFreeOutput(output);
  const source = options.source ?? (await sourceFor(loaded));
  const repositories = await planRepositories(fetched, packages, architectures, bundledPackagesOf(loaded.site));
  const runtime = await runtimeFiles();

  // One failure ends the other downloads.
  const finished = new AbortController();
  const signal = AbortSignal.any([finished.signal, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);
  try {
    return await withScratchFolder(join(cacheRoot(), 'tmp'), async (scratch) => {
      const gathering = { source, architectures, upgradeFrom, scratch, signal, onProgress };
      const { versions, images, files } = await gatherArtifacts(loaded, gathering);
      for (const repository of repositories) files.push(await packRepository(repository, scratch, gathering));
      const systems = unique(repositories.map(({ system }) => system));
      const about = { site: loaded.site.name, source, versions, architectures, systems, images, garboard: RUNTIME };
      onProgress({ name: `Writing ${output}`, state: 'note' });
      return summaryOf(await writeBundle(output, about, [...runtime, ...files], signal));
    });
  } catch (error) {
    signal.throwIfAborted();
    throw asCacheFailure(cacheRoot(), error);
  } finally {
    finished.abort();
  }
}

/** Checks a bundle's integrity: every file in it is listed, and has its digest. */
export async function verifyBundle(path: string, { signal }: ReadOptions = {}): Promise<BundleSummary> {
  const opened = await openBundle(path);
  for (const member of opened.members.values()) {
    await pipeline(contentOf(opened, member, signal), new Writable({ write: (_chunk, _encoding, done) => done() }));
  }
  return summaryOf({ ...opened, sha256: await sha256OfFile(path, signal) });
}

const summaryOf = ({ manifest, size, sha256 }: Written): BundleSummary => ({
  ...manifest,
  files: manifest.files.length,
  size,
  sha256,
});
