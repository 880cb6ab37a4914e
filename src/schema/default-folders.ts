/** The defaults of the paths that the site file may move. */
export const ETCD_DATA = '/var/lib/etcd';

export const KUBELET_DATA = '/var/lib/kubelet';

export const CONTAINERD_DATA = '/var/lib/containerd';

export const AUDIT_LOG = '/var/log/kubernetes/audit.log';

export const BACKUPS = '/var/lib/garboard/backups';
