import type { Diagnostic } from '../errors/diagnostic.ts';
import type { UnitName } from './units.ts';

// A predecessor is kubeadm's form of a component. It can be detected, stopped and restored.

export const FORM_NAMES = { 'static-pod': 'static pod', unit: 'unit', 'daemon-set': 'DaemonSet' };
export type PredecessorForm = keyof typeof FORM_NAMES;

/** Those that are found on a host. kube-proxy's is in the API. */
export const HOST_PREDECESSORS: readonly UnitName[] = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'containerd',
  'kubelet',
];

/** What a unit was last healthy with, until garboard's own has been. So a rollback leads to the predecessor. */
export const PREDECESSOR = 'predecessor';

/** `prepare` ends with a backup. From `finish` on, there is no way back. */
export const ADOPTION_PHASES = ['prepare', 'move', 'undo', 'finish'] as const;
export type AdoptionPhase = (typeof ADOPTION_PHASES)[number];

export interface Predecessor {
  form: PredecessorForm;
  /** It has not been stopped for garboard's unit, or is back. Only then do the next two count. */
  inPlace: boolean;
  active: boolean;
  healthy: boolean;
}

export interface Predecessors {
  /** The host has written down what it needs for the way back, and keeps each file that garboard replaces. */
  isNoted: boolean;
  units: Partial<Record<UnitName, Predecessor>>;
}

/** What a predecessor runs with. Paths are the host's, also where a pod sees others. */
export interface Program {
  form: PredecessorForm;
  /** Its manifest or unit. */
  source: string;
  version?: string;
  flags: Record<string, string>;
  /** Flags that are given more than once. Their values are joined by commas. */
  repeated: string[];
  /** Its configuration file. For containerd, only what differs from the defaults. */
  config?: Record<string, unknown>;
  /** Those that may hold a login, such as a proxy's, are among them. */
  environment: Record<string, string>;
  /** Further containers of its pod. */
  sidecars: string[];
  /** The folders and files of its pod, the deepest first. */
  mounts?: { inside: string; outside?: string }[];
  /** The lines of its unit that set a limit or a slice. */
  limits?: string[];
}

/** A static pod that is no component's, such as kube-vip's. */
export interface OtherManifest {
  path: string;
  /** It defines the pod of this component again, as a forgotten copy does. */
  copies?: UnitName;
  usesSuperAdmin: boolean;
}

/** All that another installer runs on one host. */
export interface Installation {
  hostname: string;
  programs: Partial<Record<UnitName, Program>>;
  runc?: string;
  otherManifests: OtherManifest[];
  /** The names and addresses in the API server's certificate, and in etcd's. */
  apiNames: string[];
  etcdNames: string[];
  /** Paths in the API server's configuration files that lead elsewhere outside its pod. */
  podOnlyPaths: string[];
  /** When the first of the predecessors' certificates expires. */
  expires?: number;
}

/** The texts of one host's files. A key is whatever lies where one is expected. */
export interface FoundKeyFiles {
  authorities: Partial<Record<'cluster' | 'etcd' | 'frontProxy', { path: string; cert: string }[]>>;
  privateKeys: string[];
  /** These two on a control-plane host only. */
  serviceAccount?: { publicKey: string; key: string };
  encryption?: string;
}

/** What the planner knows of a cluster that kubeadm still runs alone. It holds no secret. */
export interface ForeignCluster {
  obstacles: Diagnostic[];
  /** By host. */
  programs: Record<string, Partial<Record<UnitName, Pick<Program, 'version' | 'flags' | 'config'>>>>;
  apiNames: Record<string, string[]>;
  otherManifests: Record<string, OtherManifest[]>;
  expires?: number;
}

export const KUBE_SYSTEM = 'kube-system';

const inKubeSystem = (apiVersion: string, kind: string, name: string) =>
  ({ apiVersion, kind, metadata: { name, namespace: KUBE_SYSTEM } }) as const;
const rbac = (kind: string, name: string) =>
  ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name } }) as const;

export const PROXY_DAEMON_SET = inKubeSystem('apps/v1', 'DaemonSet', 'kube-proxy');
/** Once the DaemonSet is fenced, it runs only on the Nodes with this label. */
export const PROXY_LABEL = 'garboard/kube-proxy-daemon-set';
/** On a fenced DaemonSet: its former update strategy. */
export const PROXY_FENCE = 'garboard/update-strategy';

/** They stay while the DaemonSet is the cluster's kube-proxy. */
export const PROXY_LEFTOVERS = [
  PROXY_DAEMON_SET,
  inKubeSystem('v1', 'ConfigMap', 'kube-proxy'),
  inKubeSystem('v1', 'ServiceAccount', 'kube-proxy'),
  rbac('ClusterRoleBinding', 'kubeadm:node-proxier'),
];

/** The bindings would let a token or a kubelet get certificates. `kubeadm:cluster-admins` stays, for the kubeconfigs. */
export const KUBEADM_LEFTOVERS = [
  rbac('ClusterRoleBinding', 'kubeadm:node-autoapprove-bootstrap'),
  rbac('ClusterRoleBinding', 'kubeadm:node-autoapprove-certificate-rotation'),
  rbac('ClusterRoleBinding', 'kubeadm:kubelet-bootstrap'),
  rbac('ClusterRoleBinding', 'kubeadm:get-nodes'),
  inKubeSystem('v1', 'ConfigMap', 'kubeadm-config'),
  inKubeSystem('v1', 'ConfigMap', 'kubelet-config'),
];
