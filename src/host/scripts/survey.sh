# shellcheck shell=bash
# The part of an inspection that the preflight reads. It changes nothing.

# The port on which sshd took this login. sudo drops the variable, so it is sought further up.
inspect_ssh_port() {
  local pid=$$ entry stat
  while ((pid > 1)); do
    while IFS= read -r -d '' entry; do
      [[ $entry != SSH_CONNECTION=* ]] || { report fact sshPort "${entry##* }" && return; }
    done 2> /dev/null < "/proc/$pid/environ" || return 0
    stat=$(< "/proc/$pid/stat")
    read -r _ pid _ <<< "${stat##*) }"
  done
}

inspect_system() {
  local release=/etc/os-release manager
  [[ -e $release ]] || release=/usr/lib/os-release
  # shellcheck source=/dev/null
  [[ ! -e $release ]] || report fact system "$(. "$release" && echo "${ID:-linux}-${VERSION_ID:-rolling}")"
  if command -v firewall-cmd > /dev/null && { systemctl is-active firewalld || systemctl is-enabled firewalld; } &> /dev/null; then
    report fact firewalld yes
  fi
  if has_line /etc/ufw/ufw.conf '^ENABLED=yes$' && command -v ufw > /dev/null; then report manager ufw; fi
  for manager in needrestart NetworkManager; do
    if command -v "$manager" > /dev/null; then report manager "$manager"; fi
  done
  # In a container the kernel's AppArmor is not this host's to use.
  if [[ ! -e /run/systemd/container ]] && grep -qsx Y /sys/module/apparmor/parameters/enabled; then report fact appArmor yes; fi
  [[ ! -e /sys/fs/selinux/enforce ]] || report_content /sys/fs/selinux/enforce survey selinux
  report_content /proc/net/if_inet6 survey ipv6
  report_content /proc/meminfo survey memory
  report_content /proc/swaps survey swaps
  report_content /sys/fs/cgroup/cgroup.controllers survey controllers
  report_content /proc/cgroups survey controllersV1
  report fact glibc "$(getconf GNU_LIBC_VERSION 2> /dev/null | cut -d ' ' -f 2)"
  report survey cpus "$(nproc)"
  # Listeners come first in these tables, which may be long.
  report survey sockets "$(awk 'FNR > 1 { if (FILENAME ~ /tcp/ && $4 != "0A") nextfile; if ($3 ~ /:0000$/) print FILENAME, $2 }' /proc/net/{tcp,udp,tcp6,udp6} 2> /dev/null || true)"
}

# FOLDER...: those that do not exist yet count for the disk on which they would lie.
inspect_space() {
  local folder parents=()
  for folder in "$@"; do
    while [[ ! -d $folder ]]; do folder=${folder%/*} folder=${folder:-/}; done
    parents+=("$folder")
  done
  report survey space "$(timeout 5 df --block-size=1 --output=avail,target "${parents[@]}" 2> /dev/null || true)"
}

# FOLDER...: the file system that each lies on, or would. Like the routes in full, it is read only on a host that is still blank.
inspect_mounts() {
  local folder parent
  [[ ! -f $LEDGER ]] || return 0
  for folder in "$@"; do
    parent=$folder
    while [[ ! -d $parent ]]; do parent=${parent%/*} parent=${parent:-/}; done
    # The last of several mounts at one place is the one in use.
    report mount "$folder" "$(timeout 5 findmnt --noheadings --raw --output FSTYPE,OPTIONS --target "$parent" 2> /dev/null | tail -n 1)"
  done
}

# A Node has a route to each other Node, so of a host in the cluster only the routes without a gateway are read.
inspect_routes() {
  local gateway=. path name mtu links=
  [[ ! -f $LEDGER ]] || gateway='^0+$'
  report survey routes "$(awk -v gateway="$gateway" 'NR > 1 && $3 ~ gateway { print $1, $2, $8, $3 }' /proc/net/route)"
  report survey routes6 "$(awk -v gateway="$gateway" '$5 ~ gateway && $1 !~ /^f[ef]/ && $10 != "lo" { print $10, $1, $2, $5 }' /proc/net/ipv6_route 2> /dev/null || true)"
  for path in /sys/class/net/*/mtu; do
    name=${path%/*} name=${name##*/}
    if [[ $name != @(veth|cali|lxc)* ]] && read -r mtu 2> /dev/null < "$path"; then links+="$name $mtu"$'\n'; fi
  done
  report survey links "$links"
}

# SYSCTL...
inspect_limits() {
  local name path fixed=
  for name in "$@"; do
    path=/proc/sys/${name//.//}
    [[ ! -r $path || -w $path ]] || fixed+="$name $(< "$path")"$'\n'
  done
  report survey fixedLimits "$fixed"
}

# FOLDER...
inspect_contents() {
  local folder
  for folder in "$@"; do
    [[ ! -d $folder || -z $(find "$folder/" -mindepth 1 -maxdepth 1 -not -name lost+found -print -quit) ]] || report used "$folder"
  done
}

inspect_leftovers() {
  local path
  for path in /{etc,usr/lib,usr/local/lib}/systemd/system/{{k3s,k3s-agent,rke2-server,rke2-agent,k0scontroller,k0sworker,origin-node,atomic-openshift-node}.service,kubelet.service.d/*kubeadm*} \
    /var/lib/rancher/{k3s,rke2,rke} /var/lib/k0s /var/snap/microk8s /etc/origin/{master,node} /etc/promenade \
    /var/lib/kubelet/{kubeadm-flags.env,config.yaml} /var/lib/docker/volumes/kolla_etcd; do
    [[ ! -e $path ]] || report leftover "$path"
  done
}

# NAME: an SELinux switch that is off, and would keep a load balancer from its ports.
inspect_boolean() {
  if has_line "/sys/fs/selinux/booleans/$1" '^0'; then report gap "$1"; fi
}

# USE DEVICE FOLDER
inspect_disk() {
  local device
  device=$(disk_for "$2" "$3")
  report disk "$1" "$(device_state "$1" "$device")" "$(folder_state "$1" "$device" "$3")" "$(signature_of "$device")"
}

# ADDRESS PORT: a refusal is an answer too, since nothing listens there before the install.
try_path() {
  local said
  # shellcheck disable=SC2016
  said=$(timeout 3 bash -c ': <> "/dev/tcp/$1/$2"' bash "$1" "$2" 2>&1) || [[ $said == *'Connection refused'* ]] || echo "$1 $2"
}
