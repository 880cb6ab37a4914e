import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { exec } from '../../system/exec.ts';
import { type Architecture, IMAGE_FILE, SOFTWARE_FILES } from '../../versions/software.ts';
import { buildImage } from '../images/build.ts';
import type { Delivered, Workspace } from '../source.ts';
import { openApt, type Suite } from './apt.ts';

const SUITE: Suite = { vendor: 'Debian', name: 'trixie' };

/** `path` is the folder of a component's programs, or the one program of an image. */
const CONTENTS = [
  { component: 'etcd', packages: ['etcd-server', 'etcd-client'], path: 'usr/bin' },
  { component: 'containerd', packages: ['containerd'], path: 'usr/bin' },
  { component: 'runc', packages: ['runc'], path: 'usr/bin' },
  { component: 'cni', packages: ['containernetworking-plugins'], path: 'usr/lib/cni' },
  { component: 'pause', packages: ['catatonit'], path: 'usr/bin/catatonit' },
  { component: 'busybox', packages: ['busybox-static'], path: 'usr/bin/busybox' },
] as const;

export async function deliverDebian(arch: Architecture, workspace: Workspace): Promise<Delivered[]> {
  const apt = await openApt(SUITE, arch, workspace);
  // Without their dependencies.
  await apt.get(['download', ...CONTENTS.flatMap((contents) => contents.packages)]);
  const unpacking = CONTENTS.map((contents) => unpack(contents, arch, workspace));
  // The workspace goes once this returns, so no dpkg-deb may still be writing to it.
  await Promise.allSettled(unpacking);
  return (await Promise.all(unpacking)).flat();
}

async function unpack(
  { component, packages, path }: (typeof CONTENTS)[number],
  arch: Architecture,
  { folder, signal }: Workspace,
): Promise<Delivered[]> {
  const root = join(folder, component);
  const debs = (await readdir(folder)).filter((file) => packages.some((name) => file.startsWith(`${name}_`)));
  let version = '';
  for (const deb of debs) {
    await exec('dpkg-deb', ['--extract', join(folder, deb), root], { signal });
    version = upstreamVersionOf(await exec('dpkg-deb', ['--field', join(folder, deb), 'Version'], { signal }));
  }
  if (component === 'pause' || component === 'busybox') {
    const ref = { component, version, arch, file: IMAGE_FILE };
    await buildImage(join(root, IMAGE_FILE), ref, join(root, path));
    return [{ ref, path: join(root, IMAGE_FILE) }];
  }
  return SOFTWARE_FILES[component].map((file) => ({
    ref: { component, version, arch, file },
    path: join(root, path, file),
  }));
}

/** `1:1.7.24~ds1-6` is 1.7.24. */
export function upstreamVersionOf(debianVersion: string): string {
  return debianVersion.replace(/^\d+:/, '').replace(/[^\d.].*/s, '');
}
