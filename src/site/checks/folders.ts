import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

const SYSTEM_TREE =
  /^\/(bin|boot|dev|etc|lib\d*|proc|run|sbin|sys|tmp|usr|var\/(run|tmp|lib\/garboard)|opt\/(garboard|cni))(\/|$)/;
const SHARED_FOLDER = /^\/(home|media|mnt|opt|root|srv|var|var\/(lib|log|cache))$/;
const holds = (folder: string, path: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** Removing a host empties the folders of its data, and moves etcd's aside. */
export function folderDiagnostics({ etcd, nodes, backup }: ReadableSite): DiagnosticAt<Path>[] {
  if (!etcd || !nodes) return [];
  const folders: [string, string][] = [
    ['etcd.dataDir', etcd.dataDir],
    ['nodes.kubeletDir', nodes.kubeletDir],
    ['nodes.containerdDir', nodes.containerdDir],
  ];
  const kept = folders.flatMap(([key, folder]) =>
    diagnosticIf(
      SYSTEM_TREE.test(folder) || SHARED_FOLDER.test(folder),
      key.split('.'),
      `${folder} is a folder that the system or garboard already uses`,
      'Use a folder of its own, as in /srv/kubelet.',
    ),
  );
  if (kept.length > 0) return kept;
  return [
    ...folders.flatMap(([key, path]) =>
      folders.flatMap(([other, folder]) =>
        diagnosticIf(
          key !== other && holds(folder, path) && (path !== folder || key > other),
          key.split('.'),
          `${path} is inside ${other}`,
          'Use another folder.',
        ),
      ),
    ),
    ...folders.flatMap(([key, folder]) =>
      diagnosticIf(
        backup && holds(folder, backup.folder),
        ['backup', 'folder'],
        `a backup in ${key} would be moved or lost with the data there`,
        'Use another folder.',
      ),
    ),
  ];
}

/** Root appends to a log and renames it, so a slip in its path must not reach another kind of file. */
export function logDiagnostics({ etcd, apiServer, nodes }: ReadableSite): DiagnosticAt<Path>[] {
  const dataFolders = [etcd?.dataDir, nodes?.kubeletDir, nodes?.containerdDir].filter((folder) => folder !== undefined);
  const [etcdLog, auditLog] = [etcd?.log?.file, apiServer?.audit?.file];
  const check = (file: string | undefined, path: Path, example: string): DiagnosticAt<Path>[] =>
    diagnosticIf(
      file &&
        (!/.\/[^/]+\.(log|jsonl?)$/.test(file) ||
          SYSTEM_TREE.test(file) ||
          dataFolders.some((folder) => holds(folder, file))),
      path,
      `${file} is not a safe path for a log file`,
      `Use a name that ends in .log or .json, in a folder for logs, as in ${example}.`,
    );
  return [
    ...check(etcdLog, ['etcd', 'log', 'file'], '/var/log/etcd/etcd.log'),
    ...check(auditLog, ['apiServer', 'audit', 'file'], '/var/log/kubernetes/audit.log'),
    ...diagnosticIf(
      etcdLog && etcdLog === auditLog,
      ['etcd', 'log', 'file'],
      'the audit log already uses this file',
      'Use another.',
    ),
  ];
}
