import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import * as z from 'zod';
import { GarboardError } from '../errors/error.ts';
import { ensurePrograms } from '../system/apt.ts';
import { exec } from '../system/exec.ts';
import { readIfPresent, writeAtomically } from '../system/files.ts';
import { namesOf } from '../util/compare.ts';
import { jsonOf, jsonText } from '../util/json.ts';
import { ensureSshAccess, requireOwnDirectory, requireUsableDirectory } from './access-files.ts';
import { clientKeyOf } from './disk.ts';
import { LAB_PROGRAMS, labDown, startHosts } from './lab.ts';
import { dataDirectory, findLab, LABS_ROOT, type Lab, labId, requireLinuxRoot, saveLab } from './layout.ts';
import { isSubnetFree } from './network.ts';
import { isTaken, ownFilesOf, reservedPathsOf, siteFileOf, sshConfigOf } from './own-files.ts';
import { powerOff } from './power.ts';
import { LAB_SYSTEMS } from './system-names.ts';

// A saved lab is a folder: `saved.json`, `disks/` as the lab keeps them, and `files/` from the lab's own folder.

const savedSchema = z.object({
  version: z.literal(1),
  subnet: z.string().regex(/^\d+\.\d+\.\d+$/),
  base: z.string(),
  hosts: z.array(
    z.object({
      name: z.string().regex(/^[a-z]+\d+$/),
      ip: z.ipv4(),
      system: z.object({ name: z.enum(LAB_SYSTEMS), base: z.string() }).optional(),
    }),
  ),
});

/** Cuts the hosts' power, so that their disks agree with each other, and leaves them off. */
export async function saveLabTo(lab: Lab, folder: string): Promise<void> {
  if (isTaken(folder))
    throw new GarboardError('output-exists', `${folder} already exists`, { fix: 'Choose a new folder.' });
  await requireOwnDirectory(lab);
  const files = await ownFilesOf(lab);
  const lacking = [siteFileOf(lab), clientKeyOf(lab)].find((path) => !files.includes(path));
  if (lacking) {
    throw new GarboardError('lab-directory', `cannot save the lab: ${lacking} is missing, or is not the lab's`, {
      fix: "Bring it back. A site file is the lab's if it can be read and lists only hosts of the lab.",
    });
  }
  // The folder has the cluster's keys.
  const partial = await mkdtemp(`${resolve(folder)}.partial-`);
  try {
    await Promise.all(lab.hosts.map((host) => powerOff(lab, host)));
    const data = dataDirectory(lab.id);
    const disks = (await readdir(data)).filter((name) => name === 'hosts' || name.endsWith('.img'));
    await copy(data, disks, join(partial, 'disks'));
    await copy(
      lab.directory,
      files.map((path) => relative(lab.directory, path)),
      join(partial, 'files'),
    );
    const { version, subnet, base, hosts } = lab;
    await writeAtomically(join(partial, 'saved.json'), jsonText({ version, subnet, base, hosts }));
    await rename(partial, folder);
  } finally {
    await exec('rm', ['-rf', '--one-file-system', partial]);
  }
}

/** Makes a new lab from a saved one, which stays as it is, and boots it. */
export async function startSavedLab(
  directory: string,
  folder: string,
  announce: (message: string) => void,
): Promise<Lab> {
  requireLinuxRoot();
  await ensurePrograms(LAB_PROGRAMS, announce);
  if (await findLab(directory))
    throw new GarboardError('lab-exists', `${directory} already holds a lab`, {
      fix: `Take it down first: garboard lab down ${directory}`,
    });
  const lab: Lab = { ...(await readSaved(folder)), id: labId(directory), directory: resolve(directory) };
  requireUsableDirectory(lab);
  // The hosts' certificates and etcd's members are bound to their addresses.
  if (!(await isSubnetFree(lab.subnet))) {
    throw new GarboardError(
      'no-free-subnet',
      `the saved lab has the addresses ${lab.subnet}.0/24, which this machine already routes`,
      {
        fix: 'Take down the lab that it was saved from, or whatever else uses them.',
      },
    );
  }
  await mkdir(LABS_ROOT, { recursive: true, mode: 0o700 });
  await saveLab(lab);
  try {
    await copy(join(folder, 'disks'), ['.'], dataDirectory(lab.id));
    // Only these names are known to be free. The saved ssh_config names its former folder.
    const paths = reservedPathsOf(lab).filter((path) => path !== sshConfigOf(lab));
    const names = (await readdir(join(folder, 'files'))).filter((name) => paths.includes(join(lab.directory, name)));
    await copy(join(folder, 'files'), names, lab.directory);
  } catch (error) {
    // Half a disk must never be booted.
    await labDown(directory);
    throw error;
  }
  await ensureSshAccess(lab);
  announce(`Booting ${namesOf(lab.hosts)}`);
  await startHosts(lab, lab.hosts);
  return lab;
}

async function readSaved(folder: string): Promise<z.infer<typeof savedSchema>> {
  const fix = 'Give a folder that garboard lab save wrote on this machine.';
  const saved = savedSchema.safeParse(jsonOf(await readIfPresent(join(folder, 'saved.json')))).data;
  if (!saved) throw new GarboardError('no-lab', `${folder} is not a saved lab`, { fix });
  const gone = saved.hosts.map(({ system }) => system?.base ?? saved.base).find((base) => !existsSync(base));
  if (!gone) return saved;
  throw new GarboardError('no-lab', `the hosts in ${folder} are built on ${gone}, which is gone`, { fix });
}

/** An overlay keeps deletions in extended attributes, so a file system that loses those is an error. */
async function copy(from: string, paths: string[], to: string): Promise<void> {
  await mkdir(to, { recursive: true });
  const options = ['--archive', '--preserve=xattr', '--reflink=auto', '--parents', '--target-directory', resolve(to)];
  await exec('cp', [...options, '--', ...paths], { cwd: from });
}
