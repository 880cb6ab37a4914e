import { KUBERNETES } from '../cluster/paths.ts';
import type { Settings } from '../cluster/settings.ts';
import type { UnitName } from '../cluster/units.ts';
import { isControlPlane } from '../schema/roles.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile, HostSpec, UnitPart } from './desired.ts';
import { secretFile } from './files.ts';

// The operator's own files, and which units read them.

export const EXTRA_FOLDER = `${KUBERNETES}/extra`;
const CLOUD_CONFIG = `${KUBERNETES}/cloud.conf`;

export const isShipped = (path: string): boolean => path.startsWith(`${EXTRA_FOLDER}/`) || path === CLOUD_CONFIG;

/** The units whose flags or configuration the site file can point at a file. */
const READERS: (UnitName | undefined)[] = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kube-proxy',
];

export const extraFiles = ({ apiServer }: Pick<Settings, 'apiServer'>): DesiredFile[] =>
  Object.entries(apiServer.files).map(([name, text]) => secretFile(`${EXTRA_FOLDER}/${name}`, textOf(text)));

export const cloudConfigFile = ({ cloudProvider }: Pick<Settings, 'cloudProvider'>): DesiredFile[] =>
  cloudProvider?.config ? [secretFile(CLOUD_CONFIG, textOf(cloudProvider.config))] : [];

const textIn = ({ content }: DesiredFile): string => ('text' in content ? content.text : '');
const patternOf = (path: string): string => path.replaceAll('.', '\\.').replaceAll('/', '(?:/\\.?)*/');

const namesPath = (text: string, path: string): boolean => new RegExp(`${patternOf(path)}/?(?![\\w./-])`).test(text);

/** A kubeconfig, for one, may name a file beside it by its name alone. */
const namesSibling = (text: string, path: string): boolean =>
  new RegExp(`:\\s*["']?(?:\\./)?${patternOf(path.replace(/.*\//, ''))}(?![\\w./-])`).test(text);

/** The files that `text` names, and those that they name in turn. */
export function filesNamedIn(text: string, files: DesiredFile[]): DesiredFile[] {
  const named = new Set(files.filter(({ path }) => namesPath(text, path)));
  // The loop also visits what it adds.
  for (const one of named)
    for (const file of files)
      if (namesPath(textIn(one), file.path) || namesSibling(textIn(one), file.path)) named.add(file);
  return files.filter((file) => named.has(file));
}

/**
 * Makes each file an input of the units that name it, and only for those does it go to a host outside the control
 * plane. The API server comes with every extra file, and keeps those that nothing else names.
 */
export function withShippedFiles(cluster: ClusterSpec, host: HostSpec, parts: UnitPart[]): UnitPart[] {
  const extra = extraFiles(cluster);
  const files = [...extra, ...(isControlPlane(host) ? cloudConfigFile(cluster) : [])];
  if (files.length === 0) return parts;
  const { components, nodes, groups } = cluster;
  const named = filesNamedIn(JSON.stringify([components, nodes.edits, groups, host.edits]), extra);
  return parts.map((part) => {
    if (!READERS.includes(part.unit)) return part;
    const text = part.inputs.flatMap((file) => (isShipped(file.path) ? [] : textIn(file))).join('\n');
    const readsFolder = isControlPlane(host) && namesPath(text, EXTRA_FOLDER);
    const read = new Set([...filesNamedIn(text, files), ...(readsFolder ? extra : [])].map(({ path }) => path));
    const isOthers = ({ path }: DesiredFile): boolean => !read.has(path) && named.some((file) => file.path === path);
    const added = files.filter(({ path }) => read.has(path) && !part.inputs.some((file) => file.path === path));
    return {
      ...part,
      inputs: [...part.inputs.filter((file) => !isOthers(file)), ...added],
      extras: [...(part.extras ?? []), ...part.inputs.filter(isOthers)],
    };
  });
}
