# shellcheck shell=bash
# Ends every pod, and takes away what any of the pod networks left. The functions of host/scripts/remove.sh are at hand.

pod_mounts() {
  mounts_beneath "$KUBELET_DATA" "$CONTAINERD_DATA" /run/containerd
  mounts_beneath /run/netns | grep /cni- || true
}

remove_pods() {
  local target
  stop_units kubelet kube-proxy garboard-routes
  systemctl kill --signal KILL kubepods.slice 2> /dev/null || true
  # The shims outlive an ordinary stop.
  systemctl kill --signal KILL containerd.service 2> /dev/null || true
  stop_units containerd
  systemctl stop kubepods.slice 2> /dev/null || (($? == 5))
  pod_mounts | while read -r target; do umount --lazy --no-canonicalize "$(printf '%b' "$target")" 2> /dev/null || true; done
  rm -f /run/netns/cni-*
  rmdir /usr/libexec/kubernetes/{kubelet-plugins/{volume/{exec,},},} /opt/containerd/{bin,lib,} 2> /dev/null || true
  remove_folders "$KUBELET_DATA" "$CONTAINERD_DATA" /run/containerd /run/garboard-cni /var/lib/cni /var/log/pods /var/log/containers
}

remove_pod_network() {
  local link family table command rules
  rm -f /etc/cni/net.d/{10-{garboard,flannel,calico}.conflist,05-garboard-flannel.conflist,calico-kubeconfig}
  for link in cni0 garboard.vx flannel.1 flannel-v6.1 vxlan.calico vxlan-v6.calico; do [[ ! -e /sys/class/net/$link ]] || ip link delete "$link"; done
  for family in -4 -6; do ip "$family" route flush proto 171 2> /dev/null || true; done
  for table in {ip,ip6}' garboard' {inet,bridge}' garboard-policy' 'ip kube-proxy' 'ip6 kube-proxy'; do nft "delete table $table" 2> /dev/null || true; done
  for command in iptables ip6tables; do
    rules=$("$command-save" 2> /dev/null) || true
    [[ ! $rules =~ CNI-HOSTPORT-|KUBE-SERVICES ]] || grep -Ev 'CNI-(HOSTPORT|DN)-|KUBE-' <<< "$rules" | "$command-restore"
  done
}

# Its eBPF programs outlive its pods, and would go on redirecting the host's traffic.
remove_cilium() {
  local path side priority handle target family table command rules
  [[ -d /run/cilium || -e /etc/cni/net.d/05-cilium.conflist ]] || return 0
  # Before the maps: a program that has lost those drops every packet.
  for path in /sys/class/net/*; do
    for side in ingress egress; do
      while read -r priority handle; do
        tc filter delete dev "${path##*/}" "$side" pref "$priority" handle "$handle" bpf
      done < <(tc filter show dev "${path##*/}" "$side" 2> /dev/null | sed -n 's/.* pref \([0-9]*\) bpf .*handle \([^ ]*\) cil_.*/\1 \2/p')
    done
  done
  rm -rf /sys/fs/bpf/cilium /sys/fs/bpf/tc/globals/cilium_*
  for path in /sys/class/net/{cilium_*,lxc_health}; do [[ ! -e $path ]] || ip link delete "${path##*/}"; done
  for family in -4 -6; do
    for table in 2004 2005; do
      while ip "$family" rule delete lookup "$table" 2> /dev/null; do :; done
      ip "$family" route flush table "$table" 2> /dev/null || true
    done
  done
  for command in iptables ip6tables; do
    rules=$("$command-save" 2> /dev/null) || true
    [[ $rules != *CILIUM_* ]] || grep -v CILIUM_ <<< "$rules" | "$command-restore"
  done
  mounts_beneath /run/cilium | while read -r target; do umount --lazy "$target"; done
  remove_folders /run/cilium
  rm -f /opt/cni/bin/cilium-cni /etc/sysctl.d/99-zzz-override_cilium.conf /etc/cni/net.d/05-cilium.conflist
}

remove_pods
remove_cilium
remove_pod_network
