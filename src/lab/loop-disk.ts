import { existsSync } from 'node:fs';
import { readdir, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { exec } from '../system/exec.ts';
import { GIBIBYTE } from '../util/bytes.ts';
import { naturalOrder } from '../util/compare.ts';
import { dataDirectory, type Lab, type LabHost } from './layout.ts';

const DISK_BYTES = 8 * GIBIBYTE;

export interface Device {
  path: string;
  type: 'b' | 'c';
  major: number;
  minor: number;
}

// Outside the host's own folder: like a volume, a disk outlasts a re-imaging.
async function imagesOf(id: string, prefix = ''): Promise<string[]> {
  const names = existsSync(dataDirectory(id)) ? await readdir(dataDirectory(id)) : [];
  return names
    .filter((name) => name.startsWith(prefix) && name.endsWith('.img'))
    .sort(naturalOrder)
    .map((name) => join(dataDirectory(id), name));
}

/** Returns the path that the new, blank disk has from the host's next boot. */
export async function addDisk(lab: Lab, host: LabHost): Promise<string> {
  const number = (await imagesOf(lab.id, `${host.name}.`)).length + 1;
  const image = join(dataDirectory(lab.id), `${host.name}.${number}.img`);
  await writeFile(image, '');
  await truncate(image, DISK_BYTES);
  return `/dev/disk${number}`;
}

/** The only block devices that the host may open. */
export async function attachDisks(lab: Lab, host: LabHost): Promise<Device[]> {
  const devices: Device[] = [];
  for (const image of await imagesOf(lab.id, `${host.name}.`)) {
    const { rdev } = await stat((await exec('losetup', ['--find', '--show', '--nooverlap', image])).trim());
    // As the kernel packs a device number.
    const [major, minor] = [(rdev >> 8) & 0xfff, (rdev & 0xff) | ((rdev >> 12) & 0xfff00)];
    devices.push({ path: `/dev/disk${devices.length + 1}`, type: 'b', major, minor });
  }
  return devices;
}

export async function detachDisks(id: string): Promise<void> {
  for (const image of await imagesOf(id)) {
    const loops = await exec('losetup', ['--noheadings', '--output', 'NAME', '--associated', image]);
    for (const loop of loops.split('\n').filter(Boolean)) await exec('losetup', ['--detach', loop]);
  }
}
