import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { EXIT } from '../../errors/exit.ts';
import { sha256OfFile } from '../../system/digest.ts';
import { buildFolder, RUNTIME, usesSharedLibraries } from '../../system/runtime.ts';
import { once } from '../../util/once.ts';
import { type ArtifactRef, OWN_FILES, type OwnRef, osPackagesFile } from '../../versions/software.ts';
import type { ArtifactStore } from '../artifact-store.ts';
import type { Artifact } from '../cache.ts';

/** Every file that a host may need. */
export interface HostFiles extends ArtifactStore {
  fetch(ref: ArtifactRef | OwnRef): Promise<Artifact>;
  verify(ref: ArtifactRef | OwnRef): Promise<boolean>;
}

const PLATFORMS = { amd64: 'linux-x64', arm64: 'linux-arm64' };

const isOwn = (ref: ArtifactRef | OwnRef): ref is OwnRef => ref.component === 'garboard' || ref.component === 'image';

export async function artifactAt(path: string): Promise<Artifact> {
  const [{ size }, sha256] = await Promise.all([stat(path), sha256OfFile(path)]);
  return { path, size, sha256 };
}

/** Adds the files of the join service to a store. `node` stands in for the Node that runs this process. */
export function withOwnFiles(store: ArtifactStore, node: string | undefined): HostFiles {
  const found = new Map<string, Promise<Artifact>>();

  async function fetchOwn(ref: OwnRef): Promise<Artifact> {
    const { component, file, arch } = ref;
    if (component === 'image')
      return store.fetchExtra(ref, () => Promise.reject(new Error('only a bundle has images')));
    const packages = osPackagesFile('');
    const repository = file.startsWith(packages) && (await store.osPackages(file.slice(packages.length), arch));
    if (repository) return repository;
    const path = file === OWN_FILES.node ? (node ?? runningNode(arch)) : join(buildFolder(), file);
    return once(found, path, () => artifactAt(path)).catch((error: unknown) => {
      throw unfit(
        messageOf(error),
        path === node ? 'Check artifacts.node.' : 'Run the built garboard (dist/garboard.js), not its source files.',
      );
    });
  }

  return {
    ...store,
    fetch: (ref) => (isOwn(ref) ? fetchOwn(ref) : store.fetch(ref)),
    async verify(ref) {
      if (!isOwn(ref)) return store.verify(ref);
      found.clear();
      return false;
    },
  };
}

function runningNode(arch: OwnRef['arch']): string {
  const fix = `Unpack a release for ${PLATFORMS[arch]} from nodejs.org, and set artifacts.node to the path of its bin/node.`;
  if (RUNTIME.platform !== PLATFORMS[arch]) throw unfit(`the running Node.js is built for ${RUNTIME.platform}`, fix);
  if (usesSharedLibraries(process.config.variables))
    throw unfit('the running Node.js depends on shared libraries of this machine', fix);
  return process.execPath;
}

const unfit = (reason: string, fix: string): GarboardError =>
  new GarboardError('runtime-unfit', `the join service cannot be installed on the control-plane hosts: ${reason}`, {
    fix,
    exitCode: EXIT.invalid,
  });
