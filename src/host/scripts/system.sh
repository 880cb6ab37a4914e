# shellcheck shell=bash

install_with_apt() {
  export DEBIAN_FRONTEND=noninteractive
  # One broken source fails the update, while the install may still work.
  apt-get -q update >&2 || true
  apt-get -q -y -o DPkg::Lock::Timeout=120 install --reinstall --no-install-recommends "$@" >&2
}

install_with_dnf() {
  dnf -q -y install --setopt=install_weak_deps=False "$@" >&2
}

# NAME PATH: modprobe fails on a module that is built in, so look first.
load_module() {
  [[ -e $2 ]] || modprobe "$1"
}

# PATH VALUE
set_sysctl() {
  [[ $(< "$1") == "$2" ]] || echo "$2" > "$1"
}

# NAME ARCHIVE
load_image() {
  ctr -n k8s.io images import "$2" >&2
  ctr -n k8s.io images label "$1" io.cri-containerd.pinned=pinned >&2
}
