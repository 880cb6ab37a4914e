# shellcheck shell=bash
# The scripts in this folder only define functions. garboard sends this one, one other, and a call.
# Before the call it sets RUN_ID, ETCD_DATA, ETCD_PORT, KUBELET_DATA, CONTAINERD_DATA, SNAPSHOTTER, GLUSTERFS_UNIT and MOUNTS_UNIT.
set -euo pipefail
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022
cd /

readonly STATE=/var/lib/garboard RUNTIME=/run/garboard UNIT_FOLDER=/etc/systemd/system
# shellcheck disable=SC2034 # Not every script stages a snapshot, or keeps volumes.
readonly ETCD_BOOTSTRAP=/etc/garboard/etcd-bootstrap.env STAGING=$STATE/staging STORAGE=/var/lib/garboard-storage
# One line for each file that garboard owns: path, kind, mode, recipe, stamp and expiry, with tabs between.
readonly LEDGER=$STATE/files
# shellcheck disable=SC2034 # It exists only while an adoption has a way back.
readonly PREDECESSOR=$STATE/predecessor

require_lock() {
  [[ -e $RUNTIME/run && $(< "$RUNTIME/run") == "$RUN_ID" ]] || exit 76
}

# The shared lock makes the next run wait for a command that outlives this one.
begin_change() {
  require_lock
  exec 8> "$RUNTIME/busy"
  flock --shared 8
  require_lock
}

# PATH TEXT: for garboard's own private files.
save() {
  mkdir -p "${1%/*}"
  (umask 077 && printf '%s' "$2" > "$1.garboard-new")
  sync "$1.garboard-new"
  mv -fT "$1.garboard-new" "$1"
  sync "${1%/*}"
}

# FROM TO: with its mode and owner. The Rust cp, given a link, changes the mode of what that points to.
copy_file() {
  if [[ -L $1 ]]; then ln -sfT "$(readlink "$1")" "$2"; else cp -aT --remove-destination "$1" "$2"; fi
}

# PATH SIZE SHA256: takes the bytes of a private file from standard input.
receive_private() {
  (umask 077 && dd of="$1" bs=1M count="$2" iflag=count_bytes,fullblock conv=fsync status=none)
  [[ $(sha256sum < "$1") != "$3  -" ]] || return 0
  rm -f "$1"
  echo "${1##*/} was corrupted in transfer: checksum mismatch" >&2
  exit 1
}

# TEXT: a host that has just been cleaned keeps no history.
save_history() {
  [[ ! -e $STATE/record.json ]] || save "$STATE/history.json" "$1"
}

# COMMAND...: the daemon renews certificates with no run's lock. Under this one, the files and their lines agree.
with_ledger() {
  {
    flock 7
    "$@"
  } 7> "$RUNTIME/ledger"
}

# Reads lines that replace those with the same path. A path alone takes its line out.
update_ledger() {
  local lines
  lines=$(cat)
  touch "$LEDGER"
  save "$LEDGER" "$(printf 'version\t1\n%s\n' "$lines" | awk -F '\t' '!seen[$1]++ && NF > 1' - "$LEDGER")"$'\n'
}

# PATH...: a member takes up a new certificate with no restart, and reads it from a copy.
refresh_etcd_copies() {
  if [[ $* == */pki/etcd/* && -d /run/garboard-etcd ]]; then bash /opt/garboard/etcd-user.sh certificates; fi
}

# PATH
is_listed() {
  [[ -f $LEDGER && $'\n'$(< "$LEDGER") == *$'\n'"$1"$'\t'* ]]
}

is_our_unit() {
  local first=
  [[ ! -f $UNIT_FOLDER/$1.service ]] || read -r first < "$UNIT_FOLDER/$1.service" || true
  [[ $first == '# Written by garboard'* || -d $STATE/units/$1 ]] || is_listed "$UNIT_FOLDER/$1.service"
}

stop_units() {
  local unit
  for unit in "$@"; do
    rm -f "$UNIT_FOLDER/multi-user.target.wants/$unit.service"
    # 5 means that there is no such unit.
    systemctl stop "$unit.service" 2> /dev/null || (($? == 5))
  done
}

# It stays on the same file system, so the move is instant and needs no room.
set_aside_etcd_data() {
  if is_our_unit etcd; then stop_units etcd; fi
  rm -f "$ETCD_BOOTSTRAP"
  [[ -e $ETCD_DATA/member ]] || return 0
  mkdir -p "$ETCD_DATA/aside"
  mv "$ETCD_DATA/member" "$(mktemp -d "$ETCD_DATA/aside/$(date -u +%Y%m%dT%H%M%SZ).XXXX")"
  sync "$ETCD_DATA"
}

# With five zero bytes as its body, an empty gRPC request for the version. The runtime answers it only once it can run pods.
readonly CRI_REQUEST=(--http2-prior-knowledge --header 'content-type: application/grpc' --data-binary @- --url http://localhost/runtime.v1.RuntimeService/Version)

# PROBE SECONDS: a URL, whose scheme is the kind of probe. It asks whether the unit is well, not who it is, so no certificate is checked.
probe() {
  local address=${1#tcp://} size beat now
  if [[ $1 == script://* ]]; then
    bash "${1#script://}" check &> /dev/null
  elif [[ $1 == file://* ]]; then
    [[ -e ${1#file://} ]]
  elif [[ $1 == heartbeat://* ]]; then
    [[ -e ${1#heartbeat://} ]] || return 1
    read -r beat < "${1#heartbeat://}" || return 0
    read -r now _ < /proc/uptime
    # As curl says that it got no answer in time.
    ((${now%.*} - beat < 20)) || return 28
  elif [[ $1 == cri://* ]]; then
    size=$(printf '\0\0\0\0\0' | curl -q --silent --noproxy '*' --max-time "$2" --unix-socket "${1#cri://}" \
      --output /dev/null --write-out '%{size_download}' "${CRI_REQUEST[@]}") && ((size > 0))
  elif [[ $1 == tcp://* ]]; then
    address=${address//[][]/}
    # shellcheck disable=SC2016
    timeout "$2" bash -c ': <> "$0"' "/dev/tcp/${address%:*}/${address##*:}" 2> /dev/null
  elif command -v curl > /dev/null; then
    curl -q --globoff --silent --fail --insecure --noproxy '*' --max-time "$2" --output /dev/null "$1"
  fi
}

# UNIT-FILE
ensure_etcd_user() {
  if grep -qsx User=etcd "$1" && ! id etcd &> /dev/null; then systemd-sysusers - <<< 'u etcd - etcd' >&2; fi
}
