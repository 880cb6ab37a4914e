/** Where things are on a host. The scripts in `host/scripts` know garboard's own folder by heart. */
export const KUBERNETES = '/etc/kubernetes';
export const PKI = `${KUBERNETES}/pki`;
/** Without the extension, `.crt` or `.key`. */
export const AUTHORITY_PATHS = { cluster: `${PKI}/ca`, etcd: `${PKI}/etcd/ca`, frontProxy: `${PKI}/front-proxy-ca` };
export const KUBELET_CONFIG = `${KUBERNETES}/kubelet-config.yaml`;
export const KUBELET_CONFIG_LINK = `${KUBERNETES}/kubelet.yaml`;
export const STATIC_PODS = `${KUBERNETES}/static-pods`;
/** Where kubeadm defines the control plane, and so where auditors look. */
export const MANIFESTS = `${KUBERNETES}/manifests`;
export const CONFIG = '/etc/garboard';
export const BIN = '/usr/local/bin';
export const ARTIFACTS = '/opt/garboard';
export const CRICTL = `${BIN}/crictl`;
export const CRICTL_CONFIG = '/etc/crictl.yaml';
export const CNI_BIN = '/opt/cni/bin';
export const CNI_CONFIG = '/etc/cni/net.d';
export const UNITS = '/etc/systemd/system';
export const ETCD_BOOTSTRAP = `${CONFIG}/etcd-bootstrap.env`;
/** The site as the join service on a control-plane host knows it. */
export const SERVED_SITE = `${CONFIG}/served-site.json`;
export const STATE = '/var/lib/garboard';
export const RECORD = `${STATE}/record.json`;
export const KEYS = `${STATE}/keys.json`;
export const HISTORY = `${STATE}/history.json`;
export const SNAPSHOTS = `${STATE}/snapshots`;
/** Made by garboard itself before a step that cannot be undone. They hold the keys, and leave a host with them. */
export const SAFETY_BACKUPS = `${STATE}/safety-backups`;
export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';
/** Volumes' data: `nfs`, `glusterfs` and `local`. */
export const STORAGE = '/var/lib/garboard-storage';
/** Where Nodes mount the GlusterFS volumes. */
export const MOUNTS = '/mnt/garboard';

export const FLANNEL_CNI = `${CNI_CONFIG}/10-flannel.conflist`;
/** containerd takes the first by name. While this one is empty, the Node has no pod network. */
export const GATED_FLANNEL_CNI = `${CNI_CONFIG}/05-garboard-flannel.conflist`;
