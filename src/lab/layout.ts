import { join, resolve } from 'node:path';
import { GarboardError } from '../errors/error.ts';
import { sha256Of } from '../system/digest.ts';
import { readIfPresent, writeAtomically } from '../system/files.ts';
import { namesOf } from '../util/compare.ts';
import { jsonText } from '../util/json.ts';
import type { LabSystem } from './system-names.ts';

export const LABS_ROOT = '/var/lib/garboard-lab';
export const LAB_USER = 'ops';

export interface LabHost {
  name: string;
  ip: string;
  /** Absent for the default, which is the lab's `base`. */
  system?: { name: LabSystem; base: string };
}

export interface Lab {
  version: 1;
  id: string;
  directory: string;
  /** The first three bytes of the lab's /24. */
  subnet: string;
  /** The root file system that a host starts from, unless it has a system of its own. */
  base: string;
  hosts: LabHost[];
  /** Once kubeadm has made a cluster of them. */
  cluster?: 'kubeadm';
}

/** Every name on the machine follows from the folder's path, so `down` works even after the folder is gone. */
export function labId(directory: string): string {
  return sha256Of(resolve(directory)).slice(0, 8);
}

export const dataDirectory = (id: string): string => join(LABS_ROOT, id);
export const hostDirectory = (lab: Lab, host: LabHost): string => join(dataDirectory(lab.id), 'hosts', host.name);
export const runcRoot = (id: string): string => join(dataDirectory(id), 'runc');
export const namePrefix = (id: string): string => `garboard-lab-${id}`;
/** Names a host's container, cgroup and network namespace. */
export const machineName = (lab: Lab, host: LabHost): string => `${namePrefix(lab.id)}-${host.name}-host`;
export const gatewayOf = (lab: Lab): string => `${lab.subnet}.1`;

export async function saveLab(lab: Lab): Promise<void> {
  await writeAtomically(join(dataDirectory(lab.id), 'lab.json'), jsonText(lab));
}

export async function findLab(directory: string): Promise<Lab | undefined> {
  const saved = await readIfPresent(join(dataDirectory(labId(directory)), 'lab.json'));
  return saved === undefined ? undefined : JSON.parse(saved);
}

export async function openLab(directory: string): Promise<Lab> {
  requireLinuxRoot();
  const lab = await findLab(directory);
  if (lab) return lab;
  throw new GarboardError('no-lab', `there is no lab in ${directory}`, {
    fix: `Start one with: garboard lab up ${directory}`,
  });
}

export function hostNamed(lab: Lab, name: string): LabHost {
  const host = lab.hosts.find((candidate) => candidate.name === name);
  if (host) return host;
  throw new GarboardError('no-such-host', `the lab has no host ${name}`, {
    fix: `Name one of: ${namesOf(lab.hosts)}`,
  });
}

export function requireLinuxRoot(platform: string = process.platform, uid = process.getuid?.()): void {
  if (platform !== 'linux') {
    throw new GarboardError('lab-needs-linux', `the lab needs Linux, and this machine runs ${platform}`, {
      fix: 'Run it in a Linux virtual machine. Every other command works here.',
    });
  }
  if (uid !== 0) {
    throw new GarboardError('lab-needs-root', 'the lab needs root, to make namespaces, mounts and cgroups', {
      fix: 'Run the command again with sudo.',
    });
  }
}
