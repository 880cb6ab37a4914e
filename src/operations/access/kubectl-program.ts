import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { dirname } from 'node:path/posix';
import { pipeline } from 'node:stream/promises';
import { asCacheFailure, cacheRoot, openCache } from '../../artifacts/cache.ts';
import { lockedDigestOf, lockFileOf } from '../../artifacts/lock-file.ts';
import { validVersion } from '../../artifacts/lock-format.ts';
import { withScratchFolder } from '../../artifacts/scratch.ts';
import { baseOf, revealed } from '../../artifacts/upstream/access.ts';
import { GarboardError } from '../../errors/error.ts';
import type { Observer } from '../../observe/observer.ts';
import { artifactPathOf } from '../../render/files.ts';
import type { Site } from '../../schema/site.ts';
import type { LoadedSite } from '../../site/load/load.ts';
import { OWN_ARCH } from '../../system/arch.ts';
import { sha256Of, sha256OfFile } from '../../system/digest.ts';
import type { ArtifactRef } from '../../versions/software.ts';

interface Fetching {
  tell: (note: string) => void;
  signal: AbortSignal;
}

/** The path of the cluster's own kubectl, in the cache. It comes from a host if this machine can run that, so SSH is enough. */
export async function fetchKubectl(
  { site, file }: LoadedSite,
  observer: Observer,
  fetching: Fetching,
): Promise<string> {
  const { cluster, hosts = {} } = observer.latest ?? {};
  const version = validVersion(cluster?.record?.versions.kubernetes) ?? site.versions.kubernetes;
  const ref: ArtifactRef = { component: 'kubernetes', version, arch: OWN_ARCH, file: 'kubectl' };
  const isLinux = process.platform === 'linux';
  const [holder] = Object.entries(hosts).flatMap(([name, { facts, files }]) =>
    isLinux && facts.arch === OWN_ARCH && files[artifactPathOf(ref)]?.condition === 'intact' ? name : [],
  );
  const locked = holder === undefined ? undefined : await lockedDigestOf(lockFileOf(file), ref);
  const root = cacheRoot();
  // What one cluster's host hands out is never run for another cluster.
  const cache = openCache(root, `kubectl-${process.platform}-${sha256Of(cluster?.uid ?? '').slice(0, 16)}`);
  const cached = await (locked ? cache.byDigest(locked) : cache.byName(ref));
  if (cached) return cached.path;

  async function copy(host: string, folder: string): Promise<string> {
    fetching.tell(`Copying kubectl ${version} from ${host}`);
    const path = join(folder, ref.file);
    await pipeline(observer.host(host).readFile(dirname(artifactPathOf(ref)), ref.file), createWriteStream(path));
    if (!locked || locked === (await sha256OfFile(path))) return path;
    throw new GarboardError('lock-mismatch', `the kubectl on ${host} does not match the lock file, so it was not run`, {
      fix: `Find out who changed ${artifactPathOf(ref)} there, or whether the lock file is another site's.`,
    });
  }

  const artifact = await withScratchFolder(join(root, 'tmp'), async (folder) =>
    cache.add({
      ref,
      path: await (holder === undefined ? download(site, ref, folder, fetching) : copy(holder, folder)),
    }),
  ).catch((error: unknown) => {
    throw asCacheFailure(root, error);
  });
  return artifact.path;
}

async function download(site: Site, ref: ArtifactRef, folder: string, { tell, signal }: Fetching): Promise<string> {
  const { fetchRelease, kubernetesRelease } = await import('../../artifacts/upstream/releases.ts');
  tell(`Downloading kubectl ${ref.version}, since no host has one that this machine can run`);
  const { mirror } = site.artifacts;
  const [path = ''] = await fetchRelease(
    ref,
    { ...kubernetesRelease(ref, process.platform), files: [ref.file] },
    { base: mirror ? baseOf(mirror, 'mirror') : 'https://', cas: revealed(site.trustedCas) },
    { folder, signal, note: tell, progress: () => {} },
  );
  return path;
}
