import type { Helm } from '../addons/helm.ts';
import type { HostFiles } from '../artifacts/store/own-files.ts';
import type { ClusterKeys } from '../cluster/keys.ts';
import type { EtcdClient } from '../etcd/client.ts';
import type { Host, HostTarget } from '../host/host.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Pki } from '../pki/pki.ts';
import type { LocalState } from '../state/local-state.ts';

/** Everything outside the process that one command uses. Tests put a model in its place. */
export interface World {
  /** The same object for the same name and address. */
  host(target: HostTarget): Host;
  etcd(target: HostTarget, keys: ClusterKeys): EtcdClient;
  kube(target: HostTarget, keys: ClusterKeys): KubeClient;
  /** A local socket that leads to a host's API server. Only the operator's machine has them. */
  apiSocket?: (target: HostTarget) => Promise<string>;
  artifacts: HostFiles;
  /** Absent where no add-on is ever installed. `kubeconfig` returns the path of one, for Helm. */
  charts?: { helm: Helm; kubeconfig: (target: HostTarget, keys: ClusterKeys) => Promise<string> };
  localState: LocalState;
  pki: Pki;
  /** Milliseconds since 1970. */
  now(): number;
  /** Throws once the command is interrupted. */
  sleep(ms: number): Promise<void>;
  signal: AbortSignal;
}
