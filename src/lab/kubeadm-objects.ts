import { merged } from '../util/json.ts';
import { PACKAGED_VERSIONS } from '../versions/resolve.ts';
import { imageName } from '../versions/software.ts';
import type { Lab } from './layout.ts';

// What kubeadm is given, and what the lab changes of its add-ons.

const KUBEADM = 'kubeadm.k8s.io/v1beta4';
const nodeRegistration = { imagePullPolicy: 'Never', ignorePreflightErrors: ['all'] };

export interface Joining {
  endpoint: string;
  token: string;
  certificateKey: string;
}

const documents = (...values: unknown[]): string => values.map((value) => JSON.stringify(value)).join('\n---\n');

/** `settings` are further ones of the ClusterConfiguration. */
export const initConfiguration = (
  { endpoint, token, certificateKey }: Joining,
  kubernetes: string,
  settings: object,
): string =>
  documents(
    { apiVersion: KUBEADM, kind: 'InitConfiguration', bootstrapTokens: [{ token }], certificateKey, nodeRegistration },
    merged(
      {
        apiVersion: KUBEADM,
        kind: 'ClusterConfiguration',
        kubernetesVersion: `v${kubernetes}`,
        controlPlaneEndpoint: endpoint,
        imageRepository: 'localhost/garboard',
        dns: { imageTag: PACKAGED_VERSIONS.coredns },
        networking: { podSubnet: '10.244.0.0/16' },
        ...(!('etcd' in settings) && { etcd: { local: { imageTag: `${PACKAGED_VERSIONS.etcd}-0` } } }),
      },
      settings,
    ),
    // The hosts share this machine's disk and its table of connections.
    {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      evictionHard: { 'nodefs.available': '200Mi' },
      imageGCHighThresholdPercent: 100,
    },
    {
      apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
      kind: 'KubeProxyConfiguration',
      mode: 'nftables',
      conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
    },
  );

export const joinConfiguration = ({ endpoint, token, certificateKey }: Joining, isControlPlane: boolean): string =>
  documents({
    apiVersion: KUBEADM,
    kind: 'JoinConfiguration',
    discovery: { bootstrapToken: { token, apiServerEndpoint: endpoint, unsafeSkipCAVerification: true } },
    nodeRegistration,
    ...(isControlPlane && { controlPlane: { certificateKey } }),
  });

const NET_ADMIN = { privileged: false, capabilities: { add: ['NET_ADMIN'] } };

/** A lab host may not open every device, so it can run no privileged container. */
export const PROXY_PATCH = {
  spec: { template: { spec: { containers: [{ name: 'kube-proxy', securityContext: NET_ADMIN }] } } },
};

/** kubeadm's own is too new for this CoreDNS, and forwards to a resolver that lab hosts lack. */
export const COREFILE_PATCH = {
  data: {
    Corefile: `.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
    }
    reload
}
`,
  },
};

/** Each host's pods get the range that ends as its address does, so the script needs no API. It also serves Nodes that come later. */
const ROUTES = `trap exit TERM
own=\${NODE_IP##*.}
cat > /cni/.new << END
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [
  { "type": "bridge", "isDefaultGateway": true, "hairpinMode": true, "ipam": { "type": "host-local", "subnet": "10.244.$own.0/24" } },
  { "type": "portmap", "capabilities": { "portMappings": true } }] }
END
for address in $HOSTS; do [ "$address" = "$NODE_IP" ] || ip route replace "10.244.\${address##*.}.0/24" via "$address"; done
mv /cni/.new /cni/10-lab.conflist
while :; do sleep 3600 & wait; done`;

export function podNetworkOf({ hosts }: Lab): object {
  const labels = { app: 'lab-network' };
  const container = {
    name: 'routes',
    image: imageName('busybox', PACKAGED_VERSIONS.busybox),
    imagePullPolicy: 'Never',
    command: ['sh', '-ec', ROUTES],
    env: [
      { name: 'NODE_IP', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } },
      { name: 'HOSTS', value: hosts.map(({ ip }) => ip).join(' ') },
    ],
    securityContext: NET_ADMIN,
    volumeMounts: [{ name: 'cni', mountPath: '/cni' }],
  };
  const spec = {
    hostNetwork: true,
    automountServiceAccountToken: false,
    tolerations: [{ operator: 'Exists' }],
    containers: [container],
    volumes: [{ name: 'cni', hostPath: { path: '/etc/cni/net.d', type: 'DirectoryOrCreate' } }],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: labels.app, namespace: 'kube-system' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}
