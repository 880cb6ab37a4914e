import { stringify } from 'yaml';
import { type AuthorityName, bundleOf } from '../cluster/keys.ts';
import { ARTIFACTS, AUTHORITY_PATHS, BIN, KUBERNETES, PKI } from '../cluster/paths.ts';
import { CERTIFICATES, type StoredAs } from '../cluster/upkeep/certificates.ts';
import { digestOf } from '../util/digest.ts';
import { memoized } from '../util/memo.ts';
import { type Architecture, type ArtifactRef, IMAGE_FILE, type OwnRef, type Software } from '../versions/software.ts';
import type { ClusterSpec, DesiredFile, FileContent, HostSpec, KeyItem } from './desired.ts';

export const NOTICE = '# Written by garboard. Change the site file instead: apply undoes edits here.\n';

const PUBLIC = 0o644;
const PRIVATE = 0o600;
const PROGRAM = 0o755;

export const textFile = memoized(
  (path: string, text: string, mode: number = PRIVATE): DesiredFile => newFile(path, mode, { kind: 'text', text }),
);

export const secretFile = (path: string, text: string, mode: number = PRIVATE): DesiredFile =>
  file(path, mode, { kind: 'secret-text', text });

// Most files are the same on every host.
export const toYaml = memoized((value: object): string =>
  stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }),
);

const shortDigestOf = (text: string): string => digestOf(text).slice(0, 32);

export const recipeOf = memoized(shortDigestOf);

export const yamlFile = (path: string, value: object): DesiredFile => textFile(path, NOTICE + toYaml(value));

export function artifact(cluster: ClusterSpec, host: HostSpec, component: Software, name: string): DesiredFile {
  const ref = { component, version: cluster.versions[component], arch: host.arch, file: name };
  return artifactFile(ref, name !== IMAGE_FILE);
}

export const addonImageRef = (name: string, arch: Architecture): OwnRef => ({
  component: 'image',
  version: digestOf(name).slice(0, 16),
  arch,
  file: IMAGE_FILE,
});

export const artifactPathOf = ({ component, version, file: name }: ArtifactRef | OwnRef): string =>
  `${ARTIFACTS}/${component}/${version}/${name}`;

/** The version in such a path. */
export const versionAt = (path: string | undefined): string | undefined =>
  path?.startsWith(`${ARTIFACTS}/`) ? path.split('/').at(-2) : undefined;

export const linkFile = (path: string, target: string): DesiredFile => file(path, 0o777, { kind: 'link', target });

export const artifactFile = (ref: ArtifactRef | OwnRef, isProgram: boolean): DesiredFile =>
  file(artifactPathOf(ref), isProgram ? PROGRAM : PUBLIC, { kind: 'artifact', ref });

/** A binary in its version's folder, and the link by which it is run. */
export function program(
  cluster: ClusterSpec,
  host: HostSpec,
  component: Software,
  name: string,
  folder = BIN,
): DesiredFile[] {
  const binary = artifact(cluster, host, component, name);
  return [binary, linkFile(`${folder}/${name}`, binary.path)];
}

export function clusterKey(cluster: ClusterSpec, path: string, item: KeyItem): DesiredFile {
  const key = 'authority' in item ? item.authority : 'serviceAccount';
  const [signer, trusted] = [cluster.keys[key], trustFingerprint(cluster, key)];
  const [mode, print] = (
    {
      'authority-cert': [PUBLIC, trusted],
      'authority-signer': [PUBLIC, signer],
      'authority-key': [PRIVATE, signer],
      'service-account-public-key': [PRIVATE, trusted],
      'service-account-key': [PRIVATE, signer],
      'encryption-config': [PRIVATE, cluster.keys.encryption],
    } as const
  )[item.item];
  return file(path, mode, { kind: 'cluster-key', ...item }, print);
}

const trustFingerprint = ({ keys }: ClusterSpec, key: AuthorityName | 'serviceAccount'): string =>
  bundleOf([keys[key], keys.standby?.[key]]);

const leafFingerprint = ({ keys, certificateSerial }: ClusterSpec, authority: AuthorityName): string =>
  `${keys[authority]}${certificateSerial ?? ''}`;

export function authorityCert(cluster: ClusterSpec, authority: AuthorityName): DesiredFile {
  return clusterKey(cluster, `${AUTHORITY_PATHS[authority]}.crt`, { item: 'authority-cert', authority });
}

export function authorityKey(cluster: ClusterSpec, authority: AuthorityName): DesiredFile {
  return clusterKey(cluster, `${AUTHORITY_PATHS[authority]}.key`, { item: 'authority-key', authority });
}

export function keyPair(
  cluster: ClusterSpec,
  host: HostSpec,
  name: StoredAs<'pair'>,
): [cert: DesiredFile, key: DesiredFile] {
  const { path, keyPath } = CERTIFICATES[name];
  const spec = CERTIFICATES[name].spec(host, cluster);
  const cert = file(path, PUBLIC, { kind: 'certificate', spec }, leafFingerprint(cluster, spec.authority));
  return [cert, { path: keyPath, mode: PRIVATE, recipe: cert.recipe, content: { kind: 'private-key', spec } }];
}

export function pemFile(cluster: ClusterSpec, host: HostSpec, name: StoredAs<'pem'>): DesiredFile {
  const spec = CERTIFICATES[name].spec(host, cluster);
  return file(CERTIFICATES[name].path, PRIVATE, { kind: 'pem', spec }, leafFingerprint(cluster, spec.authority));
}

// A fixed name, so that renaming the site restarts nothing.
const CLUSTER_NAME = 'kubernetes';

/** It holds its certificate, since people copy it. */
export function adminKubeconfig(cluster: ClusterSpec, host: HostSpec, server: string): DesiredFile {
  const { path, spec } = CERTIFICATES.admin;
  const content: FileContent = { kind: 'kubeconfig', spec: spec(host, cluster), cluster: CLUSTER_NAME, server };
  return file(path, PRIVATE, content, leafFingerprint(cluster, 'cluster') + trustFingerprint(cluster, 'cluster'));
}

/** A component takes up a renewed certificate only from a file that its kubeconfig names. */
export function kubeconfigFiles(
  cluster: ClusterSpec,
  host: HostSpec,
  name: 'kubelet' | 'kube-proxy' | 'controller-manager' | 'scheduler',
  server: string,
): [kubeconfig: DesiredFile, credential: DesiredFile, ca: DesiredFile] {
  const [credential, ca] = [pemFile(cluster, host, `${name}-client`), authorityCert(cluster, 'cluster')];
  const kubeconfig = yamlFile(`${KUBERNETES}/${name}.conf`, {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: CLUSTER_NAME, cluster: { server, 'certificate-authority': ca.path } }],
    users: [{ name, user: { 'client-certificate': credential.path, 'client-key': credential.path } }],
    contexts: [{ name: CLUSTER_NAME, context: { cluster: CLUSTER_NAME, user: name } }],
    'current-context': CLUSTER_NAME,
  });
  return [kubeconfig, credential, ca];
}

function newFile(path: string, mode: number, content: FileContent, keyFingerprint = ''): DesiredFile {
  return { path, mode, content, recipe: shortDigestOf(JSON.stringify([path, mode, content, keyFingerprint])) };
}

const file = memoized(newFile);

export function serviceAccountKey(cluster: ClusterSpec): DesiredFile {
  return clusterKey(cluster, `${PKI}/sa.key`, { item: 'service-account-key' });
}
