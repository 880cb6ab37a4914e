import { digestOf } from '../util/digest.ts';

export const STORAGE_LABEL = 'garboard/storage';
export const LOCAL_CLASS = 'node-local';
export const MAX_COPIES = 3;

/** What a host has of volumes. */
export interface StorageState {
  /** The NFS volumes whose folder is here. */
  folders: string[];
  /** The GlusterFS volumes that this Node has mounted. */
  mounts: string[];
  /** Those of `local`, `nfs` and `glusterfs` that hold a volume's folder, in use or not. */
  data?: string[];
  gluster?: PoolView;
}

/** A pool as one host's glusterd knows it. */
export interface PoolView {
  /** Absent until it first has a peer or a volume. */
  uuid?: string;
  peers: string[];
  volumes: Record<string, GlusterVolume>;
}

export interface GlusterVolume {
  /** Rises with each change. */
  version: number;
  started: boolean;
  copies: Brick[];
  options: Record<string, string>;
  /** Whether a process serves this host's brick. */
  served: boolean;
  /** Whether this host's brick has writes that another lacks. */
  healing: boolean;
}

/** One replica of a GlusterFS volume. */
export interface Brick {
  ip: string;
  path: string;
  /** Its host's glusterd, which is another after a re-image. */
  uuid: string;
}

/** How one brick is doing, as the pool says. `pending` is absent while it is down. */
export interface BrickHealth {
  ip: string;
  pending?: number;
}

/** None of these deletes or moves a volume's data. */
export type StorageOperation =
  | { operation: 'make-folder' | 'start'; volume: string }
  | { operation: 'forget-pool' }
  | { operation: 'probe'; ip: string; uuid: string }
  | { operation: 'detach'; uuid: string }
  | { operation: 'create'; volume: string; on: Omit<Brick, 'path'>[] }
  | { operation: 'set'; volume: string; options: Record<string, string> }
  | { operation: 'add-copy'; volume: string; on: Omit<Brick, 'path'>; copies: number }
  | { operation: 'drop-copy'; volume: string; copy: Brick; copies: number };

/** It is a part of every file handle that clients hold, so it follows from the name alone. */
export const exportIdOf = (volume: string): number => 1 + (Number.parseInt(digestOf(volume).slice(0, 8), 16) % 65535);
