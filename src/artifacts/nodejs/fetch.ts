import { type Architecture, NODEJS_VERSION, nodeRef } from '../../versions/software.ts';
import type { ArtifactStore, StoreOptions } from '../artifact-store.ts';
import type { Artifact } from '../cache.ts';

export type NodeSource = Pick<StoreOptions, 'source' | 'mirror' | 'trustedCas'>;

/** The Node.js that hosts run, as one executable file. Only a bundle may hold another version than the pinned one. */
export function fetchNode(
  store: ArtifactStore,
  settings: NodeSource,
  arch: Architecture,
  version = NODEJS_VERSION,
): Promise<Artifact> {
  return store.fetchExtra(nodeRef(version, arch), async (workspace) =>
    settings.source === 'packages'
      ? (await import('./packaged.ts')).deliverPackagedNode(arch, workspace)
      : (await import('./released.ts')).deliverReleasedNode(arch, settings, workspace),
  );
}
