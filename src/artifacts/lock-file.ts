import { join, parse } from 'node:path';
import pLimit from 'p-limit';
import { GarboardError, messageOf } from '../errors/error.ts';
import { readIfPresent, writeAtomically } from '../system/files.ts';
import { naturalOrder } from '../util/compare.ts';
import { type ArtifactRef, type ExtraRef, SOFTWARE, type SourceName, type Versions } from '../versions/software.ts';
import { formatLock, type Lock, parseLock } from './lock-format.ts';
import { keyOf, nameOf } from './source.ts';

export interface LockFile {
  /** Empty if there is no file, or one made for another source. */
  read(): Promise<Lock>;
  /** Adds the file's version and digest, and throws if the lock has another digest for it. */
  record(ref: ArtifactRef | ExtraRef, sha256: string): Promise<void>;
}

export function lockFileOf(siteFile: string): string {
  const { dir, name } = parse(siteFile);
  return join(dir, `${name}.lock.json`);
}

export async function sourceOfLockFile(path: string): Promise<SourceName | undefined> {
  return (await readLock(path))?.source;
}

export async function lockedDigestOf(path: string, ref: ArtifactRef): Promise<string | undefined> {
  return (await readLock(path))?.sha256[keyOf(ref)];
}

async function readLock(path: string): Promise<Lock | undefined> {
  const text = await readIfPresent(path).catch((cause: Error) => {
    throw new GarboardError('lock-file-unreadable', `cannot read the lock file ${path}: ${cause.message}`, {
      fix: 'Check that it is a regular file, and that this user can read it.',
      cause,
    });
  });
  // trim() drops a byte order mark too.
  return text === undefined ? undefined : parseLock(text.trim(), path);
}

/** `why` explains a file with another digest. */
export function openLockFile(path: string, source: SourceName, why = WHY_FILES_CHANGE[source]): LockFile {
  const oneAtATime = pLimit(1);
  const newest: Partial<Versions> = {};

  async function read(): Promise<Lock> {
    const lock = await readLock(path);
    return lock?.source === source ? lock : { source, versions: {}, sha256: {} };
  }

  async function record(ref: ArtifactRef | ExtraRef, sha256: string): Promise<void> {
    const lock = await read();
    const key = keyOf(ref);
    const locked = lock.sha256[key];
    if (locked !== undefined && locked !== sha256) {
      throw new GarboardError('lock-mismatch', `the checksum of ${nameOf(ref)} does not match the lock file ${path}`, {
        evidence: `locked:  ${locked}\nfetched: ${sha256}`,
        fix: `${why} To accept the new file, delete the entry "${key}" from ${path}.`,
      });
    }
    const before = formatLock(lock);
    const component = SOFTWARE.find((each) => each === ref.component);
    // A run may fetch two versions of a component, and which arrives last must not matter.
    if (component)
      lock.versions[component] = newest[component] = newerOf(newest[component] ?? ref.version, ref.version);
    lock.sha256[key] = sha256;
    if (formatLock(lock) === before) return;
    await writeAtomically(path, formatLock(lock)).catch((cause: unknown) => {
      throw new GarboardError('lock-file-unwritable', `cannot write the lock file ${path}: ${messageOf(cause)}`, {
        fix: 'Make the folder of the site file writable.',
        cause,
      });
    });
  }

  return { read, record: (ref, sha256) => oneAtATime(record, ref, sha256) };
}

const WHY_FILES_CHANGE: Record<SourceName, string> = {
  upstream: 'A published release should never change, so check the mirror first.',
  packages: 'A package changes when it is rebuilt, as for a security update.',
};

function newerOf(a: string, b: string): string {
  return naturalOrder(a, b) < 0 ? b : a;
}
