import type { Site } from '../schema/site.ts';
import { ARTIFACTS, BIN, CNI_BIN, KUBERNETES, STATE, UNITS } from './paths.ts';

export type FolderUse =
  'binaries' | 'links' | 'plugins' | 'units' | 'settings' | 'state' | 'etcd' | 'kubelet' | 'images';

/** Where garboard writes on a host. */
export const foldersOf = ({ etcd, nodes }: Pick<Site, 'etcd' | 'nodes'>): Record<FolderUse, string> => ({
  binaries: ARTIFACTS,
  links: BIN,
  plugins: CNI_BIN,
  units: UNITS,
  settings: KUBERNETES,
  state: STATE,
  etcd: etcd.dataDir,
  kubelet: nodes.kubeletDir,
  images: nodes.containerdDir,
});
