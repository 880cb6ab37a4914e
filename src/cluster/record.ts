import * as z from 'zod';
import { ROLES, STORAGE_ROLES } from '../schema/roles.ts';
import { SOFTWARE } from '../versions/software.ts';
import { ADOPTION_PHASES } from './adoption.ts';
import { ROTATION_PHASES, ROTATIONS } from './key-changes.ts';
import { keyFingerprintsSchema } from './keys.ts';
import { servedEntrySchema } from './served.ts';

/** Raise it, and add a migration, whenever a stored record would no longer pass the schema or an older release would misread it. */
export const RECORD_VERSION = 2;

const roles = z.array(z.enum(ROLES));

const recordedHost = z.object({
  name: z.string(),
  ip: z.string(),
  externalIp: z.string().optional(),
  roles,
  /** The host's own overrides. Paths are left out: they belong to one operator's machine. */
  ssh: z.object({
    address: z.string().optional(),
    user: z.string().optional(),
    port: z.number().optional(),
    bastion: z.string().optional(),
  }),
  /** Its other keys in the site file, with no secret. */
  settings: z.record(z.string(), z.unknown()).optional(),
  /** A host that joins by script is listed before it does. This is set once it has been reached. */
  joined: z.literal(true).optional(),
  /** Of a Node's link, which counts for the others while it is unreachable too. */
  mtu: z.number().optional(),
});

const versions = z.record(z.enum(SOFTWARE), z.string());

const operation = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('founding'), token: z.string() }),
  /** `source` is the snapshot's digest, or `salvage`. Until its data is in place there is no etcd cluster ID. */
  z.object({ kind: z.literal('restoring'), token: z.string(), source: z.string(), revisionBump: z.number() }),
]);

const behindHost = z.object({
  name: z.string(),
  /** The oldest that it may still run. */
  versions: versions.optional(),
  /** Those of which it missed a phase. */
  rotations: z.array(z.enum(ROTATIONS)).optional(),
  /** The fingerprint of the cluster's CA that it was left with. */
  authority: z.string().optional(),
  /** A rotation could not restart its pods. */
  hasOldPods: z.literal(true).optional(),
});

const clusterRecord = z.object({
  /** Among differing records the highest epoch wins, then the highest serial. */
  epoch: z.number(),
  serial: z.number(),
  /** The release that wrote it. */
  garboard: z.string(),
  /** The release that created the cluster, from 0.3.0 on. Only such a cluster has the defaults that could disturb pods. */
  bootstrappedBy: z.string().optional(),
  /** kubeadm made the cluster. */
  adopted: z.literal(true).optional(),
  /** Until every component has moved, and the way back has been given up. */
  adoption: z.enum(ADOPTION_PHASES).optional(),
  /** When the first of kubeadm's own certificates expires. Nothing renews them, and an undo goes back to them. */
  wayBackEnds: z.number().optional(),
  operation: operation.optional(),
  /** While some hosts may still run the versions from before `versions`. */
  upgrade: z.object({ from: versions }).optional(),
  rotation: z.object({ what: z.enum(ROTATIONS), phase: z.enum(ROTATION_PHASES) }).optional(),
  /** `job` is the digest of the hosts and the work, by which a rerun knows its own. */
  maintenance: z.object({ job: z.string(), pending: z.array(z.string()) }).optional(),
  /** Hosts that are out for maintenance, and that `apply` leaves alone. */
  held: z.array(z.string()).optional(),
  /** Hosts that an upgrade or a rotation went on without, until they have caught up. */
  behind: z.array(behindHost).optional(),
  /** The run that last finished such a job, which tells that run not to begin it again. */
  lastRun: z.string().optional(),
  /** Raised to reissue every certificate. */
  certificateSerial: z.number().optional(),
  etcdClusterId: z.string().optional(),
  /** The etcd clusters that restores replaced. Their data is moved aside wherever it turns up. */
  formerEtcdClusterIds: z.array(z.string()).optional(),
  /** By how much restores have raised etcd's revision in all, which the next one must exceed. */
  revisionBumps: z.number().optional(),
  /** Hosts that missed a restore. They stay out of the load balancers until they have been stopped. */
  fenced: z.array(z.string()).optional(),
  /** etcd's voting members when last seen, for the times when etcd cannot be asked. */
  voters: z.array(z.object({ name: z.string(), ip: z.string() })),
  /** A host or role that is on its way in or out is listed until it is done. */
  hosts: z.array(recordedHost),
  /** Hosts that were removed while they were unreachable, and so still hold their keys. */
  abandoned: z.array(z.object({ name: z.string(), ip: z.string(), roles, at: z.number() })),
  /** The hosts and labels that came through `serve`. */
  served: z.record(z.string(), servedEntrySchema).optional(),
  /** An add-on is listed from before its install until it has been removed. */
  addons: z.array(z.string()).optional(),
  /** A volume is listed until its PersistentVolume has gone. `hosts` had a replica when last seen. */
  volumes: z
    .array(
      z.object({ name: z.string(), type: z.enum(STORAGE_ROLES), rootSquash: z.boolean(), hosts: z.array(z.string()) }),
    )
    .optional(),
  /** The merged site, less its hosts and the settings of one operator's machine. */
  settings: z.looseObject({
    network: z.looseObject({ pods: z.string(), services: z.string(), backend: z.string() }),
    api: z.looseObject({ port: z.number() }),
  }),
  versions,
  keys: keyFingerprintsSchema,
});

export const hostRecordSchema = z.object({
  version: z.literal(RECORD_VERSION),
  uid: z.string(),
  site: z.string(),
  host: z.object({ name: z.string(), machineId: z.string(), roles }),
  resetting: z.literal(true).optional(),
  /** On core hosts only. */
  cluster: clusterRecord.optional(),
});

export type RecordedHost = z.infer<typeof recordedHost>;
export type Behind = z.infer<typeof behindHost>;
export type ClusterRecord = z.infer<typeof clusterRecord>;
export type Volume = NonNullable<ClusterRecord['volumes']>[number];
export type HostRecord = z.infer<typeof hostRecordSchema>;
