import { chmod, mkdir, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { GarboardError, isSystemError } from '../errors/error.ts';
import { SHA256, sha256OfFile } from '../system/digest.ts';
import { cacheDirectory, ignoreAbsence, readIfPresent } from '../system/files.ts';
import { type ArtifactRef, type ExtraRef, IMAGE_FILE } from '../versions/software.ts';
import { keyOf, nameOf } from './source.ts';

export interface Artifact {
  path: string;
  sha256: string;
  size: number;
}

/** Files lie under their digest, and an index for each origin names them. Both appear whole, by rename. */
export interface Cache {
  byName(ref: ArtifactRef | ExtraRef): Promise<Artifact | undefined>;
  byDigest(sha256: string): Promise<Artifact | undefined>;
  add(delivered: { ref: ArtifactRef | ExtraRef; path: string }): Promise<Artifact>;
  /** Moves in a file whose digest is known, under no name. */
  keep(path: string, sha256: string, mode: number): Promise<Artifact>;
  /** Hashes the file again, and removes it if it is damaged. */
  verify(artifact: Artifact): Promise<boolean>;
}

export const cacheRoot = (cache = cacheDirectory()): string => resolve(cache, 'artifacts');

export const modeOf = ({ file }: ArtifactRef | ExtraRef): number => (file === IMAGE_FILE ? 0o644 : 0o755);

export function openCache(root: string, origin: string): Cache {
  const blobOf = (sha256: string): string => join(root, 'sha256', sha256);
  const entryOf = (ref: ArtifactRef | ExtraRef): string => join(root, 'index', origin, keyOf(ref));

  async function byDigest(sha256: string): Promise<Artifact | undefined> {
    const path = blobOf(sha256);
    const stats = await stat(path).catch(ignoreAbsence);
    return stats && { path, sha256, size: stats.size };
  }

  async function byName(ref: ArtifactRef | ExtraRef): Promise<Artifact | undefined> {
    const [sha256 = '', size] = (await readIfPresent(entryOf(ref)))?.split(' ') ?? [];
    const artifact = SHA256.test(sha256) ? await byDigest(sha256) : undefined;
    // A size that differs costs nothing to notice, and is worth the one hash.
    return artifact && (artifact.size === Number(size) || (await verify(artifact))) ? artifact : undefined;
  }

  async function add({ ref, path: linkOrFile }: Parameters<Cache['add']>[0]): Promise<Artifact> {
    // A package may offer a program through a link, which would dangle once moved.
    const path = await realpath(linkOrFile);
    // An absolute link would have one of this machine's own files moved.
    if (!path.startsWith(`${await realpath(join(root, 'tmp'))}${sep}`))
      throw new GarboardError(
        'archive-unusable',
        `the package of ${nameOf(ref)} contains only a symbolic link to ${path}`,
        {
          fix: 'Set artifacts.source to upstream.',
        },
      );
    const artifact = await keep(path, await sha256OfFile(path), modeOf(ref));
    // Written in the workspace, so that a kill leaves nothing outside it.
    await writeFile(`${path}.entry`, `${artifact.sha256} ${artifact.size}\n`);
    await moveInto(entryOf(ref), `${path}.entry`);
    return artifact;
  }

  async function keep(path: string, sha256: string, mode: number): Promise<Artifact> {
    const [{ size }] = await Promise.all([stat(path), flush(path), chmod(path, mode)]);
    await moveInto(blobOf(sha256), path);
    return { path: blobOf(sha256), sha256, size };
  }

  async function verify({ path, sha256 }: Artifact): Promise<boolean> {
    if ((await sha256OfFile(path).catch(ignoreAbsence)) === sha256) return true;
    await rm(path, { force: true });
    return false;
  }

  return { byName, byDigest, add, keep, verify };
}

/** Explains an error of the disk, and leaves any other as it is. */
export function asCacheFailure(root: string, error: unknown): unknown {
  if (!isSystemError(error)) return error;
  return new GarboardError('cache-unusable', `cannot use the artifact cache: ${error.message}`, {
    fix: `Make ${root} writable and free some disk space, or set GARBOARD_CACHE to another folder.`,
    cause: error,
  });
}

async function moveInto(destination: string, path: string): Promise<void> {
  await mkdir(dirname(destination), { recursive: true });
  await rename(path, destination);
}

async function flush(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
