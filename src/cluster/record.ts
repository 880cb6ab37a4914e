import { z } from 'zod';
import { COMPONENTS } from '../versions/components.ts';
import { keyPrintsSchema } from './keys.ts';

export const RECORD_VERSION = 1;

const roles = z.array(z.enum(['control-plane', 'etcd', 'worker']));

const recordedHost = z.object({
  name: z.string(),
  ip: z.string(),
  externalIp: z.string().optional(),
  roles,
  /** The host's own overrides. Paths are left out: they belong to one operator's machine. */
  ssh: z.object({ address: z.string().optional(), user: z.string().optional(), port: z.number().optional() }),
});

const clusterRecord = z.object({
  /** Among differing records the highest epoch wins, then the highest serial. */
  epoch: z.number(),
  serial: z.number(),
  /** The release that wrote it. */
  garboard: z.string(),
  /** The operation in progress. */
  operation: z.object({ kind: z.literal('founding'), token: z.string() }).optional(),
  etcdClusterId: z.string().optional(),
  /** etcd's voting members when last seen, for the times when etcd cannot be asked. */
  voters: z.array(z.object({ name: z.string(), ip: z.string() })),
  /** A host or role that is on its way in or out is listed until it is done. */
  hosts: z.array(recordedHost),
  /** Hosts that were removed while they did not answer, and so still hold their keys. */
  abandoned: z.array(z.object({ name: z.string(), ip: z.string(), roles, at: z.number() })),
  /** The merged site, less its hosts and the settings of one operator's machine. */
  settings: z.looseObject({
    network: z.looseObject({ pods: z.string(), services: z.string(), backend: z.string() }),
    api: z.looseObject({ port: z.number() }),
  }),
  versions: z.record(z.enum(COMPONENTS), z.string()),
  keys: keyPrintsSchema,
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
export type ClusterRecord = z.infer<typeof clusterRecord>;
export type HostRecord = z.infer<typeof hostRecordSchema>;
