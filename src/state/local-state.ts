import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { type ClusterKeys, clusterKeysSchema, type FoundKeys, keysText } from '../cluster/keys.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import { EXIT } from '../errors/exit.ts';
import { readIfPresent, writeAtomically } from '../system/files.ts';
import { jsonOf, jsonText } from '../util/json.ts';

const stateSchema = z.object({
  version: z.literal(1),
  site: z.string(),
  keys: clusterKeysSchema,
  since: z.number().optional(),
});

const nameSchema = z.object({ version: z.literal(1), site: z.string() });

export interface RememberedCluster extends FoundKeys {
  site: string;
}

/** A cache of the clusters' keys. Whatever the hosts say wins over it. */
export interface LocalState {
  /** The keys of every cluster that is remembered here, with its site's name. */
  read(): Promise<RememberedCluster[]>;
  /** The cluster of that name that a run without keys has remembered, so that no second one is bootstrapped. */
  keylessUid?(site: string): Promise<string | undefined>;
  remember(site: string, keys: ClusterKeys): Promise<void>;
  archive(uid: string): Promise<void>;
}

export const stateDirectoryOf = (siteFile: string): string => join(dirname(siteFile), '.garboard');

export const NO_LOCAL_STATE: LocalState = { read: async () => [], remember: async () => {}, archive: async () => {} };

/** Without `keepsKeys`, it writes only which cluster a site is, and leaves keys that are there already as they are. */
export function openLocalState(siteFile: string, keepsKeys = true): LocalState {
  const root = stateDirectoryOf(siteFile);
  const clusters = join(root, 'clusters');
  const gitignore = join(root, '.gitignore');
  const nameFileOf = (uid: string): string => join(clusters, uid, 'name.json');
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

  async function uids(): Promise<string[]> {
    const entries = await readdir(clusters, { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return [];
      throw new GarboardError('local-state-unreadable', `cannot read local state: ${messageOf(error)}`, {
        fix: `Run as the owner of ${root}, or move it away.`,
      });
    });
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  }

  const nameOf = async (uid: string): Promise<string | undefined> =>
    nameSchema.safeParse(jsonOf(await readIfPresent(nameFileOf(uid)))).data?.site;

  async function makeFolder(uid: string): Promise<void> {
    await mkdir(join(clusters, uid), { recursive: true, mode: 0o700 });
    if ((await readIfPresent(gitignore)) === undefined) await writeAtomically(gitignore, '*\n');
  }

  async function rememberName(site: string, uid: string): Promise<void> {
    if ((await nameOf(uid)) === site) return;
    await makeFolder(uid);
    await writeAtomically(nameFileOf(uid), `${JSON.stringify({ version: 1, site })}\n`);
  }

  return {
    read: async () => (await Promise.all((await uids()).map(readOne))).flat(),
    async keylessUid(site) {
      for (const uid of await uids()) if ((await nameOf(uid)) === site) return uid;
      return undefined;
    },
    async remember(site, keys) {
      if (!keepsKeys) return rememberName(site, keys.uid);
      const [[saved], ignored] = await Promise.all([readOne(keys.uid), readIfPresent(gitignore)]);
      const isKnown = saved && !saved.isSinceGuessed && keysText(saved.keys) === keysText(keys);
      if (isKnown && saved.site === site && ignored !== undefined) return;
      const text = jsonText({ version: 1, site, keys, since: isKnown ? saved.since : Date.now() });
      await makeFolder(keys.uid);
      // Throws if the file has become something else since the run began.
      await readOne(keys.uid);
      await writeAtomically(fileOf(keys.uid), text, 0o600);
      await rm(nameFileOf(keys.uid), { force: true });
    },
    async archive(uid) {
      if ((await readIfPresent(fileOf(uid))) === undefined && (await nameOf(uid)) === undefined) return;
      await mkdir(join(root, 'archive'), { recursive: true, mode: 0o700 });
      await rename(join(clusters, uid), join(root, 'archive', `${uid}-${Date.now()}`));
    },
  };
}
