import { type FolderUse, foldersOf } from '../../cluster/folders.ts';
import type { Survey } from '../../cluster/observed.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { isEtcd, isNode } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { compact } from '../../util/lists.ts';
import type { CheckResult } from './check-result.ts';

const IN_MEMORY = /^(tmpfs|ramfs)$/;
const REMOTE = /^(nfs4?|cifs|smb3|9p|fuse\..*)$/;
/** Beside those, overlayfs cannot keep its upper layer on these. */
const NO_OVERLAY = /^(overlay|ecryptfs|vfat|exfat)$/;

/** Whether the folders that a new host's roles need can hold what goes there. */
export function checkMounts(site: Site, host: SiteHost, { mounts }: Survey): CheckResult[] {
  const folders = foldersOf(site);
  const unused: FolderUse[] = [
    // A disk of the site file is mounted there first.
    ...(isEtcd(host) && !host.disks?.etcd ? [] : (['etcd'] as const)),
    ...(host.disks?.images ? (['images'] as const) : []),
    ...(isNode(host) ? [] : (['plugins', 'kubelet', 'images'] as const)),
    ...(isNode(host) || isEtcd(host) ? [] : (['links'] as const)),
  ];
  const where = (uses: FolderUse[], isUnfit: (mount: Survey['mounts'][string]) => boolean): string =>
    compact(
      uses.map((use) => {
        const mount = mounts[folders[use]];
        return mount && !unused.includes(use) && isUnfit(mount) && folders[use];
      }),
    ).join(', ');
  const hasOverlays = site.nodes.snapshotter === 'overlayfs';
  const isNoexec = ({ options }: Survey['mounts'][string]): boolean => options.includes('noexec');

  const readOnly = where(Object.keys(folders) as FolderUse[], ({ options }) => options.includes('ro'));
  const programs = where(hasOverlays ? ['binaries', 'plugins'] : ['binaries', 'plugins', 'images'], isNoexec);
  const volumes = where(['kubelet'], isNoexec);
  const volatile = where(['binaries', 'units', 'settings', 'state', 'etcd'], ({ type }) => IN_MEMORY.test(type));
  const images = where(hasOverlays ? ['images'] : [], ({ type }) => NO_OVERLAY.test(type) || REMOTE.test(type));
  const remote = where(['etcd'], ({ type }) => REMOTE.test(type));
  return [
    readOnly !== '' && new Diagnostic(`has ${readOnly} on a read-only file system`, 'Mount a writable one there.'),
    programs !== '' &&
      new Diagnostic(
        `has ${programs} mounted with noexec, so no program there can run`,
        'Mount it with exec, also in /etc/fstab.',
      ),
    volumes !== '' && `has ${volumes} mounted with noexec, so pods cannot run programs from an emptyDir or a ConfigMap`,
    volatile !== '' && new Diagnostic(`keeps ${volatile} in memory, so a reboot would lose it`, 'Mount a disk there.'),
    images !== '' &&
      new Diagnostic(
        `has ${images} on ${mounts[images]?.type}, which overlayfs cannot use`,
        'Give it a disk in disks.images, choose another nodes.containerdDir, or set nodes.snapshotter to native.',
      ),
    remote !== '' && `has ${remote} on ${mounts[remote]?.type}, whose syncs may be too slow or unsafe for etcd`,
  ];
}
