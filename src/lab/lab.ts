import { mkdir, rmdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { GarboardError } from '../errors/error.ts';
import { ensurePrograms, isOnPath } from '../system/apt.ts';
import { exec } from '../system/exec.ts';
import { namesOf } from '../util/compare.ts';
import {
  ensureSiteFile,
  ensureSshAccess,
  removeAccessFiles,
  requireOwnDirectory,
  requireUsableDirectory,
  writeKnownHosts,
} from './access-files.ts';
import { ensureBaseSystem } from './base-system.ts';
import { removeCgroups } from './cgroups.ts';
import { ensureDisk, eraseDisk } from './disk.ts';
import { installWithKubeadm, OUTSIDE_LOAD_BALANCER } from './kubeadm-cluster.ts';
import {
  dataDirectory,
  findLab,
  LABS_ROOT,
  type Lab,
  type LabHost,
  labId,
  namePrefix,
  requireLinuxRoot,
  saveLab,
} from './layout.ts';
import { addDisk, detachDisks } from './loop-disk.ts';
import { ensureSwitch, freeSubnet, isCut, removeNetwork } from './network.ts';
import { isRunning, powerOff, powerOn } from './power.ts';
import { DEFAULT_SYSTEM, type LabSystem } from './system-names.ts';
import { RECIPES } from './systems.ts';

export const LAB_PROGRAMS = {
  mmdebstrap: 'mmdebstrap',
  runc: 'runc',
  nft: 'nftables',
  ip: 'iproute2',
  ssh: 'openssh-client',
};
const FIRST_HOST_ADDRESS = 11;
export const MAX_HOSTS = 200;

export interface LabShape {
  controlPlanes: number;
  workers: number;
  spare: number;
  kubernetes: string;
  /** The hosts take these in turn. */
  systems?: LabSystem[];
  /** The hosts run a cluster that this tool has made. */
  cluster?: 'kubeadm';
}

export interface LabHostState extends Pick<LabHost, 'name' | 'ip'> {
  system: LabSystem;
  state: 'running' | 'stopped' | 'cut';
}

/** Makes the lab, or boots whichever hosts of an existing one are off. */
export async function labUp(directory: string, shape: LabShape, announce: (message: string) => void): Promise<Lab> {
  requireLinuxRoot();
  await ensurePrograms(LAB_PROGRAMS, announce);
  const lab = (await findLab(directory)) ?? (await createLab(resolve(directory), shape, announce));
  const names = namesOf(lab.hosts);
  if (names !== hostNames(shape).join(', ')) {
    throw new GarboardError('lab-exists', `${directory} already holds a lab with other hosts: ${names}`, {
      fix: `Take it down first: garboard lab down ${directory}`,
    });
  }
  await ensureSshAccess(lab);
  await ensureSiteFile(lab, shape.kubernetes, (await isOnPath('micromamba')) ? 'packages' : 'upstream');
  announce(`Booting ${names}`);
  await startHosts(lab, lab.hosts);
  if (shape.cluster && !lab.cluster) {
    await installWithKubeadm(lab, { kubernetes: shape.kubernetes, announce });
    await saveLab(Object.assign(lab, { cluster: shape.cluster }));
  }
  return lab;
}

export async function startHosts(lab: Lab, hosts: LabHost[]): Promise<void> {
  await ensureSwitch(lab);
  await Promise.all(lab.hosts.map((host) => ensureDisk(lab, host)));
  await writeKnownHosts(lab);
  await Promise.all(hosts.map((host) => powerOn(lab, host)));
}

/** Re-images a host and boots it, with the same name and address but new host keys and a new machine ID. */
export async function wipeHost(lab: Lab, host: LabHost): Promise<void> {
  await requireOwnDirectory(lab);
  await powerOff(lab, host);
  await eraseDisk(lab, host);
  await startHosts(lab, [host]);
}

/** Returns the disk's path on the host, which loses its power and boots again to get it. */
export async function plugInDisk(lab: Lab, host: LabHost): Promise<string> {
  await requireOwnDirectory(lab);
  await powerOff(lab, host);
  const path = await addDisk(lab, host);
  await startHosts(lab, [host]);
  return path;
}

export function listHosts(lab: Lab): Promise<LabHostState[]> {
  return Promise.all(
    lab.hosts.map(async (host): Promise<LabHostState> => {
      const { name, ip, system: { name: system = DEFAULT_SYSTEM } = {} } = host;
      if (!(await isRunning(lab, host))) return { name, ip, system, state: 'stopped' };
      return { name, ip, system, state: (await isCut(lab, host)) ? 'cut' : 'running' };
    }),
  );
}

/** Removes whatever exists of the lab, however far `up` or an earlier `down` got. Returns whether there was one. */
export async function labDown(directory: string, announce: (message: string) => void = () => {}): Promise<boolean> {
  requireLinuxRoot();
  const id = labId(directory);
  const lab = await findLab(directory);
  await removeCgroups(namePrefix(id));
  if (await isOnPath('ip')) await removeNetwork(id);
  await detachDisks(id);
  for (const path of lab ? await removeAccessFiles(lab) : []) announce(`Kept ${path}, which may not be the lab's.`);
  await exec('rm', ['-rf', '--one-file-system', dataDirectory(id)]);
  // It stays while another lab uses it.
  await rmdir(LABS_ROOT).catch(() => {});
  return lab !== undefined;
}

export async function createLab(directory: string, shape: LabShape, announce: (message: string) => void): Promise<Lab> {
  const id = labId(directory);
  const subnet = await freeSubnet(id);
  const hosts = hostNames(shape).map(
    (name, index): LabHost => ({ name, ip: `${subnet}.${FIRST_HOST_ADDRESS + index}` }),
  );
  const lab: Lab = { version: 1, id, directory, subnet, base: '', hosts };
  requireUsableDirectory(lab);
  lab.base = await ensureBaseSystem(RECIPES[DEFAULT_SYSTEM], announce);
  const { systems = [] } = shape;
  for (const [index, host] of hosts.entries()) {
    const name = systems[index % systems.length] ?? DEFAULT_SYSTEM;
    if (name !== DEFAULT_SYSTEM) host.system = { name, base: await ensureBaseSystem(RECIPES[name], announce) };
  }
  await mkdir(LABS_ROOT, { recursive: true, mode: 0o700 });
  await saveLab(lab);
  return lab;
}

function hostNames({ controlPlanes, workers, spare, cluster }: LabShape): string[] {
  const numbered = (prefix: string, length: number): string[] =>
    Array.from({ length }, (_, index) => `${prefix}${index + 1}`);
  return [
    ...numbered('cp', controlPlanes),
    ...numbered('w', workers),
    ...numbered('spare', spare),
    ...(cluster && controlPlanes > 1 ? [OUTSIDE_LOAD_BALANCER] : []),
  ];
}
