# shellcheck shell=bash
# Makes a lab host look as if a distribution's packages had put containerd, the kubelet and kubeadm on it.
set -euo pipefail

readonly REPOSITORY=localhost/garboard STAGED=/var/tmp/kubeadm UNITS=/usr/lib/systemd/system

# NAME PROGRAM...: loads an image of the programs and their libraries, which runs the first.
load_programs() {
  local root program library
  root=$(mktemp -d -p /var/tmp)
  mkdir -p "$root"/layer/{usr/local/bin,tmp}
  # Without it nft lists protocols by number, and kube-proxy then deletes its own rules for Services as stale.
  install -D -m 644 /etc/protocols "$root/layer/etc/protocols"
  for program in "${@:2}"; do
    cp "$program" "$root/layer/usr/local/bin"
    for library in /lib*/ld-linux-*.so.* $(ldd "$program" | grep -o '/[^ ]*\.so[^ ]*'); do install -D "$library" "$root/layer$library"; done
  done
  tar -cf "$root/layer.tar" -C "$root/layer" .
  printf '{"architecture":"%s","os":"linux","config":{"Entrypoint":["%s"],"Env":["PATH=/usr/local/bin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "${2##*/}" "$(sha256sum < "$root/layer.tar" | cut -c 1-64)" > "$root/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$REPOSITORY/$1" > "$root/manifest.json"
  tar -c -C "$root" manifest.json config.json layer.tar | ctr -n k8s.io images import -
  rm -r "$root"
}

# PAUSE-IMAGE
install_units() {
  mkdir -p /etc/containerd /etc/kubernetes/manifests "$UNITS/kubelet.service.d"
  cat > /etc/containerd/config.toml << END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$1"
restrict_oom_score_adj = true
cni.bin_dir = "/opt/cni/bin"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
END
  cat > "$UNITS/containerd.service" << 'END'
[Service]
Type=notify
ExecStart=/usr/bin/containerd
Delegate=yes
KillMode=process
Restart=always
TasksMax=infinity
[Install]
WantedBy=multi-user.target
END
  cat > "$UNITS/kubelet.service" << 'END'
[Unit]
After=containerd.service
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
  cat > "$UNITS/kubelet.service.d/10-kubeadm.conf" << 'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
END
  echo net.ipv4.ip_forward=1 | tee /etc/sysctl.d/kubernetes.conf | sysctl --quiet --load -
  systemctl daemon-reload
  systemctl enable --quiet kubelet
  systemctl enable --quiet --now containerd
}

# KUBERNETES ETCD: of all that was staged. No registry can be reached from here.
load_images() {
  local file pause
  for file in "$STAGED"/*; do
    case ${file##*/} in
      *.tar) ctr -n k8s.io images import "$file" ;;
      etcd) load_programs "etcd:$2-0" "$file" ;;
      kube-proxy) load_programs "kube-proxy:v$1" "$file" /usr/sbin/nft ;;
      *) load_programs "${file##*/}:v$1" "$file" ;;
    esac
  done
  # The health check of kubeadm upgrade runs its own pause image with -v, which the lab's does not take.
  pause=$(kubeadm config images list --kubernetes-version "$1" --image-repository $REPOSITORY | grep /pause:)
  load_programs "${pause##*/}" /usr/bin/true
  rm -r "$STAGED"
}

# ADDRESS...: of the hosts that may have an API server.
run_load_balancer() {
  local address
  {
    printf '%s\n' 'listen api' 'bind :6443' 'timeout connect 1s' 'timeout client 1h' 'timeout server 1h' 'option redispatch 1' \
      'option httpchk GET /readyz' 'default-server check check-ssl verify none inter 1s fastinter 200ms fall 2 rise 1'
    for address in "$@"; do echo "server $address $address:6443"; done
  } > /etc/haproxy/haproxy.cfg
  systemctl restart haproxy
}
