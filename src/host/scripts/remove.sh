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

# WHEN UNIT: garboard defines a function of this name for each teardown that a component declares.
tear_down() {
  if declare -F "$1:$2" > /dev/null; then "$1:$2" >&2; fi
}

# UNIT...: in the order in which they start.
remove_units() {
  local unit ours=()
  for unit in "$@"; do
    is_our_unit "$unit" || continue
    ours=("$unit" "${ours[@]}")
    tear_down beforeStop "$unit"
  done
  stop_units "${ours[@]}"
  for unit in "${ours[@]}"; do
    tear_down afterStop "$unit"
    rm -rf "$STATE/units/$unit" "$UNIT_FOLDER/$unit.service"
    systemctl reset-failed "$unit.service" 2> /dev/null || true
  done
  systemctl daemon-reload
}

# What the site's own files replaced.
readonly REPLACED=$STATE/replaced

# PATH
original_of() {
  echo "$REPLACED/${1//\//%}"
}

# COPY PATH
put_back() {
  mkdir -p "${2%/*}"
  copy_file "$1" "$2.garboard-new"
  [[ -L $2.garboard-new ]] || sync "$2.garboard-new"
  mv -fT "$2.garboard-new" "$2"
}

# PATH: the folders that were made for it go too, if they are empty.
forget_original() {
  local original folder=${1%/*}
  original=$(original_of "$1")
  while [[ -e $original.folder && $folder != "$(< "$original.folder")" ]] && rmdir "$folder" 2> /dev/null; do folder=${folder%/*}; done
  rm -f "$original" "$original.folder"
}

# PATH...
remove_files() {
  local path original plain=()
  (($# > 0)) || return 0
  # Node.js from packages unpacks itself. That goes first, so that a rerun still knows of it.
  for path in "$@"; do [[ $path != /opt/garboard/nodejs/* ]] || rm -rf "$path"{,.garboard-new}.unpacked; done
  for path in "$@"; do
    original=$REPLACED/${path//\//%}
    if [[ -e $original || -L $original ]]; then put_back "$original" "$path"; else plain+=("$path"); fi
  done
  rm -f "${plain[@]}" "${@/%/.garboard-new}" "${@/%/.garboard-renewed}"
  printf '%s\n' "$@" | with_ledger update_ledger
  [[ ! -d $REPLACED ]] || for path in "$@"; do forget_original "$path"; done
  [[ ! -d /opt/garboard ]] || find /opt/garboard -mindepth 1 -type d -empty -delete
  for path in "$@"; do
    [[ ! $path =~ \.(service|scope)\.d/|/certs\.d/|/kubernetes/extra/|^/etc/garboard/.*/ ]] || rmdir "${path%/*}" 2> /dev/null || true
  done
}

remove_listed_files() {
  local paths=()
  [[ ! -f $LEDGER ]] || mapfile -t paths < <(cut -f 1 "$LEDGER" | grep '^/')
  remove_files "${paths[@]}"
  remove_folders /opt/garboard /etc/garboard
}

remove_all_files() {
  remove_listed_files
  # These go only if they are empty: they may hold other people's files.
  rmdir /etc/kubernetes/{pki/etcd,pki,manifests,static-pods,} /etc/containerd/{certs.d,} /etc/cni/{net.d,} /opt/cni/{bin,} /etc/systemd/logind.conf.d 2> /dev/null || true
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
  remove_folders "$ETCD_DATA"/{deleting,restoring} "$STATE"/{units,upkeep,backup-work,settings,replaced,predecessor} "$STAGING"
  rmdir "$ETCD_DATA" 2> /dev/null || true
  rm -f "$LEDGER" "$STATE"/{keys.json,keys.json.next,history.json,backup-status.json,backup-index.json,backup-tried,maintenance.log,*.garboard-new}
  rm -f {"$STATE","$RUNTIME"}/credentials.jsonl
  rm -f "$STATE/record.json"
  rmdir "$STATE" 2> /dev/null || true
}
