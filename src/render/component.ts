import type { HostFacts, KubeObject } from '../cluster/observed.ts';
import type { OsPackage } from '../cluster/packages.ts';
import type { Settings } from '../cluster/settings.ts';
import type { UnitName } from '../cluster/units.ts';
import type { TakeUp } from '../cluster/upkeep/settings.ts';
import type { StorageRole } from '../schema/roles.ts';
import type { SiteHost } from '../schema/site.ts';
import type { ImageSoftware } from '../versions/software.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';

/**
 * All that garboard knows of one thing that it puts on hosts. The planner, the firewall, the preflight, `status`, the
 * removal and the tables in the docs follow from this.
 */
export interface Component {
  /** For the docs: which hosts `runsOn` chooses, and what it does there. A plan repeats the job of a setup unit. */
  docs: { hosts: string; job: string };
  runsOn: (host: HostIdentity, site: Settings) => boolean;
  /** Undefined while it has nothing to do on that host. `neighbours` are all components that run there. */
  files?: (cluster: ClusterSpec, host: HostSpec, neighbours: readonly Component[]) => Part | undefined;
  unit?: Unit;
  ports?: (site: Settings, host: HostIdentity) => Port[];
  needs?: Need[];
  /** Its RBAC. They are applied once the API answers, and deleted once no host runs it. A unit that may have `after` waits for them. */
  objects?: KubeObject[];
  /** Loaded into containerd, and pinned. */
  images?: ImageSoftware[];
}

export type HostIdentity = Pick<SiteHost, 'name' | 'ip' | 'roles' | 'group' | 'join'>;

export type Unit = UnitTraits &
  (
    | { name: 'etcd'; rollout: 'etcd'; after?: undefined }
    | { name: 'kube-apiserver'; rollout: 'api-server'; after?: undefined }
    | { rollout: 'setup' | 'controller'; after?: undefined }
    /** `after` must be healthy before it starts or restarts. A unit named there comes earlier in the index. */
    | { rollout: 'serial' | 'relay' | 'node'; after?: Prerequisite[] }
  );

interface UnitTraits {
  name: UnitName;
  probe: (host: ProbeTarget) => Probe;
  /**
   * When `apply` restarts it although nothing has changed. By default, only if it is hung, since most units are also
   * unhealthy while they wait for another.
   */
  restartsWhen?: 'hung' | 'unhealthy' | 'never';
  /** The release that added it to such a host. A cluster that an earlier one last changed is healthy without it. */
  since?: (site: Settings, facts: Pick<HostFacts, 'hasFirewalld'>) => string;
  /** Whether its Node is not Ready without it. */
  affectsReadiness?: true;
  /** A URL that depends on no other host. On a core host, the health check restarts the unit if it gets no answer there. */
  liveness?: (host: ProbeTarget) => string;
  /** On loopback. With `monitoring`, a Node or etcd host passes them on, to a job in `desired/addons/prometheus.ts`. */
  metrics?: (site: Settings) => { job: string; port: number; tls?: true };
  /** Only for the certificates that it does not read again by itself at once. */
  takesUp?: (site: Settings) => TakeUp[];
  /** Further services of its own, whose logs `diagnose` gathers. */
  helpers?: string[];
  /** Bash that undoes what its files and its stop do not. It must be safe to run again. */
  teardown?: { beforeStop?: string; afterStop?: string };
}

export type Rollout =
  /** On all hosts at once, before any other unit. It interrupts nothing. */
  | 'setup'
  /** One member at a time, under the quorum rules. */
  | 'etcd'
  /** One at a time, and never the last one that answers. */
  | 'api-server'
  /** On control-plane hosts only, after the API server of its own host. It stops with that. */
  | 'controller'
  /** Starts on all hosts at once, and restarts on one at a time. */
  | 'serial'
  /** Like `serial`, but it carries garboard's commands to other hosts, and so restarts after their steps. */
  | 'relay'
  /** On Nodes only, with the other units of its Node, in batches of `upgrade.maxUnavailable`. */
  | 'node';

export type Prerequisite =
  /** Some API server answers. */
  | 'api'
  /** The same for its first start. Once it runs, every API server that it is about to be told of. */
  | 'api-servers'
  /** That unit on its own host. */
  | UnitName
  /** Not a `node` unit: Nodes go in batches. */
  | { onEveryHost: UnitName };

export interface ProbeTarget {
  ip: string;
  api: Pick<Settings['api'], 'port' | 'address'>;
  etcd: Pick<Settings['etcd'], 'clientPort' | 'peerPort'>;
}

export type Probe =
  /** Answers 200. Its certificate is not checked. */
  | { kind: 'http'; url: string }
  /** Answers a CRI request. */
  | { kind: 'cri'; socket: string }
  | { kind: 'tcp'; ip: string; port: number }
  /** Succeeds when it is run with `check`. */
  | { kind: 'script'; path: string }
  /** Starts with the host's uptime at which it was written, which must be recent. An empty one need only exist. */
  | { kind: 'heartbeat'; path: string }
  /** Exists. This proves the least, so use it only for a unit that takes no requests. */
  | { kind: 'file'; path: string };

export interface Port {
  /** Also a comment in the firewall's rules, unless it is on loopback. */
  what: string;
  protocol: 'tcp' | 'udp';
  port: number;
  /** For a range, of which it takes those that are free. */
  lastPort?: number;
  /** The key of the site file that chooses it. */
  setting?: string;
  /** Absent where it listens on every address. */
  address?: string;
  /** Whom the firewall lets through. Absent for one on loopback. */
  clients?: 'etcd-clients' | 'cluster' | 'anyone';
  /** All works without it, so nothing is refused for its sake. */
  isOptional?: true;
  /** What is lost if the site's firewall closes it. Without this, such a site is invalid. */
  ifClosed?: string;
  /** It trusts whoever reaches it, so the daemon closes it to all but the cluster, also with no firewall. */
  unauthenticated?: 'tunnel' | 'storage' | 'metrics';
}

export const loopbackPort = (what: string, port: number): Port => ({
  what,
  protocol: 'tcp',
  port,
  address: '127.0.0.1',
});

export const loopbackProbe = (port: number, path: string): Probe => ({
  kind: 'http',
  url: `http://127.0.0.1:${port}${path}`,
});

export type Need = (
  | { package: OsPackage }
  /** `path` shows that it is there, be it loaded or built in. */
  | { module: string; path: string }
  /** Set to 1. */
  | { sysctl: string }
  | { selinuxBoolean: string }
) & {
  when?: (site: Settings, facts: Pick<HostFacts, 'hasFirewalld' | 'hasAppArmor' | 'managers'>) => boolean;
  /** Only for a site with a host in one of these roles. Storage's packages are large, so bundles go by this too. */
  forStorage?: readonly StorageRole[];
  /** The bundles of earlier releases lack it, so their hosts must do without. */
  since?: string;
};
