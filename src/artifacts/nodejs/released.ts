import { GarboardError } from '../../errors/error.ts';
import { type Architecture, NODE_PLATFORMS, NODEJS_VERSION, nodeRef } from '../../versions/software.ts';
import type { UpstreamSettings } from '../artifact-store.ts';
import type { Workspace } from '../source.ts';
import { baseOf, revealed } from '../upstream/access.ts';
import { HttpStatusError } from '../upstream/download.ts';
import { fetchRelease, type Release } from '../upstream/releases.ts';

export function nodeRelease(arch: Architecture): Required<Release> {
  const name = `node-v${NODEJS_VERSION}-${NODE_PLATFORMS[arch]}`;
  return {
    folder: `nodejs.org/dist/v${NODEJS_VERSION}`,
    file: `${name}.tar.gz`,
    checksums: 'SHASUMS256.txt',
    within: `${name}/bin`,
  };
}

export async function deliverReleasedNode(
  arch: Architecture,
  { mirror, trustedCas = [] }: UpstreamSettings,
  workspace: Workspace,
): Promise<string> {
  const ref = nodeRef(NODEJS_VERSION, arch);
  const access = { base: mirror ? baseOf(mirror, 'mirror') : 'https://', cas: revealed(trustedCas) };
  try {
    const [path = ''] = await fetchRelease(ref, { ...nodeRelease(arch), files: [ref.file] }, access, workspace);
    return path;
  } catch (cause) {
    if (!(cause instanceof HttpStatusError) || cause.status !== 404) throw cause;
    throw new GarboardError('version-unavailable', `cannot find Node.js ${ref.version} for ${arch}: ${cause.message}`, {
      fix: 'Add this release to the mirror, or set artifacts.node to a Node.js binary for the hosts.',
      cause,
    });
  }
}
