import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { GarboardError } from '../../errors/error.ts';
import { isOnPath } from '../../system/apt.ts';
import { lastLines, tryExec } from '../../system/exec.ts';
import { type Architecture, IMAGE_FILE, SOFTWARE_FILES } from '../../versions/software.ts';
import type { ImageRef } from '../images/archive.ts';
import { buildImage } from '../images/build.ts';
import type { Delivered, Workspace } from '../source.ts';

const PLATFORMS: Record<Architecture, string> = { amd64: 'linux-64', arm64: 'linux-aarch64' };
const PACKAGES = {
  kubernetes: ['kubernetes-server', 'kubernetes-node', 'kubernetes-client'],
  coredns: ['coredns'],
  helm: ['kubernetes-helm'],
};

// Two runs would only wait for each other's lock on micromamba's package cache.
const oneAtATime = pLimit(1);

export async function deliverKubernetes(
  version: string,
  arch: Architecture,
  workspace: Workspace,
): Promise<Delivered[]> {
  const bin = await install('kubernetes', version, arch, workspace);
  return SOFTWARE_FILES.kubernetes.map((file) => ({
    ref: { component: 'kubernetes', version, arch, file },
    path: join(bin, file),
  }));
}

export async function deliverCoreDns(version: string, arch: Architecture, workspace: Workspace): Promise<Delivered[]> {
  const bin = await install('coredns', version, arch, workspace);
  const ref: ImageRef = { component: 'coredns', version, arch, file: IMAGE_FILE };
  const path = join(workspace.folder, IMAGE_FILE);
  await buildImage(path, ref, join(bin, 'coredns'));
  return [{ ref, path }];
}

export const deliverPackagedHelm = async (version: string, arch: Architecture, workspace: Workspace): Promise<string> =>
  join(await install('helm', version, arch, workspace), 'helm');

/** For the lab. */
export const deliverKubeadm = async (version: string, arch: Architecture, workspace: Workspace): Promise<string> =>
  join(await install('kubernetes', version, arch, workspace), 'kubeadm');

/** Returns the folder of the binaries. */
async function install(
  component: keyof typeof PACKAGES,
  version: string,
  arch: Architecture,
  workspace: Workspace,
): Promise<string> {
  const search = `micromamba search -c conda-forge --platform ${PLATFORMS[arch]} ${PACKAGES[component][0]}`;
  const request = {
    what: `${component} ${version}`,
    specs: PACKAGES[component].map((name) => `${name}==${version}`),
    folders: ['bin'],
    fix: `Set versions.${component} to a version that \`${search}\` lists, or set artifacts.source to upstream.`,
  };
  await installPackages(request, arch, workspace);
  return join(workspace.folder, 'bin');
}

interface PackageRequest {
  what: string;
  specs: string[];
  /** The folders of the environment that are moved into the workspace. */
  folders: string[];
  /** The prefix that is written into files which name their own place. */
  relocateTo?: string;
  fix: string;
}

export async function installPackages(
  { what, specs, folders, relocateTo, fix }: PackageRequest,
  arch: Architecture,
  { folder, signal }: Workspace,
): Promise<void> {
  if (!(await isOnPath('micromamba'))) {
    throw new GarboardError(
      'program-missing',
      'the packages source needs micromamba, which is not installed on this machine',
      {
        fix: 'Install micromamba and add it to PATH, or set artifacts.source to upstream.',
      },
    );
  }
  const prefix = join(folder, 'env');
  const args = [
    ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'],
    // Copies, because a hard link would let damage to one cache reach the other.
    ['--platform', PLATFORMS[arch], '--no-deps', '--always-copy'],
    relocateTo ? ['--relocate-prefix', relocateTo] : [],
    specs,
  ].flat();
  const { code, stdout, stderr } = await oneAtATime(() => tryExec('micromamba', args, { signal }));
  if (code !== 0) {
    const evidence = lastLines(stderr || stdout);
    throw new GarboardError('package-unavailable', `cannot get ${what} for ${arch} from conda-forge`, {
      evidence,
      fix,
    });
  }
  for (const name of folders) await rename(join(prefix, name), join(folder, name));
  // Takes the environment off the user's list of environments.
  await oneAtATime(() => tryExec('micromamba', ['env', 'remove', '--yes', '--prefix', prefix], { signal }));
}
