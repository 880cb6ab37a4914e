# shellcheck shell=bash

readonly APT_LOCK_SECONDS=600

# ARGUMENT...: at a cloud image's first boot, another apt holds the locks for minutes. apt itself waits only for dpkg's.
patient_apt() {
  local said end=$((SECONDS + APT_LOCK_SECONDS))
  until said=$(apt-get -q "$@" 2>&1); do
    [[ $said == *'Could not get lock'* && $SECONDS -lt $end ]] || { echo "$said" >&2 && return 1; }
    sleep 2
  done
}

install_with_apt() {
  # needrestart would restart whatever service an earlier upgrade has left on an old library.
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  # One broken source fails the update, while the install may still work.
  patient_apt update || true
  # Without Pattern-Only, a name that no package has is taken for a regular expression.
  # A configuration file that is there already stays, where dpkg would ask.
  patient_apt -y -o APT::Cmd::Pattern-Only=true -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold \
    install --reinstall --no-remove --no-install-recommends "$@"
  stop_stock_servers "$@"
}

# PACKAGE...: apt starts the servers that it installs, and these would hold the ports of garboard's own.
stop_stock_servers() {
  [[ " $* " != *' nfs-ganesha '* ]] || systemctl disable --now nfs-ganesha.service >&2
  [[ " $* " != *' glusterfs-server '* ]] || systemctl disable --now glusterd.service >&2
}

install_with_dnf() {
  dnf -q -y install --setopt=install_weak_deps=False "$@" >&2
}

# NAME: the RHEL family's cloud images, from 10 on, lack the package that has br_netfilter. It must be that of the running kernel.
load_needed_module() {
  local said
  said=$(modprobe "$1" 2>&1) && return
  if ! command -v dnf > /dev/null || command -v apt-get > /dev/null; then echo "$said" >&2 && exit 1; fi
  install_with_dnf "kernel-modules-extra-$(uname -r)" ||
    { echo "$said. Install kernel-modules-extra for the running kernel, or boot one for which the repositories have it." >&2 && exit 1; }
  modprobe "$1"
}

# SIZE SHA256 FILE: takes its bytes from standard input. The file goes when the script ends.
receive() {
  # shellcheck disable=SC2064
  trap "rm -rf '${3%/*}'" EXIT
  rm -rf "${3%/*}"
  install -d -m 755 "${3%/*}"
  dd of="$3" bs=1M count="$1" iflag=count_bytes,fullblock status=none
  [[ $(sha256sum < "$3") == "$2  -" ]] || { echo 'the file was corrupted in transfer: checksum mismatch' >&2 && exit 77; }
}

readonly REPOSITORY=/var/cache/garboard-packages

# SIZE SHA256
unpack_repository() {
  receive "$1" "$2" "$REPOSITORY/repository.tar"
  tar --extract --no-same-owner --file "$REPOSITORY/repository.tar" --directory "$REPOSITORY"
  chmod -R a+rX "$REPOSITORY"
}

# The host's own sources and their lists are neither read nor changed.
install_bundled_with_apt() {
  mkdir -p "$REPOSITORY/lists/partial"
  echo "deb [trusted=yes] file:$REPOSITORY ./" > "$REPOSITORY/sources.list"
  cat > "$REPOSITORY/apt.conf" << SETTINGS
Dir::Etc::SourceList "$REPOSITORY/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "$REPOSITORY/lists";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
SETTINGS
  APT_CONFIG=$REPOSITORY/apt.conf install_with_apt "$@"
}

install_bundled_with_dnf() {
  install_with_dnf --disablerepo='*' --repofrompath="garboard,$REPOSITORY" --enablerepo=garboard "$@"
}

# PATH
switch_on() {
  [[ $(< "$1") == 1 ]] || echo 1 > "$1"
}

# PATH: of an interface's accept_ra.
accept_ra_while_forwarding() {
  echo 2 > "$1"
}

# ARCHIVE: prints the names of its images. containerd 2 would unpack for overlayfs alone, without --local.
import_images() {
  ctr -n k8s.io images import --local --snapshotter "$SNAPSHOTTER" "$1" | sed -n 's/^unpacking \([^ ]*\) .*/\1/p'
}

# NAME: nothing could pull it again, so the kubelet must not collect it.
pin_image() {
  ctr -n k8s.io images label "$1" io.cri-containerd.pinned=pinned > /dev/null
}

# NAME ARCHIVE
load_image() {
  import_images "$2" >&2
  pin_image "$1"
}

# SIZE SHA256: prints the names of its images. It waits on containerd's own disk, which must have room for it anyway.
import_archive() {
  local name names archive=$CONTAINERD_DATA/garboard-import/images.tar
  receive "$1" "$2" "$archive"
  begin_change
  names=$(import_images "$archive")
  [[ -n $names ]] || { echo 'the archive contains no named image' >&2 && exit 1; }
  for name in $names; do pin_image "$name"; done
  echo "$names"
}

# COMMAND SECONDS: 0 is no limit. Its output goes to a file, so that a daemon which it starts holds neither the session nor the lock.
run_command() {
  local code=0 log=$STATE/maintenance.log
  timeout --kill-after 5 "$2" env -u LC_ALL bash -c "$1" < /dev/null > "$log" 2>&1 8>&- || code=$?
  if ((code == 0)); then
    tail -n 20 "$log"
  else
    { tail -n 15 "$log" && echo "The command exited with $code. All of its output is in $log."; } >&2
    exit 1
  fi
}

# Debian writes the flag only with unattended-upgrades, so a kernel that was installed since the boot counts too.
needs_reboot() {
  local booted
  booted=$(sed -n 's/^btime //p' /proc/stat)
  if [[ -e /run/reboot-required || -n $(find /boot -maxdepth 1 -type f -name 'vmlinu[xz]-*' -newerct "@$booted" 2> /dev/null) ]]; then
    echo yes
  elif command -v needs-restarting > /dev/null && ! needs-restarting --reboothint &> /dev/null < /dev/null; then
    echo yes
  fi
}

reboot_soon() {
  systemd-run --quiet --collect --on-active 1 --timer-property AccuracySec=100ms systemctl reboot
}
