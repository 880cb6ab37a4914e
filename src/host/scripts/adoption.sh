# shellcheck shell=bash
# Stops kubeadm's components and brings them back. Every function can be run again after it was cut short.
# The functions of predecessor.sh and remove.sh are at hand.

# Their upgrades would restart a unit that is garboard's by then, or change what an undo goes back to.
readonly PACKAGES=(kubelet kubeadm containerd containerd.io etcd etcd-server) DNF_CONFIG=/etc/dnf/dnf.conf
# Kubespray's. It would overwrite garboard's certificates.
readonly RENEWAL_TIMER=k8s-certs-renew.timer
readonly SHIM=containerd-shim-runc-v2 DEVICE_CGROUPS=/opt/garboard/device-cgroups.sh

# UNIT...: from here on, files.sh keeps each file that it replaces.
note_predecessors() {
  local draft=$PREDECESSOR.draft unit form
  if [[ ! -d $PREDECESSOR ]]; then
    rm -rf "$draft"
    install -d -m 700 "$draft"
    for unit in "$@"; do
      form=$(form_of "$unit")
      [[ -z $form ]] || save "$draft/$unit/form" "$form"
    done
    [[ ! -d $ETCD_DATA/member ]] || save "$draft/etcd-owner" "$(stat -c %u:%g "$ETCD_DATA/member")"
    if systemctl is-enabled "$RENEWAL_TIMER" &> /dev/null; then save "$draft/timer" ''; fi
    save "$draft/packages" "$(packages_to_hold)"
    mv -T "$draft" "$PREDECESSOR"
  fi
  hold_packages
  [[ ! -e $PREDECESSOR/timer ]] || systemctl disable --now "$RENEWAL_TIMER" >&2
  save "$PREDECESSOR/noted" ''
}

# Those that the operator holds already are theirs to release.
packages_to_hold() {
  local name
  for name in "${PACKAGES[@]}"; do
    if command -v apt-mark > /dev/null; then
      [[ $(dpkg-query --show --showformat '${db:Status-Abbrev}' "$name" 2> /dev/null) != ii* ]] || echo "$name"
    elif [[ -f $DNF_CONFIG ]] && rpm --quiet --query "$name"; then
      echo "$name"
    fi
  done
}

hold_packages() {
  local names list
  mapfile -t names < "$PREDECESSOR/packages"
  ((${#names[@]})) || return 0
  if command -v apt-mark > /dev/null; then
    apt-mark hold "${names[@]}" >&2
    return
  fi
  list=$(IFS=, && echo "${names[*]}")
  if ! grep -q '^excludepkgs *=' "$DNF_CONFIG"; then
    sed -i "/^\[main\]/a excludepkgs=$list" "$DNF_CONFIG"
  elif ! grep -q "^excludepkgs *=.*$list\$" "$DNF_CONFIG"; then
    sed -i "s/^excludepkgs *=.*/&,$list/" "$DNF_CONFIG"
  fi
}

release_packages() {
  local names=() list
  [[ ! -f $PREDECESSOR/packages ]] || mapfile -t names < "$PREDECESSOR/packages"
  ((${#names[@]})) || return 0
  if command -v apt-mark > /dev/null; then
    apt-mark unhold "${names[@]}" >&2
    return
  fi
  list=$(IFS=, && echo "${names[*]}")
  sed -i -e "/^excludepkgs=$list\$/d" -e "/^excludepkgs *=/s/,$list//" "$DNF_CONFIG"
}

# MANIFEST VALUE: the kubelet would else collect the image of a pod that is stopped, and a site may have no registry.
pin_image() {
  local image
  image=$(sed -n 's/^ *\(- \)\?image: *//p' "$1" | head -n 1)
  ctr -n k8s.io images label "$image" "io.cri-containerd.pinned=$2" &> /dev/null || true
}

# UNIT ADDRESS PORT: garboard's unit can start once this returns.
retire_predecessor() {
  local kept=$PREDECESSOR/$1/manifest end=$((SECONDS + 90))
  [[ $(form_of "$1") == static-pod ]] || { mask_drop_ins "$1" && return; }
  if [[ -f $MANIFESTS/$1.yaml ]]; then
    pin_image "$MANIFESTS/$1.yaml" pinned
    put_back "$MANIFESTS/$1.yaml" "$kept"
    sync "${kept%/*}"
    rm "$MANIFESTS/$1.yaml"
    sync "$MANIFESTS"
  fi
  while ! systemctl is-active --quiet "$1.service" && : 2> /dev/null <> "/dev/tcp/$2/$3"; do
    ((SECONDS < end)) || { echo "the kubelet has not stopped the static pod $1" >&2 && exit 1; }
    sleep 0.1
  done
}

# UNIT: kubeadm's drop-in would replace the command of garboard's unit, and etcd refuses a flag that is a variable too.
# A link to /dev/null also hides the one that a later package brings. Others, such as a proxy's, stay in effect.
mask_drop_ins() {
  local path own kept
  for path in /{etc,run,usr/local/lib,usr/lib,lib}/systemd/system/"$1".service.d/*.conf; do
    own=$UNIT_FOLDER/$1.service.d/${path##*/} kept=$PREDECESSOR/$1/drop-ins/${path##*/}
    [[ -f $path && ${path##*/} != garboard.conf && $(readlink "$own") != /dev/null ]] || continue
    [[ $1 == etcd ]] || grep -q '^ExecStart=' "$path" || continue
    if [[ -e $own ]]; then put_back "$own" "$kept"; else save "$kept.absent" ''; fi
    mkdir -p "${own%/*}"
    ln -sfT /dev/null "$own"
  done
}

# UNIT
unmask_drop_ins() {
  local kept own
  for kept in "$PREDECESSOR/$1"/drop-ins/*.conf{,.absent}; do
    own=$UNIT_FOLDER/$1.service.d/${kept##*/}
    [[ -e $kept ]] || continue
    if [[ $kept == *.absent ]]; then rm -f "${own%.absent}"; else put_back "$kept" "$own"; fi
  done
}

# containerd notes which shim started each pod, and at its next start drops those whose shim is gone from that path.
repoint_shims() {
  local note shim
  shim=$(type -P "$SHIM") || return 0
  for note in /run/containerd/io.containerd.runtime.v2.task/*/*/shim-binary-path; do
    grep -qs "/$SHIM\$" "$note" || continue
    # A pod may end meanwhile.
    { printf %s "$shim" > "$note.new" && mv -fT "$note.new" "$note"; } || [[ ! -e $note ]]
  done
}

# UNIT PATH...: the paths are the unit's own files. It does not wait for the predecessor to be healthy.
restore_predecessor() {
  local form path repair='' written=()
  form=$(form_of "$1")
  # On cgroup v1 the predecessor would lose pods at its start, as garboard's unit would without this.
  [[ $1 != containerd || ! -f $DEVICE_CGROUPS ]] || repair=$(< "$DEVICE_CGROUPS")
  # The link that enables a unit is its predecessor's too. garboard's containerd leaves the pods running as it stops.
  if [[ $form == unit ]]; then systemctl stop "$1.service"; else stop_units "$1"; fi
  unmask_drop_ins "$1"
  # A path that is not listed holds the predecessor's file.
  for path in "${@:2}"; do if is_listed "$path"; then written+=("$path"); fi; done
  rm -rf "$STATE/units/$1"
  # garboard's member ran as root.
  [[ $1 != etcd || ! -f $PREDECESSOR/etcd-owner ]] || chown -hR "$(< "$PREDECESSOR/etcd-owner")" "$ETCD_DATA/member/"
  remove_files "${written[@]}"
  [[ $1 != containerd ]] || repoint_shims
  if [[ $form == static-pod && ! -f $MANIFESTS/$1.yaml ]]; then
    pin_image "$PREDECESSOR/$1/manifest" ''
    # The kubelet passes over a name that begins with a dot.
    copy_file "$PREDECESSOR/$1/manifest" "$MANIFESTS/.garboard-new"
    sync "$MANIFESTS/.garboard-new"
    mv -fT "$MANIFESTS/.garboard-new" "$MANIFESTS/$1.yaml"
    sync "$MANIFESTS"
  fi
  systemctl daemon-reload
  bash -c "$repair" < /dev/null || true
  systemctl reset-failed "$1.service" 2> /dev/null || true
  [[ $form != unit ]] || systemctl --no-block start "$1.service"
}

# UNIT...: garboard's own. Every predecessor is back, so the teardown of no other unit may run.
leave_to_predecessors() {
  remove_units "$@"
  remove_listed_files
  rmdir /etc/kubernetes/pki/etcd 2> /dev/null || true
  systemctl daemon-reload
  release_packages
  [[ ! -e $PREDECESSOR/timer ]] || systemctl enable --now "$RENEWAL_TIMER" >&2
  rm -f "$LEDGER"
  remove_notes
  remove_record
}

# The packages stay held, and their drop-ins masked.
forget_predecessors() {
  local path
  for path in "$PREDECESSOR"/*/manifest; do [[ ! -f $path ]] || pin_image "$path" ''; done
  [[ ! -f $PREDECESSOR/replaced ]] || while IFS= read -r path; do rm -f "$(original_of "$path")"; done < "$PREDECESSOR/replaced"
  # kube-vip may use super-admin.conf, and the kubelet of an etcd host outside the cluster is not garboard's.
  grep -qrs super-admin.conf "$MANIFESTS" || rm -f /etc/kubernetes/super-admin.conf
  if is_our_unit kubelet; then
    # Neither kubeadm's files nor the default --cert-dir follow --root-dir.
    rm -f {/var/lib/kubelet,"$KUBELET_DATA"}/{config.yaml,instance-config.yaml,kubeadm-flags.env,pki/kubelet{.crt,.key,-client-*.pem,-server-*.pem}} \
      /etc/kubernetes/{bootstrap-kubelet.conf,kubelet.env}
    repoint_shims
  fi
  remove_notes
}

# The rename comes first, so that half of them never pass for all.
remove_notes() {
  rm -rf "$PREDECESSOR.draft"
  [[ ! -d $PREDECESSOR ]] || mv -T "$PREDECESSOR" "$PREDECESSOR.draft"
  rm -rf "$PREDECESSOR.draft"
}
