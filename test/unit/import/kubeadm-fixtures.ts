export const KUBEADM = {
  'init.yaml': `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens:
  - token: abcdef.hushhushhushhush
certificateKey: key-hush
localAPIEndpoint: { advertiseAddress: 192.0.2.11, bindPort: 6443 }
nodeRegistration:
  name: cp1
  criSocket: unix:///run/containerd/containerd.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: shop
kubernetesVersion: v1.34.3
controlPlaneEndpoint: api.shop.test:8443
networking: { podSubnet: 10.64.0.0/16, serviceSubnet: 10.80.0.0/16, dnsDomain: shop.local }
featureGates: { RootlessControlPlane: true }
apiServer:
  certSANs: [old.shop.test]
  extraArgs:
    - { name: enable-admission-plugins, value: "NodeRestriction,AlwaysPullImages" }
    - { name: max-requests-inflight, value: "700" }
etcd:
  local: { dataDir: /srv/etcd }
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
maxPods: 77
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: { maxPerCore: 0 }
`,
  'join.yaml': `apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
discovery:
  bootstrapToken: { token: abcdef.hushhushhushhush }
nodeRegistration:
  name: w1
  kubeletExtraArgs: { node-ip: 192.0.2.21, node-labels: tier=front }
`,
};
