import type { AppliedSettings } from '../cluster/host-settings.ts';
import type { AuthorityName, CertificateSpec, KeyFingerprints } from '../cluster/keys.ts';
import type { HostFacts } from '../cluster/observed.ts';
import type { Settings } from '../cluster/settings.ts';
import type { UnitName } from '../cluster/units.ts';
import type { SiteHost } from '../schema/site.ts';
import type { Architecture, ArtifactRef, OwnRef, Versions } from '../versions/software.ts';

export interface Backend {
  name: string;
  ip: string;
}

/** What every host's files depend on. */
export interface ClusterSpec extends Settings {
  versions: Versions;
  /** Of garboard, whose own programs the hosts run. */
  release: string;
  /** The version of the Node.js that runs those. */
  nodejs: string;
  keys: KeyFingerprints;
  certificateSerial?: number;
  /** The API servers that the load balancers list. */
  apiServers: Backend[];
  /** The members that the etcd frontend lists. */
  etcdVoters: Backend[];
  /** The addresses of the `lb` hosts. */
  loadBalancers: string[];
  /** The addresses that a firewall lets through to etcd. */
  etcdClients: string[];
  /** The addresses of the hosts that are not Nodes. */
  otherHosts: string[];
  storageHosts: Pick<SiteHost, 'name' | 'ip' | 'roles'>[];
  /** The site has NetworkPolicy on, and the Nodes are not to enforce it yet. */
  defersPolicies?: true;
  /** It has had the defaults that could evict or break pods since its bootstrap. */
  hasStrictDefaults?: true;
  /** kubeadm made it. */
  wasAdopted?: true;
  /** Some of kubeadm's components may still run or come back, so garboard's defaults wait. */
  isAdopting?: true;
  /** The add-ons' images, where a bundle has them. */
  addonImages?: string[];
}

/** What one host's files depend on besides. No other worker appears here, so adding one changes no other. */
export interface HostSpec
  extends Omit<SiteHost, 'ssh' | 'disks'>,
    Pick<
      HostFacts,
      | 'cgroupV2'
      | 'inContainer'
      | 'resolvConf'
      | 'hasFirewalld'
      | 'hasAppArmor'
      | 'raInterfaces'
      | 'hasClosedEtcdPath'
      | 'managers'
    > {
  arch: Architecture;
  sshPorts: number[];
  /** As a power of two, so that the few megabytes by which two boots differ change nothing. */
  memoryClass?: number;
  /** The pods' MTU, where another Node's link is narrower than this one's. */
  narrowedMtu?: number;
  /** The addresses that must get past its ufw to the API. */
  ufwPeers?: string[];
  /** Its version, if the host is to have it. */
  crictl?: string;
  /** The artifacts' runc cannot run here. */
  usesSystemRunc?: true;
  /** The CNI plug-ins and registry settings that it had before its adoption, and keeps. */
  foreignFiles?: string[];
  /** Addresses of the etcd members that this host's API server uses. */
  etcdServers: string[];
  /** Its member runs without etcd's corruption checks, and cannot be spared for the restart that turns them on. */
  defersCorruptionChecks?: true;
  /** The recipes of the registry logins that stay as they are, by path. */
  keptLogins?: Record<string, string>;
  /** On a control-plane host that runs the join service. `systems` are those whose OS packages it keeps. */
  service?: { site: string; systems: string[] };
  storage?: HostStorage;
}

/** A host's part in the volumes. The `nfs` host alone knows of every Node. */
export interface HostStorage {
  nfs?: { exports: { name: string; rootSquash: boolean }[]; clients: string[] };
  mounts?: { name: string; servers: string[] }[];
}

export type KeyItem =
  /** `cert` is every CA that is trusted, and `signer` the one that `key` belongs to. */
  | { item: 'authority-cert' | 'authority-signer' | 'authority-key'; authority: AuthorityName }
  | { item: 'service-account-key' | 'service-account-public-key' | 'encryption-config' };

/** Secrets appear only as instructions, which the runner follows at the moment of writing. */
export type FileContent =
  | { kind: 'text'; text: string }
  /** Holds a secret from the site file. */
  | { kind: 'secret-text'; text: string }
  | { kind: 'link'; target: string }
  | { kind: 'artifact'; ref: ArtifactRef | OwnRef }
  | ({ kind: 'cluster-key' } & KeyItem)
  /** The two files of a pair have one recipe, and are written together. */
  | { kind: 'certificate' | 'private-key'; spec: CertificateSpec }
  /** A certificate and its key. */
  | { kind: 'pem'; spec: CertificateSpec }
  | { kind: 'kubeconfig'; spec: CertificateSpec; cluster: string; server: string };

export interface DesiredFile {
  path: string;
  mode: number;
  /** The digest of all that the file is made from. */
  recipe: string;
  content: FileContent;
  /** Someone else's file at this path is set aside, and comes back when this one is removed. */
  keepsOriginal?: boolean;
}

/** The files that one component puts on a host. */
export interface Part {
  /** What the unit reads, its own unit file included. */
  inputs: DesiredFile[];
  /** Files that no running unit depends on. */
  extras?: DesiredFile[];
  /** Inputs that the unit can take up without a restart. */
  reloads?: string[];
}

export interface UnitPart extends Part {
  unit?: UnitName;
}

export interface DesiredUnit {
  name: UnitName;
  inputs: string[];
  /** Inputs that no other unit reads and that hold no cluster key: written at its restart, and rolled back if that fails. */
  ownInputs: string[];
  reloads: string[];
  digest: string;
}

export interface DesiredImage {
  name: string;
  archive: string;
}

export interface DesiredHost {
  files: Map<string, DesiredFile>;
  units: DesiredUnit[];
  images: DesiredImage[];
  /** The site's own. Their files are among `files`. */
  settings?: AppliedSettings;
}
