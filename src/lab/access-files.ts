import { rm, rmdir, statfs } from 'node:fs/promises';
import { GarboardError } from '../errors/error.ts';
import { stateDirectoryOf } from '../state/local-state.ts';
import { exec } from '../system/exec.ts';
import { writeAtomically } from '../system/files.ts';
import type { SourceName } from '../versions/software.ts';
import { clientKeyOf, generateSshKey, hostPublicKey } from './disk.ts';
import { dataDirectory, LAB_USER, type Lab } from './layout.ts';
import {
  isTaken,
  knownHostsOf,
  ownFilesOf,
  reservedPathsOf,
  SITE_NAME,
  siteFileOf,
  sshConfigOf,
  sshFilesOf,
} from './own-files.ts';

const LOW_DISK_SHARE = 0.2;
const LOW_DISK_SETTINGS = `# The hosts share this machine's disk, which is so full that the kubelet would evict every pod.
components:
  kubelet: { args: { eviction-hard: "nodefs.available<200Mi", image-gc-high-threshold: "100" } }
`;

/** `down` deletes the lab's files, so none of them may be the user's own. */
export function requireUsableDirectory(lab: Lab): void {
  requireUsable(lab, reservedPathsOf(lab).find(isTaken));
}

/** For a lab that exists: its folder may have been deleted since, and made again for something else. */
export async function requireOwnDirectory(lab: Lab): Promise<void> {
  const own = await ownFilesOf(lab);
  // In a folder that is still the lab's, the site file is the user's to edit.
  const names = own.includes(sshConfigOf(lab)) ? sshFilesOf(lab) : [siteFileOf(lab), ...sshFilesOf(lab)];
  requireUsable(
    lab,
    names.find((path) => isTaken(path) && !own.includes(path)),
  );
}

function requireUsable(lab: Lab, taken: string | undefined): void {
  const problem = /["$\\\n]/.test(lab.directory)
    ? 'OpenSSH cannot read a path that holds a quote, a dollar sign, a backslash or a line break'
    : taken && `${taken} exists and is not a lab's`;
  if (!problem) return;
  throw new GarboardError('lab-directory', `cannot keep a lab in ${lab.directory}: ${problem}`, {
    fix: 'Choose another folder, or a new one.',
  });
}

export async function ensureSshAccess(lab: Lab): Promise<void> {
  await requireOwnDirectory(lab);
  const quoted = (path: string): string => `"${path.replaceAll('%', '%%')}"`;
  const config = `${lab.hosts.map((host) => `Host ${host.name}\n  HostName ${host.ip}\n`).join('')}
Host ${lab.hosts.map((host) => host.name).join(' ')} ${lab.subnet}.*
  User ${LAB_USER}
  IdentityFile ${quoted(clientKeyOf(lab))}
  IdentitiesOnly yes
  UserKnownHostsFile ${quoted(knownHostsOf(lab))}
  StrictHostKeyChecking yes
  # Both ends share this machine's cores, so take what costs least.
  Ciphers aes128-gcm@openssh.com
  KexAlgorithms curve25519-sha256
`;
  await writeAtomically(sshConfigOf(lab), config);
  if (!isTaken(clientKeyOf(lab))) await generateSshKey(clientKeyOf(lab));
}

export async function writeKnownHosts(lab: Lab): Promise<void> {
  const lines = await Promise.all(
    lab.hosts.map(async (host) => `${host.name},${host.ip} ${await hostPublicKey(lab, host)}`),
  );
  await requireOwnDirectory(lab);
  await writeAtomically(knownHostsOf(lab), lines.join(''));
}

/** Leaves a site file that is already there, since the user may have edited it. */
export async function ensureSiteFile(lab: Lab, kubernetes: string, source: SourceName): Promise<void> {
  if (isTaken(siteFileOf(lab))) return;
  const controlPlanes = lab.hosts.filter(({ name }) => name.startsWith('cp'));
  const workers = lab.hosts.filter(({ name }) => name.startsWith('w'));
  const coreRoles = workers.length > 0 ? 'control-plane, etcd' : 'control-plane, etcd, worker';
  const hosts = [
    ...controlPlanes.map(({ name, ip }) => `  - { name: ${name}, ip: ${ip}, roles: [${coreRoles}] }`),
    ...workers.map(({ name, ip }) => `  - { name: ${name}, ip: ${ip}, roles: [worker] }`),
  ];
  const disk = await statfs(dataDirectory(lab.id));
  const site = `apiVersion: garboard/v1
kind: Site
name: ${SITE_NAME}
versions: { kubernetes: ${kubernetes} }
artifacts: { source: ${source} }
ssh: { user: ${LAB_USER}, configFile: ./ssh_config }
${disk.bavail / disk.blocks < LOW_DISK_SHARE ? LOW_DISK_SETTINGS : ''}hosts:
${hosts.join('\n')}
`;
  await writeAtomically(siteFileOf(lab), site);
}

/** Returns what it leaves under one of the lab's names. */
export async function removeAccessFiles(lab: Lab): Promise<string[]> {
  for (const path of await ownFilesOf(lab)) await rm(path, { force: true });
  const state = stateDirectoryOf(siteFileOf(lab));
  if (isTaken(state)) await exec('find', [state, '-type', 'd', '-empty', '-delete']);
  // It stays if the user keeps other files there.
  await rmdir(lab.directory).catch(() => {});
  return reservedPathsOf(lab).filter(isTaken);
}
