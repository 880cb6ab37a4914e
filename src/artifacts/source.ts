import { type ArtifactRef, type ExtraRef, IMAGE_FILE } from '../versions/software.ts';

/** Says how to get a file, and does no I/O itself. */
export type Source = (ref: ArtifactRef) => Shipment;

/** One piece of work that yields one file or several: a download, an archive, a set of packages. */
export interface Shipment {
  /** Shown as progress. Files whose shipments have the same name share one delivery. */
  name: string;
  deliver: (workspace: Workspace) => Promise<Delivered[]>;
}

export interface Workspace {
  /** Empty, on the cache's file system, and removed afterwards. */
  folder: string;
  signal: AbortSignal | undefined;
  progress: (bytes: number, total: number | undefined) => void;
  note: (message: string) => void;
}

export interface Delivered {
  /** With the version that was found, which for a package may not be the one asked for. */
  ref: ArtifactRef;
  /** A file in the workspace, which the cache moves away. */
  path: string;
}

export function nameOf({ component, version, arch, file }: ArtifactRef | ExtraRef): string {
  return `${file === IMAGE_FILE ? component : file} ${version} ${arch}`;
}

/** Names a file in the cache's index and in the lock file. */
export function keyOf({ component, version, arch, file }: ArtifactRef | ExtraRef): string {
  return `${component}/${version}/${arch}/${file}`;
}
