import { mkdir, readdir, rename, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { type ClusterKeys, clusterKeysSchema, type FoundKeys, keysText } from '../cluster/keys.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import { EXIT } from '../errors/exit.ts';
import { readIfPresent, writeAtomically } from '../system/files.ts';

const stateSchema = z.object({
  version: z.literal(1),
  site: z.string(),
  keys: clusterKeysSchema,
  since: z.number().optional(),
});

export interface RememberedCluster extends FoundKeys {
  site: string;
}

/** A cache of the clusters' keys. Whatever the hosts say wins over it. */
export interface LocalState {
  /** The keys of every cluster that is remembered here, with its site's name. */
  read(): Promise<RememberedCluster[]>;
  remember(site: string, keys: ClusterKeys): Promise<void>;
  archive(uid: string): Promise<void>;
}

export const stateDirectoryOf = (siteFile: string): string => join(dirname(siteFile), '.garboard');

export function openLocalState(siteFile: string): LocalState {
  const root = stateDirectoryOf(siteFile);
  const clusters = join(root, 'clusters');
  const gitignore = join(root, '.gitignore');
  const fileOf = (uid: string): string => join(clusters, uid, 'state.json');

  async function readOne(uid: string): Promise<RememberedCluster[]> {
    const text = await readIfPresent(fileOf(uid));
    if (text === undefined) return [];
    try {
      // The file is written only when the keys or the name change, so its time serves where it holds none.
      const { site, keys, since } = stateSchema.parse(JSON.parse(text));
      if (since !== undefined) return [{ site, keys, since }];
      return [{ site, keys, since: (await stat(fileOf(uid))).mtimeMs, isSinceGuessed: true }];
    } catch {
      throw new GarboardError(
        'local-state-unreadable',
        `${fileOf(uid)} is damaged, or is from a newer release of garboard`,
        {
          fix: 'Upgrade garboard, or move the file away: apply rebuilds it from any control-plane host.',
          exitCode: EXIT.invalid,
        },
      );
    }
  }

  return {
    async read() {
      const entries = await readdir(clusters, { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
        if (error.code === 'ENOENT') return [];
        throw new GarboardError('local-state-unreadable', `cannot read local state: ${messageOf(error)}`, {
          fix: `Run as the owner of ${root}, or move it away.`,
        });
      });
      return (
        await Promise.all(entries.filter((entry) => entry.isDirectory()).map(({ name }) => readOne(name)))
      ).flat();
    },
    async remember(site, keys) {
      const [[saved], ignored] = await Promise.all([readOne(keys.uid), readIfPresent(gitignore)]);
      const isKnown = saved && !saved.isSinceGuessed && keysText(saved.keys) === keysText(keys);
      if (isKnown && saved.site === site && ignored !== undefined) return;
      const text = `${JSON.stringify({ version: 1, site, keys, since: isKnown ? saved.since : Date.now() }, null, 2)}\n`;
      await mkdir(dirname(fileOf(keys.uid)), { recursive: true, mode: 0o700 });
      if (ignored === undefined) await writeAtomically(gitignore, '*\n');
      // Throws if the file has become something else since the run began.
      await readOne(keys.uid);
      await writeAtomically(fileOf(keys.uid), text, 0o600);
    },
    async archive(uid) {
      if ((await readIfPresent(fileOf(uid))) === undefined) return;
      await mkdir(join(root, 'archive'), { recursive: true, mode: 0o700 });
      await rename(join(clusters, uid), join(root, 'archive', `${uid}-${Date.now()}`));
    },
  };
}
