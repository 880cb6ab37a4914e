import { mkdir, readdir, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { type Apt, openApt, type Suite } from '../artifacts/packages/apt.ts';
import type { Workspace } from '../artifacts/source.ts';
import type { OsPackage } from '../cluster/packages.ts';
import { sha256OfFile } from '../system/digest.ts';
import { exec } from '../system/exec.ts';
import { unique } from '../util/lists.ts';
import type { Architecture } from '../versions/software.ts';

/** Makes a flat repository of these packages, and returns its folder. */
export async function makeAptRepository(
  suite: Suite,
  arch: Architecture,
  packages: OsPackage[],
  workspace: Workspace,
): Promise<string> {
  const { folder, signal } = workspace;
  const apt = await openApt(suite, arch, workspace);
  const wanted = packages.map(({ apt }) => apt);
  const controls = new Map<string, string>();

  async function download(names: string[]): Promise<void> {
    await apt.get(['install', '--yes', '--download-only', ...names]);
    const fresh = (await debsOf(apt)).filter((deb) => !controls.has(deb));
    await pLimit(4).map(fresh, async (deb) => {
      controls.set(deb, await exec('dpkg-deb', ['--field', join(apt.archives, deb)], { signal }));
    });
  }

  // This apt has nothing installed, so it also fetches the base libraries, of which a host may have too old a version.
  await download(wanted);
  // To upgrade one, a host must upgrade what was built with it too: libc-bin with libc6, systemd with libsystemd0.
  for (let known = 0; known < controls.size; ) {
    known = controls.size;
    await download([...wanted, stockBuiltWith([...controls.values()])]);
  }

  const repository = join(folder, 'repository');
  await mkdir(repository);
  const stanzas: string[] = [];
  for (const deb of await debsOf(apt)) {
    // apt writes an epoch's colon as %3a, which it would decode on reading the index.
    const name = deb.replaceAll('%', '_');
    const path = join(repository, name);
    await rename(join(apt.archives, deb), path);
    const [{ size }, sha256] = await Promise.all([stat(path), sha256OfFile(path, signal)]);
    stanzas.push(`${controls.get(deb)?.trimEnd()}\nFilename: ./${name}\nSize: ${size}\nSHA256: ${sha256}\n`);
  }
  await writeFile(join(repository, 'Packages'), stanzas.join('\n'));
  return repository;
}

const debsOf = async ({ archives }: Apt): Promise<string[]> =>
  (await readdir(archives)).filter((name) => name.endsWith('.deb')).sort();

/** An apt pattern for the packages from the same sources as these, that a host has although nobody chose them. */
function stockBuiltWith(controls: string[]): string {
  const sources = unique(controls.map(sourceOf)).map((name) => name.replace(/[.+]/g, '[$&]'));
  const stock = '?or(?priority(required),?priority(important),?priority(standard))';
  return `?narrow(?source-package("^(${sources.join('|')})$"),${stock})`;
}

const sourceOf = (control: string): string =>
  (/^Source: (\S+)/m.exec(control) ?? /^Package: (\S+)/m.exec(control))?.[1] ?? '';
