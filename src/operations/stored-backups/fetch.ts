import { lstat } from 'node:fs/promises';
import type { Backup, OpenOptions } from '../../backup/opened.ts';
import { openBackup, readBackup, unlockerOf } from '../../backup/read.ts';
import { spool } from '../../backup/spool.ts';
import { readBackupName } from '../../cluster/backups/names.ts';
import { GarboardError } from '../../errors/error.ts';
import { withRealWorld } from '../../observe/real-world.ts';
import type { LoadedSite } from '../../site/load/load.ts';
import { unique } from '../../util/lists.ts';
import { type Copy, describeUnreachable, type Found, findBackups, type ListedBackup } from './find.ts';

export const placeOf = ({ host }: ListedBackup): string => host ?? 'S3';

export interface Fetched {
  backup: Backup;
  discard(): Promise<void>;
}

/** A file of this machine, or else `NAME` or `PLACE:NAME` from the list. Either way it is checked whole. */
export async function obtainBackup(loaded: LoadedSite, given: string, options: OpenOptions): Promise<Fetched> {
  const isListed = readBackupName(splitPlace(given).name) && !(await lstat(given).catch(() => undefined));
  if (!isListed) return { backup: await openBackup(given, options), discard: () => Promise.resolve() };
  return withRealWorld(loaded, { signal: options.signal }, async (world) =>
    fetchBackup(await findBackups(world, loaded.site), given, options),
  );
}

/** If a copy is damaged or its transfer fails, the next one is tried. */
export async function fetchBackup(found: Found, given: string, options: OpenOptions): Promise<Fetched> {
  const { identities = [], signal } = options;
  const unlock = unlockerOf(identities, splitPlace(given).name);
  let failure: unknown;
  for (const copy of copiesNamed(found, given)) {
    const { name, size, encrypted } = copy.listed;
    // Before a long download.
    if (encrypted) await unlock();
    const label = `${name} from ${placeOf(copy.listed)}`;
    let discard = (): Promise<void> => Promise.resolve();
    try {
      const source = await spool(copy.read(), label, size);
      discard = () => source.discard();
      return { backup: await readBackup(source, unlock, signal), discard };
    } catch (error) {
      await discard();
      signal?.throwIfAborted();
      if (!(error instanceof GarboardError) || error.code === 'identity-wrong') throw error;
      failure ??= error;
    }
  }
  throw failure;
}

function splitPlace(given: string): { place?: string; name: string } {
  const [, place, name = given] = /^([\w.-]+):(.*)$/s.exec(given) ?? [];
  return { place, name };
}

function copiesNamed({ copies, unreachable }: Found, given: string): Copy[] {
  const { place, name } = splitPlace(given);
  const isThere = (listed: ListedBackup): boolean =>
    place === undefined || placeOf(listed).toLowerCase() === place.toLowerCase();
  const named = copies.filter(({ listed }) => listed.name === name && isThere(listed));
  if (named.length === 0) {
    throw new GarboardError('backup-not-found', `${given} is neither a file here, nor a backup on the hosts or in S3`, {
      evidence: describeUnreachable(unreachable).join('\n') || undefined,
      fix: 'See the names in garboard backup list.',
    });
  }
  if (place !== undefined || unique(named.map(({ listed }) => listed.size)).length === 1) return named;
  throw new GarboardError('backup-ambiguous', `the copies of ${name} differ in size`, {
    evidence: named.map(({ listed }) => `${placeOf(listed)}:${name} has ${listed.size} bytes`).join('\n'),
    fix: 'Choose one, by putting its place before the name as shown.',
  });
}
