import { type ClusterKeys, trustBundle } from '../../src/cluster/keys.ts';
import { type Files, type KeyUse, readKeyFile } from './key-files.ts';
import type { Machine, Process } from './machine.ts';

const PKI = '/etc/kubernetes/pki';

export const PATHS = {
  ca: `${PKI}/ca.crt`,
  caKey: `${PKI}/ca.key`,
  signer: `${PKI}/ca-signer.crt`,
  etcdCa: `${PKI}/etcd/ca.crt`,
  etcdServer: `${PKI}/etcd/server.crt`,
  etcdPeer: `${PKI}/etcd/peer.crt`,
  etcdctl: `${PKI}/etcd/healthcheck-client.crt`,
  apiServer: `${PKI}/apiserver.crt`,
  toEtcd: `${PKI}/apiserver-etcd-client.crt`,
  toKubelet: `${PKI}/apiserver-kubelet-client.crt`,
  frontProxyCa: `${PKI}/front-proxy-ca.crt`,
  frontProxy: `${PKI}/front-proxy-client.crt`,
  kubelet: `${PKI}/kubelet.crt`,
  kubeletClient: `${PKI}/kubelet-client.pem`,
  agent: `${PKI}/agent.crt`,
  joinService: `${PKI}/serve.crt`,
  tokenKey: `${PKI}/sa.key`,
  tokenPublicKeys: `${PKI}/sa.pub`,
  encryption: '/etc/kubernetes/encryption.yaml',
};

/** One end of a connection: the leaf that it shows, and the CAs that it trusts. */
export interface End extends KeyUse {
  expires?: number;
}

export const accepts = (verifier: End | undefined, leaf: End | undefined, at = 0): boolean =>
  verifier?.accepts?.includes(leaf?.presents ?? '') === true &&
  Math.min(leaf?.expires ?? Infinity, leaf?.issuerExpires ?? Infinity) > at;

/** A connection outlives its certificates, so they count as of the start of the later process. */
export const connectedAt = (a: Process, b: Process): number => Math.max(a.startedAt, b.startedAt);

export const endOf = (files: Files, leaf: string, authority = leaf): End => ({
  presents: files[leaf]?.presents,
  expires: files[leaf]?.expires,
  issuerExpires: files[leaf]?.issuerExpires,
  accepts: files[authority]?.accepts,
});

/** etcd reads its leaves at each connection, and its CAs only at its start. */
export function etcdAdmits(machine: Machine, client: End, at: number): boolean {
  const loaded = machine.units.etcd?.process?.loaded;
  return accepts(loaded?.[PATHS.etcdCa], client, at) && accepts(client, machine.files[PATHS.etcdServer], at);
}

export function arePeers(a: Machine, b: Machine): boolean {
  const [first, second] = [a.units.etcd?.process, b.units.etcd?.process];
  if (a === b || !first || !second) return a === b;
  const at = connectedAt(first, second);
  return (
    accepts(first.loaded[PATHS.etcdCa], b.files[PATHS.etcdPeer], at) &&
    accepts(second.loaded[PATHS.etcdCa], a.files[PATHS.etcdPeer], at)
  );
}

export const apiAdmits = ({ loaded }: Process, client: End | undefined, at: number): boolean =>
  accepts(loaded[PATHS.ca], client, at) && accepts(client, loaded[PATHS.apiServer], at);

/** The agent reads its files for each call, and the join service the cluster's keys. */
export const serviceAdmits = ({ keys }: Machine, { loaded }: Process, { files }: Machine, at: number): boolean =>
  keys !== undefined &&
  accepts(ownEnd(keys, 'cluster'), files[PATHS.agent], at) &&
  accepts(files[PATHS.ca], loaded[PATHS.joinService], at);

/** garboard issues itself a fresh leaf. */
export const ownEnd = (keys: ClusterKeys, name: 'cluster' | 'etcd'): End => ({
  presents: readKeyFile(keys.authorities[name].cert).accepts?.[0],
  issuerExpires: keys.authorities[name].expires,
  accepts: readKeyFile(trustBundle(keys, name)).accepts,
});

/** A component's end of its connection to the API. Up to 0.2.1 its kubeconfig held both halves. */
export function clientEndOf(loaded: Files, name: string): End {
  const [pem, kubeconfig] = [`${PKI}/${name}-client.pem`, `/etc/kubernetes/${name}.conf`];
  return loaded[kubeconfig]?.presents ? endOf(loaded, kubeconfig) : endOf(loaded, pem, PATHS.ca);
}
