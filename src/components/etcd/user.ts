import { ARTIFACTS, BIN } from '../../cluster/paths.ts';
import type { Settings } from '../../cluster/settings.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from '../../render/desired.ts';
import { textFile } from '../../render/files.ts';
import { compact } from '../../util/lists.ts';
import userScript from './etcd-user.sh?raw';

/** `files.sh` and `etcd-user.sh` know these two by heart. */
const SCRIPT = `${ARTIFACTS}/etcd-user.sh`;
const COPIES = 'garboard-etcd';
const FIRST_OPEN_PORT = 1024;

export const logFolderOf = ({ log }: Settings['etcd']): string | undefined => log?.file.replace(/(?<=.)\/[^/]*$/, '');

/** What the user must be able to get to. */
export const etcdPathsOf = ({ etcd }: Pick<Settings, 'etcd'>): string[] =>
  compact([etcd.dataDir, logFolderOf(etcd), `${BIN}/etcd`, `${ARTIFACTS}/etcd`]);

/** garboard gives the user only what is etcd's alone. */
export function whyEtcdStaysRoot(
  { etcd, components }: Pick<Settings, 'etcd' | 'components'>,
  { hasClosedEtcdPath }: Pick<HostSpec, 'hasClosedEtcdPath'>,
): string | undefined {
  const [flag] = Object.entries(components.etcd.args).find(([, value]) => /(^|,)\//.test(value)) ?? [];
  const logs = logFolderOf(etcd);
  if (flag) return `its flag ${flag} names a file`;
  if (etcd.extraPaths?.length) return 'it writes to etcd.extraPaths';
  if (logs && !/\/etcd[^/]*$/.test(logs))
    return `the name of ${logs} does not start with etcd, so others may write there`;
  // The API server makes that folder for root alone.
  if (logs?.startsWith('/var/log/kubernetes/')) return `only root may enter a folder above ${logs}`;
  if (Math.min(etcd.clientPort, etcd.peerPort) < FIRST_OPEN_PORT)
    return `it listens on a port below ${FIRST_OPEN_PORT}`;
  return hasClosedEtcdPath && `only root may enter a folder above its program, its log or ${etcd.dataDir}`;
}

interface EtcdUser {
  service: string[];
  files: DesiredFile[];
  /** Where etcd reads a certificate or key. */
  pathOf: (file: DesiredFile) => string;
}

export function etcdUserOf(cluster: ClusterSpec, host: HostSpec): EtcdUser {
  if (cluster.isAdopting || whyEtcdStaysRoot(cluster, host))
    return { service: [], files: [], pathOf: ({ path }) => path };
  const folders = [cluster.etcd.dataDir, logFolderOf(cluster.etcd) ?? []].flat();
  return {
    service: [
      'User=etcd',
      `RuntimeDirectory=${COPIES}`,
      'RuntimeDirectoryMode=700',
      `ExecStartPre=+/bin/bash ${SCRIPT} certificates`,
      `ExecStartPre=+/bin/bash ${SCRIPT} folders ${folders.join(' ')}`,
    ],
    files: [textFile(SCRIPT, userScript, 0o755)],
    pathOf: ({ path }) => path.replace(/.*\//, `/run/${COPIES}/`),
  };
}
