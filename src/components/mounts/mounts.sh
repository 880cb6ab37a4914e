#!/bin/bash
# Written by garboard. Mounts the GlusterFS volumes in the list, each line a name and its servers. Argument: keep or undo.
# Pods get the folder `data` inside a mount. Without the mount there is no such folder, so no pod writes to the Node's own disk.
set -euo pipefail
shopt -s nullglob

readonly LIST=/etc/garboard/mounts MOUNTS=/mnt/garboard RUN=/run/garboard-mounts

# NAME: asks the kernel's table, since a look at the folder hangs while the servers are away.
is_mounted() {
  grep -q " $MOUNTS/$1 fuse.glusterfs " /proc/self/mounts
}

# NAME
has_client() {
  local pid
  pid=$(cat "$RUN/$1.pid" 2> /dev/null) && grep -qsaF -e "$RUN/$1.pid" "/proc/$pid/cmdline"
}

# NAME: a pod that still uses the volume keeps it.
unmount() {
  rm -f "$RUN/$1.ready"
  if is_mounted "$1"; then umount --lazy --no-canonicalize "$MOUNTS/$1"; fi
  rm -f "$RUN/$1.pid"
}

# NAME SERVER...
keep_mounted() {
  local name=$1 data=$MOUNTS/$1/data
  shift
  if ! is_mounted "$name" || ! has_client "$name"; then
    unmount "$name"
    mkdir -p "$MOUNTS/$name"
    if ! timeout 60 glusterfs --process-name fuse "${@/#/--volfile-server=}" --volfile-id "$name" --pid-file "$RUN/$name.pid" "$MOUNTS/$name"; then
      echo "$name could not be mounted from $*. See /var/log/glusterfs/mnt-garboard-$name.log"
      return
    fi
  fi
  [[ ! -e $RUN/$name.ready ]] || return 0
  if [[ -d $data ]] || mkdir -m 777 "$data"; then
    touch "$RUN/$name.ready"
    echo "$name is mounted"
  fi
}

# NAME...: those to spare.
unmount_others() {
  local folder
  for folder in "$MOUNTS"/*; do
    [[ " $* " != *" ${folder##*/} "* ]] || continue
    unmount "${folder##*/}"
    rmdir "$folder" || true
  done
}

keep() {
  local name servers names
  declare -A jobs=()
  install -d -m 700 "$MOUNTS"
  while :; do
    names=()
    while read -r name servers; do
      names+=("$name")
      # One volume that hangs must not hold up the others.
      if kill -0 "${jobs[$name]:-}" 2> /dev/null; then continue; fi
      # shellcheck disable=SC2086 # The servers are words.
      keep_mounted "$name" $servers < /dev/null &
      jobs[$name]=$!
    done < "$LIST"
    unmount_others "${names[@]}"
    sleep 3
  done
}

undo() {
  unmount_others
  rm -rf "$RUN"
  rmdir "$MOUNTS" 2> /dev/null || true
}

case ${1:-} in
  keep) keep ;;
  undo) undo ;;
  *) exit 2 ;;
esac
