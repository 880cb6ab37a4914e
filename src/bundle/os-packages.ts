import { existsSync } from 'node:fs';
import { access, constants, mkdtemp, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { APT_SYSTEMS } from '../artifacts/bundle/apt-systems.ts';
import { packagesPath, SYSTEM } from '../artifacts/bundle/manifest.ts';
import type { FetchEvent } from '../artifacts/progress.ts';
import type { OsPackage } from '../cluster/packages.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import { type TarEntry, writeTar } from '../system/tar.ts';
import { unique } from '../util/lists.ts';
import { ARCHITECTURES, type Architecture } from '../versions/software.ts';
import { makeAptRepository } from './apt-repository.ts';
import type { BundleFile } from './write.ts';

/** One repository of a bundle. */
export interface Repository {
  system: string;
  arch: Architecture | 'all';
  /** Its files, which may have to be fetched into the folder first. */
  entries: (folder: string, context: Context) => Promise<TarEntry[]>;
}

interface Context {
  signal: AbortSignal | undefined;
  onProgress: (event: FetchEvent) => void;
}

const INDEXES = ['repodata/repomd.xml', 'Packages', 'Packages.gz', 'Packages.xz'];

const invalid = (message: string, fix: string): GarboardError => new GarboardError('invalid-system', message, { fix });

/** Checks what the operator asked for, and fetches nothing. `folders` is by `SYSTEM` or `SYSTEM/ARCH`. */
export async function planRepositories(
  systems: string[],
  folders: Record<string, string>,
  architectures: Architecture[],
  packages: OsPackage[],
): Promise<Repository[]> {
  const own = await Promise.all(
    Object.entries(folders).map(([key, folder]) => ownRepository(key, folder, architectures)),
  );
  const twice = own.find(({ system }) => systems.includes(system));
  if (twice)
    throw invalid(
      `${twice.system} is given to both --system and --packages`,
      'Use only one of the two flags for this system.',
    );
  return [
    ...unique(systems).flatMap((system) => architectures.map((arch) => aptRepository(system, arch, packages))),
    ...own,
  ];
}

export async function packRepository(repository: Repository, scratch: string, context: Context): Promise<BundleFile> {
  const folder = await mkdtemp(join(scratch, 'packages-'));
  const from = join(folder, 'repository.tar');
  await writeTar(from, await repository.entries(folder, context));
  context.signal?.throwIfAborted();
  return { path: packagesPath(repository.system, repository.arch), content: { from } };
}

function aptRepository(system: string, arch: Architecture, packages: OsPackage[]): Repository {
  const suite = APT_SYSTEMS.get(system);
  if (!suite) {
    throw invalid(
      `garboard cannot fetch the OS packages of ${JSON.stringify(system)}`,
      `Give --system one of ${[...APT_SYSTEMS.keys()].join(', ')}, or add a repository of your own, as in --packages rocky-9=DIR.`,
    );
  }
  return {
    system,
    arch,
    async entries(folder, { signal, onProgress }) {
      const note = (name: string): void => onProgress({ name, state: 'note' });
      note(`Fetching the OS packages of ${system} ${arch}`);
      return entriesIn(await makeAptRepository(suite, arch, packages, { folder, signal, note, progress() {} }));
    },
  };
}

async function ownRepository(key: string, folder: string, architectures: Architecture[]): Promise<Repository> {
  const [, system = '', written] = /^([^/]*)(?:\/(.*))?$/s.exec(key) ?? [];
  const arch = written === undefined ? 'all' : ARCHITECTURES.find((each) => each === written);
  if (!SYSTEM.test(system) || system.length > 60 || !arch) {
    const fix =
      'Write the ID and VERSION_ID of its /etc/os-release, as in rocky-9, or rocky-9/arm64 for one architecture.';
    throw invalid(`${JSON.stringify(key)} is not a valid system name`, fix);
  }
  if (arch !== 'all' && !architectures.includes(arch)) {
    throw invalid(`${key} is for an architecture that the bundle does not have`, `Add --arch ${arch}.`);
  }
  if (!INDEXES.some((index) => existsSync(join(folder, index)))) {
    const fix = 'Use a folder that createrepo_c or dpkg-scanpackages has indexed.';
    throw invalid(`${folder} is not a repository: it has neither repodata/repomd.xml nor Packages`, fix);
  }
  const entries = await entriesIn(folder).catch((error: unknown) => {
    throw invalid(
      `cannot read ${folder}: ${messageOf(error)}`,
      'Make every file in it readable, and remove broken links.',
    );
  });
  return { system, arch, entries: async () => entries };
}

/** Links are followed, since their targets are not on the host, and everything is readable for apt's own user. */
async function entriesIn(root: string, prefix = ''): Promise<TarEntry[]> {
  const entries: TarEntry[][] = [];
  for (const name of (await readdir(join(root, prefix))).sort()) {
    const path = prefix + name;
    const from = join(root, path);
    const stats = await stat(from);
    await access(from, constants.R_OK);
    if (stats.isFile()) entries.push([{ path, type: 'File', mode: 0o644, content: { from } }]);
    if (stats.isDirectory())
      entries.push([{ path: `${path}/`, type: 'Directory', mode: 0o755 }], await entriesIn(root, `${path}/`));
  }
  return entries.flat();
}
