# shellcheck shell=bash
# Every function here can be run again after it was cut short.

# FOLDER...: the deepest first. A folder may be a link to another disk, and the kernel lists mounts by their real paths.
mounts_beneath() {
  local folder target path
  for folder in "$@"; do
    folder=$(realpath -m "$folder")
    findmnt --raw --noheadings --output TARGET | while read -r target; do
      printf -v path '%b' "$target"
      [[ $path != "$folder"/* ]] || printf '%s\n' "$target"
    done
  done | sort -r
}

# A folder may be a mount point, which cannot itself be removed.
remove_folders() {
  local folder
  for folder in "$@"; do
    [[ -d $folder ]] || continue
    # Deleting through a mount would reach into a volume, and -xdev misses one that is bound from the same disk.
    if [[ -n $(mounts_beneath "$folder") ]]; then
      echo "$folder cannot be emptied while these are mounted: $(mounts_beneath "$folder")" >&2
      exit 1
    fi
    find "$folder/" -xdev -mindepth 1 -delete
    rmdir "$folder" 2> /dev/null || true
  done
}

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
  rm -f /etc/cni/net.d/{10-{garboard,flannel,calico}.conflist,calico-kubeconfig}
  for link in cni0 garboard.vx flannel.1 flannel-v6.1 vxlan.calico vxlan-v6.calico; do [[ ! -e /sys/class/net/$link ]] || ip link delete "$link"; done
  for family in -4 -6; do ip "$family" route flush proto 171 2> /dev/null || true; done
  for table in 'ip garboard' 'ip6 garboard' 'ip kube-proxy' 'ip6 kube-proxy'; do nft "delete table $table" 2> /dev/null || true; done
  for command in iptables ip6tables; do
    rules=$("$command-save" 2> /dev/null) || true
    [[ ! $rules =~ CNI-HOSTPORT-|KUBE-SERVICES ]] || grep -Ev 'CNI-(HOSTPORT|DN)-|KUBE-' <<< "$rules" | "$command-restore"
  done
}

# UNIT...
remove_units() {
  local unit script ours=()
  for unit in "$@"; do
    if is_our_unit "$unit"; then ours=("$unit" "${ours[@]}"); fi
  done
  if [[ " ${ours[*]} " =~ \ (kubelet|containerd)\  ]]; then
    remove_pods
    remove_pod_network
  fi
  if [[ " ${ours[*]} " == *' garboard-glusterfs '* ]]; then end_glusterfs; fi
  stop_units "${ours[@]}"
  for unit in "${ours[@]}"; do
    [[ $unit != etcd ]] || rm -f "$ETCD_BOOTSTRAP"
    script=/opt/garboard/${unit#garboard-}.sh
    if [[ $unit =~ ^garboard-(trust|names|firewall|mounts)$ && -e $script ]]; then bash "$script" undo >&2; fi
    rm -rf "$STATE/units/$unit" "$UNIT_FOLDER/$unit.service"
    systemctl reset-failed "$unit.service" 2> /dev/null || true
  done
  systemctl daemon-reload
}

# PATH...
remove_files() {
  local path
  (($# > 0)) || return 0
  rm -f "$@" "${@/%/.garboard-new}"
  printf '%s\n' "$@" | update_ledger
  [[ ! -d /opt/garboard ]] || find /opt/garboard -mindepth 1 -type d -empty -delete
  for path in "$@"; do
    [[ ! $path =~ \.(service|scope)\.d/|/certs\.d/|/kubernetes/extra/|^/etc/garboard/.*/ ]] || rmdir "${path%/*}" 2> /dev/null || true
  done
}

remove_all_files() {
  local paths=()
  [[ ! -f $LEDGER ]] || mapfile -t paths < <(cut -f 1 "$LEDGER" | grep '^/')
  remove_files "${paths[@]}"
  remove_folders /opt/garboard /etc/garboard
  # These go only if they are empty: they may hold other people's files.
  rmdir /etc/kubernetes/{pki/etcd,pki,} /etc/containerd/{certs.d,} /etc/cni/{net.d,} /opt/cni/{bin,} 2> /dev/null || true
}

delete_etcd_data() {
  # The rename comes first, so that half-deleted data never looks like a member's.
  [[ ! -e $ETCD_DATA/member ]] || mv -T "$ETCD_DATA/member" "$ETCD_DATA/deleting"
}

delete_safety_backups() {
  remove_folders "$STATE/safety-backups"
}

delete_kept_data() {
  delete_safety_backups
  remove_folders "$STATE/snapshots" "$STATE/backups" "$ETCD_DATA/aside" "$STORAGE"
}

# The record goes last: while it is there, a rerun knows that the host is its to finish.
remove_record() {
  remove_folders "$ETCD_DATA"/{deleting,restoring} "$STATE/units" "$STAGING"
  rmdir "$ETCD_DATA" 2> /dev/null || true
  rm -f "$LEDGER" "$STATE"/{keys.json,keys.json.next,history.json,backup-status.json,backup-tried,maintenance.log,*.garboard-new}
  rm -f {"$STATE","$RUNTIME"}/credentials.jsonl
  rm -f "$STATE/record.json"
  rmdir "$STATE" 2> /dev/null || true
}
