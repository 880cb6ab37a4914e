import { STATE } from '../paths.ts';
import type { UnitName } from '../units.ts';
import type { CertificateName } from './certificates.ts';

/** The code that only core hosts run, which `scripts/bundling.js` builds into a file beside the daemon's. */
export const CORE_HOST_FILE = 'daemon-core-host.mjs';
/** `remove.sh` knows this folder by heart. */
export const UPKEEP_STATE = `${STATE}/upkeep`;
export const UPKEEP_HISTORY = `${UPKEEP_STATE}/history.json`;

/** Below this, the hosts could not renew a certificate and take it up in time. */
export const MIN_RENEWED_SECONDS = 300;

export interface HostAddress {
  name: string;
  ip: string;
}

/** What a unit needs, beside the new file, to use a renewed certificate. */
export type TakeUp = { certificate: CertificateName } & (
  | { by: 'reload' }
  /** It shows the certificate only as it connects to this port, and looks at the file every five minutes. */
  | { by: 'reconnecting'; port: number }
  /** The API server on this port fails the first request that it makes to a kubelet with a new one. */
  | { by: 'calling-kubelet'; port: number }
  /** Only if it goes on showing the former one on this port, as a kubelet before 1.35 does to callers that use its address. */
  | { by: 'restart'; port: number }
);

/** What the daemon's job `upkeep` is started with. The last three are paths. */
export interface UpkeepStart extends HostAddress {
  isCore: boolean;
  /** The core hosts' port. */
  port: number;
  metricsPort: number;
  /** It reads the `UpkeepSettings` there again for each pass, so that a change restarts nothing. */
  settings: string;
  /** Gets a line for each thing that it cannot do. */
  faults: string;
  /** Gets a line for each unit that awaits a restart: its name, its process ID, and the end of the certificate that it shows. */
  awaited: string;
}

export interface UpkeepSettings {
  /** The control-plane hosts. */
  signers: HostAddress[];
  takeUps: (TakeUp & { unit: UnitName })[];
  core?: CoreSettings;
}

export interface CoreSettings {
  /** Those whose disks are watched. */
  folders: string[];
  etcd: {
    port: number;
    /** Absent if there is none. */
    quota?: number;
    /** Kubernetes drops etcd's history every few minutes, unless it is told not to. */
    mayCompact: boolean;
    /** Only where a member runs. */
    dataDir?: string;
  };
  /** Only on a control-plane host. It is restarted this long before the certificate in its memory ends. */
  apiServer?: { port: number; marginDays: number };
  watchesBackups: boolean;
  /** The path of a JSON file with the `Webhook`. */
  webhook?: string;
}

export interface Webhook {
  url: string;
  format: 'alertmanager' | 'text';
  proxyVariables: Record<string, string>;
  /** The paths at which a system may keep the CAs that it trusts. */
  trustStores: string[];
}
