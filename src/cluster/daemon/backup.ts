/** The code of the job `backup`, which `scripts/bundling.js` builds into a file beside the daemon's. */
export const BACKUP_JOB_FILE = 'daemon-backup.mjs';

/** What the daemon's job `backup` is told. */
export interface BackupSettings {
  folder: string;
  keep: number;
  reserves: Reserves;
  s3?: S3Location & {
    /** The path of a JSON file with the `S3Credentials`. */
    credentials: string;
    /** The paths at which a system may keep the CAs that it trusts. */
    trustStores: string[];
  };
}

/** Who else needs free space on this host. */
export interface Reserves {
  /** Absent on a host with no member. `quota` is absent if there is no limit. */
  etcd?: { dataDir: string; quota?: number };
  /** The kubelet evicts pods once the file system of `folder` has less than this free. */
  evictions: ({ folder: string } & ({ bytes: number } | { percent: number }))[];
}

export interface S3Location {
  /** Of the bucket, path-style. */
  url: string;
  /** Empty, or with a slash at its end. */
  prefix: string;
  region: string;
}

export interface S3Credentials {
  accessKeyId: string;
  secretAccessKey: string;
}

export interface S3Object {
  name: string;
  size: number;
}
