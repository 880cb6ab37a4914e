# shellcheck shell=bash
# kubeadm's side of the comparison. Its binaries are those that garboard installs, from the same /opt/garboard.

readonly OPT=/opt/garboard OWN=/opt/kubeadm REPOSITORY=localhost/garboard
readonly TOKEN=abcdef.0123456789abcdef CERTIFICATE_KEY=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
export KUBECONFIG=/etc/kubernetes/admin.conf

own_address() { ip -4 -brief address show eth0 | awk -F '[ /]+' '{ print $3 }'; }

# FILE NAME PROGRAM...: an image of the programs and the libraries that they load.
build_image() {
  local root program library
  root=$(mktemp -d)
  mkdir -p "$root"/layer/{usr/local/bin,tmp} "${1%/*}"
  for program in "${@:3}"; do
    cp "$program" "$root/layer/usr/local/bin"
    for library in /lib64/ld-linux-*.so.2 $(ldd "$program" | grep -o '/[^ ]*\.so[^ ]*'); do
      install -D "$library" "$root/layer$library"
    done
  done
  tar -cf "$root/layer.tar" -C "$root/layer" .
  printf '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=/usr/local/bin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(sha256sum < "$root/layer.tar" | cut -c 1-64)" > "$root/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$REPOSITORY/$2" > "$root/manifest.json"
  tar -cf "$1" -C "$root" manifest.json config.json layer.tar
  rm -r "$root"
}

# VERSION: on a control-plane host that garboard has installed.
build_images() {
  local name folder=$OPT/kubernetes/$1
  for name in kube-apiserver kube-controller-manager kube-scheduler; do
    build_image "$OWN/$1/core/$name.tar" "$name:v$1" "$folder/$name"
  done
  build_image "$OWN/$1/node/kube-proxy.tar" "kube-proxy:v$1" "$folder/kube-proxy" /usr/sbin/nft
  build_image "$OWN/etcd.tar" "etcd:$(ls $OPT/etcd)-0" $OPT/etcd/*/etcd
  cp /etc/containerd/config.toml /etc/systemd/system/containerd.service $OWN
}

# VERSION
link_binaries() { ln -sf $OPT/kubernetes/"$1"/kube{let,ctl} "$OWN/$1/kubeadm" /usr/local/bin; }

# VERSION ADDRESS...: what packages and a network add-on would do. None of it is on kubeadm's clock.
prepare() {
  local address own
  own=$(own_address)
  mkdir -p /etc/containerd /etc/cni/net.d /opt/cni/bin
  link_binaries "$1"
  ln -s $OPT/{containerd,runc}/*/* /usr/local/bin
  ln -s $OPT/cni/*/* /opt/cni/bin
  cp $OWN/config.toml /etc/containerd
  cp $OWN/containerd.service /etc/systemd/system
  cat > /etc/systemd/system/kubelet.service << 'END'
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf
Restart=always
RestartSec=1
END
  systemctl daemon-reload
  cat > /etc/cni/net.d/10-bridge.conflist << END
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [{ "type": "bridge", "isDefaultGateway": true,
  "ipam": { "type": "host-local", "subnet": "10.244.${own##*.}.0/24" } }] }
END
  echo 1 > /proc/sys/net/ipv4/ip_forward
  for address in "${@:2}"; do [[ $address == "$own" ]] || ip route add "10.244.${address##*.}.0/24" via "$address"; done
}

import_images() {
  local file
  for file in "$@"; do ctr -n k8s.io images import "$file"; done
}

# VERSION
import_version() {
  import_images "$OWN/$1"/node/*.tar
  [[ $HOSTNAME != cp* ]] || import_images "$OWN/$1"/core/*.tar
}

# VERSION
start_runtime() {
  systemctl start containerd
  import_images $OPT/{pause,coredns}/*/image.tar
  [[ $HOSTNAME != cp* ]] || import_images $OWN/etcd.tar
  import_version "$1"
}

readonly REGISTRATION='nodeRegistration: { imagePullPolicy: Never, ignorePreflightErrors: [all] }'

# VERSION
bootstrap_cluster() {
  cat > /root/kubeadm.yaml << END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{ token: $TOKEN }]
certificateKey: $CERTIFICATE_KEY
$REGISTRATION
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$1
controlPlaneEndpoint: $(own_address):6443
encryptionAlgorithm: ECDSA-P256
imageRepository: $REPOSITORY
etcd: { local: { imageTag: $(ls $OPT/etcd)-0 } }
dns: { imageTag: $(ls $OPT/coredns) }
networking: { podSubnet: 10.244.0.0/16 }
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
evictionHard: { nodefs.available: 200Mi }
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: { maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s }
END
  kubeadm init --config /root/kubeadm.yaml --upload-certs
  # A lab host may not open every device, so it can run no privileged container.
  kubectl -n kube-system patch daemonset kube-proxy -p '{"spec":{"template":{"spec":{"containers":[{"name":"kube-proxy",
    "securityContext":{"privileged":false,"capabilities":{"add":["NET_ADMIN"]}}}]}}}}'
  # kubeadm's own is too new for this CoreDNS, and forwards to a resolver that lab hosts lack.
  kubectl -n kube-system patch configmap coredns -p '{"data":{"Corefile":".:53 {\nhealth\nready\nkubernetes cluster.local\n}\n"}}'
}

# ADDRESS
join_cluster() {
  cat > /root/kubeadm.yaml << END
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: { bootstrapToken: { token: $TOKEN, apiServerEndpoint: "$1:6443", unsafeSkipCAVerification: true } }
$REGISTRATION
END
  [[ $HOSTNAME != cp* ]] || echo "controlPlane: { certificateKey: $CERTIFICATE_KEY }" >> /root/kubeadm.yaml
  kubeadm join --config /root/kubeadm.yaml
}

# VERSION apply|node: etcd and CoreDNS stay as they are, as they do with garboard.
upgrade() {
  local shared='etcdUpgrade: false, imagePullPolicy: Never, ignorePreflightErrors: [all], skipPhases: [preflight, addon]'
  cat > /root/kubeadm.yaml << END
apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
apply: { kubernetesVersion: v$1, forceUpgrade: true, $shared }
node: { $shared }
END
  "$OWN/$1/kubeadm" upgrade "$2" --config /root/kubeadm.yaml
}

# VERSION: what the skipped phase would do, but that makes the container privileged again.
upgrade_proxy() { kubectl -n kube-system set image daemonset/kube-proxy "kube-proxy=$REPOSITORY/kube-proxy:v$1"; }

# VERSION
restart_kubelet() {
  link_binaries "$1"
  systemctl restart kubelet
}
