# shellcheck shell=bash
# Files are staged under a temporary name, entered in the ledger, and only then renamed.

# A binary is checked by its digest when it arrives, and by its size and this time from then on.
readonly BINARY_TIME=946684800

staged=() flushed=() entries=

# PATH KIND MODE RECIPE STAMP EXPIRES
enter() {
  local IFS=$'\t'
  entries+="$*"$'\n'
}

# Takes the same.
stage() {
  [[ -d ${1%/*} ]] || mkdir -p "${1%/*}"
  [[ ! -e $1.garboard-new && ! -L $1.garboard-new ]] || rm -f "$1.garboard-new"
  staged+=("$1")
  enter "$@"
}

# PATH: remove_files puts it back. garboard knows its own by their look, since the ledger may have been lost.
keep_original() {
  local kept=$STATE/replaced/${1//\//%}
  [[ -e $1 || -L $1 ]] || return 0
  [[ ! -e $kept && ! -L $kept && $(readlink "$1") != /opt/garboard/* ]] || return 0
  if [[ ! -L $1 ]] && head -c 32 "$1" | grep -q '^# Written by garboard'; then return; fi
  install -d -m 700 "${kept%/*}"
  copy_file "$1" "$kept.garboard-new"
  [[ -L $1 ]] || sync "$kept.garboard-new"
  mv -fT "$kept.garboard-new" "$kept"
  sync "${kept%/*}"
}

# TEXT PATH KIND MODE RECIPE STAMP EXPIRES
stage_text() {
  stage "${@:2}"
  umask 077
  printf '%s' "$1" > "$2.garboard-new"
  umask 022
  [[ $4 == 600 ]] || chmod "$4" "$2.garboard-new"
  flushed+=("$2.garboard-new")
}

# PATH RECIPE TARGET
stage_link() {
  stage "$1" link 777 "$2" "$3" -
  ln -s "$3" "$1.garboard-new"
}

# PATH MODE RECIPE SIZE SHA256: takes its bytes from standard input.
stage_binary() {
  stage "$1" binary "$2" "$3" "$4:$BINARY_TIME" -
  dd of="$1.garboard-new" bs=1M count="$4" iflag=count_bytes,fullblock status=none
  if [[ $(sha256sum < "$1.garboard-new") != "$5  -" ]]; then
    rm -f "$1.garboard-new"
    echo "$1 was corrupted in transfer: checksum mismatch" >&2
    exit 77
  fi
  chmod "$2" "$1.garboard-new"
  touch -d "@$BINARY_TIME" "$1.garboard-new"
  [[ $1 != /opt/garboard/nodejs/* ]] || try_node "$1"
  flushed+=("$1.garboard-new")
}

# PATH: a host whose agent was restarted on a Node.js that cannot run would be out of reach.
try_node() {
  local new=$1.garboard-new
  # Without its compiler, since the SELinux boolean for that may be set in the same round.
  if ! "$new" --jitless --eval '' < /dev/null >&2; then
    rm -rf "$new" "$new.unpacked"
    echo "$1 does not run on this host. It needs glibc 2.28, and a file in artifacts.node must fit every host" >&2
    exit 1
  fi
  # One from packages has now unpacked itself, which a unit with a read-only file system could not do.
  rm -rf "$1.unpacked"
  [[ ! -d $new.unpacked ]] || mv -T "$new.unpacked" "$1.unpacked"
}

# PATH SIZE SHA256: prints the path if these very bytes are there already, as in a machine image, and only root can alter them.
find_binary() {
  [[ -f $1 && -n $(find "$1" -maxdepth 0 -type f -user root ! -perm /022 -size "$2c") ]] || return 0
  [[ $(sha256sum < "$1") != "$3  -" ]] || echo "$1"
}

# PATH MODE RECIPE SIZE: takes over what find_binary found.
adopt_binary() {
  enter "$1" binary "$2" "$3" "$4:$BINARY_TIME" -
  chmod "$2" "$1"
  touch -d "@$BINARY_TIME" "$1"
  flushed+=("$1")
}

# An undo of the adoption puts them back.
keep_files_of_predecessors() {
  local path
  for path in "${staged[@]}"; do
    [[ (-e $path || -L $path) && ! -e $STATE/replaced/${path//\//%} ]] || continue
    ! is_listed "$path" || continue
    echo "$path" >> "$PREDECESSOR/replaced"
    keep_original "$path"
  done
}

rename_staged() {
  local path
  [[ ! -d $PREDECESSOR ]] || keep_files_of_predecessors
  update_ledger <<< "$entries"
  for path in "${staged[@]}"; do mv -fT "$path.garboard-new" "$path"; done
  printf '%s\n' "${staged[@]%/*}" | sort -u | xargs -r sync
  # Its restart makes them again.
  refresh_etcd_copies "${staged[@]}" || true
}

# UNIT...: the units that read any of the files. Forgetting how they were started is what plans their restart.
commit_files() {
  local unit
  ((${#flushed[@]} == 0)) || sync "${flushed[@]}"
  begin_change
  for unit in "$@"; do
    [[ ! -e $STATE/units/$unit/started ]] || save "$STATE/units/$unit/started" ''
  done
  # Before the unit names it, or a member would not come back from a power cut.
  [[ ${staged[*]} != */etcd.service* ]] || ensure_etcd_user "$UNIT_FOLDER/etcd.service.garboard-new"
  with_ledger rename_staged
  [[ ${staged[*]} != */NetworkManager/* ]] || nmcli general reload conf 2> /dev/null || true
  # A drop-in restarts nothing, so systemd would else know nothing of it.
  if [[ -d $STATE/units && ${staged[*]} == *.service.d/* ]]; then systemctl daemon-reload; fi
}
