import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { lockFileOf } from '../artifacts/lock-file.ts';
import { parseLock } from '../artifacts/lock-format.ts';
import { stateDirectoryOf } from '../state/local-state.ts';
import { readRegularFile } from '../system/files.ts';
import { clientKeyOf, KEY_COMMENT } from './disk.ts';
import type { Lab } from './layout.ts';

// A lab outlives its folder, and people keep other sites in it. So a file is the lab's by its content, never by its name.

export const SITE_NAME = 'lab';

export const siteFileOf = (lab: Lab): string => join(lab.directory, 'site.yaml');
export const sshConfigOf = (lab: Lab): string => join(lab.directory, 'ssh_config');
export const knownHostsOf = (lab: Lab): string => join(lab.directory, 'known_hosts');
/** `npm start` leaves these two. */
const toolsOf = (lab: Lab): [string, string] => [join(lab.directory, 'admin.conf'), join(lab.directory, 'kubectl')];

export const sshFilesOf = (lab: Lab): string[] => [
  sshConfigOf(lab),
  knownHostsOf(lab),
  clientKeyOf(lab),
  `${clientKeyOf(lab)}.pub`,
];

/** Every name that the lab uses in its folder. */
export function reservedPathsOf(lab: Lab): string[] {
  const site = siteFileOf(lab);
  return [...toolsOf(lab), site, lockFileOf(site), stateDirectoryOf(site), ...sshFilesOf(lab)];
}

/** Also if it is a symbolic link that leads nowhere. */
export const isTaken = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

const siteSchema = z.object({ name: z.string(), hosts: z.array(z.object({ ip: z.string() })).min(1) });

/** The regular files in the folder that belong to the lab, each after those that are recognized through it. */
export async function ownFilesOf(lab: Lab): Promise<string[]> {
  const [site, key, [kubeconfig, kubectl]] = [siteFileOf(lab), clientKeyOf(lab), toolsOf(lab)];
  const own: string[] = [];
  async function claim(path: string, isOwn: (text: string) => unknown): Promise<boolean> {
    const text = await readRegularFile(path);
    try {
      if (text === undefined || !isOwn(text)) return false;
    } catch {
      return false;
    }
    own.unshift(path);
    return true;
  }

  await claim(sshConfigOf(lab), (text) => text.includes(` ${lab.subnet}.*\n`));
  await claim(knownHostsOf(lab), (text) => text.includes(`cp1,${lab.subnet}.`));
  await claim(key, (text) => Buffer.from(text.replace(/^-----.*/gm, ''), 'base64').includes(KEY_COMMENT));
  await claim(`${key}.pub`, (text) => text.endsWith(` ${KEY_COMMENT}\n`));
  const hasKubeconfig = await claim(kubeconfig, (text) => text === '' || text.includes(`https://${lab.subnet}.`));
  if (hasKubeconfig && lstatSync(kubectl, { throwIfNoEntry: false })?.isFile()) own.unshift(kubectl);

  const siteNames = [SITE_NAME];
  const hasSite = await claim(site, (text) => {
    const { name, hosts } = siteSchema.parse(parse(text, { merge: true, logLevel: 'error' }));
    return hosts.every(({ ip }) => ip.startsWith(`${lab.subnet}.`)) && siteNames.push(name);
  });
  if (!hasSite && isTaken(site)) return own;
  await claim(lockFileOf(site), (text) => parseLock(text, site));
  // Every site file in the folder keeps its keys here.
  const state = stateDirectoryOf(site);
  const paths = lstatSync(state, { throwIfNoEntry: false })?.isDirectory() ? await filesIn(state) : [];
  const gitignore = join(state, '.gitignore');
  for (const path of paths) await claim(path, (text) => siteNames.includes(JSON.parse(text).site));
  if (paths.every((path) => path === gitignore || own.includes(path))) await claim(gitignore, (text) => text === '*\n');
  return own;
}

async function filesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => !entry.isDirectory()).map(({ parentPath, name }) => join(parentPath, name));
}
