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

# COMMAND: its output goes to a file, so that a daemon which it starts holds neither the session nor the lock.
run_command() {
  local code=0 log=$STATE/maintenance.log
  env -u LC_ALL bash -c "$1" < /dev/null > "$log" 2>&1 8>&- || code=$?
  if ((code == 0)); then
    tail -n 20 "$log"
  else
    { tail -n 15 "$log" && echo "The command exited with $code. All of its output is in $log."; } >&2
    exit 1
  fi
}

reboot_soon() {
  systemd-run --quiet --collect --on-active 1 --timer-property AccuracySec=100ms systemctl reboot
}
