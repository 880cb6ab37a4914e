import type { FoundKeyFiles, Installation } from '../cluster/adoption.ts';
import { KUBELET_DATA } from '../schema/default-folders.ts';
import { certificatesIn } from '../schema/fields/file-fields.ts';
import { isMap } from '../util/json.ts';
import { compact, unique } from '../util/lists.ts';
import { yamlOf } from '../util/yaml.ts';
import { onHost } from './installation.ts';
import { rowsOf } from './rows.ts';

// Chooses the files that an installation's flags name, and reads what `read_files` prints of them.

type Programs = Installation['programs'];

function authorityPathsOf(programs: Programs): Record<keyof FoundKeyFiles['authorities'], string[]> {
  const [api, etcd] = [programs['kube-apiserver']?.flags, programs.etcd?.flags];
  return {
    cluster: compact([api?.['client-ca-file']]),
    etcd: unique(compact([api?.['etcd-cafile'], etcd?.['trusted-ca-file'], etcd?.['peer-trusted-ca-file']])),
    frontProxy: compact([api?.['requestheader-client-ca-file']]),
  };
}

/** kubeadm keeps a CA's key beside it as `ca.key`, and Kubespray and cfssl as `ca-key.pem`. */
const keyPathsOf = (programs: Programs): string[] =>
  compact([
    programs['kube-controller-manager']?.flags['cluster-signing-key-file'],
    ...Object.values(authorityPathsOf(programs))
      .flat()
      .map((path) => path.replace(/\.\w+$/, ''))
      .flatMap((stem) => [`${stem}.key`, `${stem}-key.pem`]),
  ]);

const API_FILES = [
  'tls-cert-file',
  'service-account-key-file',
  'service-account-signing-key-file',
  'encryption-provider-config',
];
const CONFIGURED = ['kubelet', 'kube-scheduler'] as const;

/** Those that may name further files. */
const apiConfigPathsOf = (programs: Programs): string[] =>
  Object.entries(programs['kube-apiserver']?.flags ?? {}).flatMap(([flag, path]) =>
    /-config(-file)?$/.test(flag) && path.startsWith('/') ? path : [],
  );

const leafPathsOf = ({ 'kube-apiserver': api, etcd, kubelet }: Programs): string[] =>
  compact([
    api?.flags['tls-cert-file'],
    etcd?.flags['cert-file'],
    kubelet && `${kubelet.flags['cert-dir'] ?? `${KUBELET_DATA}/pki`}/kubelet-client-current.pem`,
  ]);

export const filesNamedBy = ({ programs }: Installation): string[] =>
  unique(
    compact([
      ...Object.values(authorityPathsOf(programs)).flat(),
      ...keyPathsOf(programs),
      ...apiConfigPathsOf(programs),
      ...leafPathsOf(programs),
      ...API_FILES.map((flag) => programs['kube-apiserver']?.flags[flag]),
      ...CONFIGURED.map((unit) => programs[unit]?.flags.config),
    ]),
  );

export function withFiles(found: Installation, output: string): { installation: Installation; keys: FoundKeyFiles } {
  const files = new Map(
    rowsOf(output)
      .rows('file')
      .map(([path, ...text]) => [path, text.join('\t')]),
  );
  const programs = { ...found.programs };
  for (const unit of CONFIGURED) {
    const [program, config] = [programs[unit], yamlOf(files.get(programs[unit]?.flags.config))];
    if (program && isMap(config)) programs[unit] = { ...program, config };
  }
  const api = programs['kube-apiserver']?.flags;
  // A file that is named and gone is empty, and so is never taken for no file.
  const [serving, publicKey = '', key = '', encryption] = API_FILES.map((flag) =>
    api?.[flag] ? (files.get(api[flag]) ?? '') : undefined,
  );
  const authorities = Object.entries(authorityPathsOf(programs)).map(([name, paths]) => [
    name,
    paths.map((path) => ({ path, cert: files.get(path) ?? '' })),
  ]);
  const podOnlyPaths = apiConfigPathsOf(programs)
    .flatMap((path) => files.get(path)?.match(/(?<=:\s+["']?)\/[^\s"',}]+/g) ?? [])
    .filter((path) => onHost(path, programs['kube-apiserver']?.mounts) !== path);
  const leaves = compact(leafPathsOf(programs).map((path) => certificatesIn(files.get(path) ?? '')[0]));
  const expires = leaves.length > 0 ? Math.min(...leaves.map(({ validTo }) => Date.parse(validTo))) : undefined;
  const etcdNames = namesIn(files.get(programs.etcd?.flags['cert-file']));
  return {
    installation: { ...found, programs, apiNames: namesIn(serving), etcdNames, podOnlyPaths, expires },
    keys: {
      authorities: Object.fromEntries(authorities),
      privateKeys: compact(keyPathsOf(programs).map((path) => files.get(path))),
      serviceAccount: api && { publicKey, key },
      encryption,
    },
  };
}

const namesIn = (cert = ''): string[] =>
  (certificatesIn(cert)[0]?.subjectAltName?.split(', ') ?? []).map((name) => name.replace(/^[^:]*:/, '').toLowerCase());
