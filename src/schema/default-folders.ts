/** The defaults of the paths that the site file may move, and of the backups in one of them. */
export const ETCD_DATA = '/var/lib/etcd';

export const KUBELET_DATA = '/var/lib/kubelet';

export const CONTAINERD_DATA = '/var/lib/containerd';

export const AUDIT_LOG = '/var/log/kubernetes/audit.log';

export const BACKUPS = '/var/lib/garboard/backups';

/** What a site with no `backup` key gets. The key stays absent in it, which tells a default from a wish. */
export const DEFAULT_BACKUP = { schedule: 'daily', keep: 7, folder: BACKUPS, recipients: [] as string[] };
