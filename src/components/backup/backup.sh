#!/bin/bash
# Written by garboard. Change the site file instead: apply undoes edits here.
#   backup.sh write       prints one backup, unencrypted, to standard output
#   backup.sh scheduled   keeps one in the folder and in S3, and records how that went
#   backup.sh trial       the same, but it expires no other, and keeps none if it fails
#   backup.sh ensure      a trial, unless the folder has a good backup of this host
#   backup.sh s3-list STEM | s3-read NAME   prints a listing, or a backup, of S3
#   backup.sh encrypt RECIPIENT...   encrypts standard input to standard output
set -Eeuo pipefail
shopt -s nullglob
umask 077
export LC_ALL=C

# Tests move the whole tree.
ROOT=${GARBOARD_BACKUP_ROOT:-}
STATE=$ROOT/var/lib/garboard
PKI=$ROOT/etc/kubernetes/pki
SETTINGS=$ROOT/etc/garboard/backup.json
STATUS=$STATE/backup-status.json
ENTRIES=(record.json keys.json snapshot.db)
EXIT_NO_ROOM=3
export GARBOARD_BACKUP_INDEX=$STATE/backup-index.json

verb=${1:-} problem='' no_room='' remote='' stem='' created='' trial='' last_good='' partial='' work='' daemon=()

fail() {
  problem=$1
  echo "$1" >&2
  exit 1
}

setting() {
  jq -r "$1" "$SETTINGS"
}

digest() {
  sha256sum < "$1" | cut -c 1-64
}

tidy() {
  find "$work" -mindepth 1 -delete
  [[ -z $partial ]] || rm -f -- "$partial"
}

# VERB: takes that verb's private folder, which is also its lock.
claim() {
  local folder
  # What a power cut left.
  for folder in "$STATE"/backup-work/*/; do flock --nonblock "$folder" find "$folder" -mindepth 1 -delete || true; done
  work=$STATE/backup-work/$1
  mkdir -p "$work"
  exec 9< "$work"
  flock --wait 60 9 || fail 'another backup is being made on this host'
  trap finish EXIT
  # No trap runs after SIGKILL, but this pipe still closes.
  exec 8> >(
    exec > /dev/null 2>&1
    trap '' HUP INT TERM
    read -r _ || true
    tidy
  )
}

finish() {
  local code=$?
  tidy
  [[ $work == */scheduled ]] || return 0
  [[ $code == 0 || -z $trial ]] || rm -f -- "$trial"
  if ((code == 0)); then problem=''; else problem=${problem:-"the backup stopped with code $code"}; fi
  [[ -n $last_good ]] || last_good=$(jq '.lastGood | numbers' "$STATUS" 2> /dev/null) || true
  jq -nc --argjson lastGood "${last_good:-null}" --arg error "${problem:0:500}" \
    --argjson noRoom "${no_room:-null}" --argjson remote "${remote:-null}" \
    --argjson isTrial "$([[ $verb == scheduled ]] && echo null || echo true)" \
    '{version: 1, lastGood: $lastGood, isTrial: $isTrial, error: $error, noRoom: $noRoom, remote: $remote} | with_entries(select(.value != null and .value != ""))' > "$STATUS.new"
  sync "$STATUS.new"
  mv -f "$STATUS.new" "$STATUS"
}

# URL ARGUMENT...
etcd_at() {
  env -i "$ROOT/usr/local/bin/etcdctl" --endpoints "$1" --cacert "$PKI/etcd/ca.crt" \
    --cert "$PKI/apiserver-etcd-client.crt" --key "$PKI/apiserver-etcd-client.key" "${@:2}" 2> "$work/etcd.log"
}

# URL: prints its revision. A member that is cut off still answers, with old data. Only a linearizable read needs the others.
revision_at() {
  etcd_at "$1" get /garboard --consistency l --write-out json | jq -e .header.revision
}

# URL REVISION: prints up to where it has compacted, and its hash.
hash_at() {
  revision_at "$1" > /dev/null || return 1
  etcd_at "$1" --command-timeout 10m endpoint hashkv --rev "$2" --write-out json | jq -er '.[0].HashKV | "\(.compact_revision) \(.hash)"' ||
    { grep -q 'future revision' "$work/etcd.log" && echo behind; }
}

# URL VOTER-URL...: fails if another voter has other data, unless a majority has the same.
agrees() {
  local revision own other url same=1 differing=0
  (($# > 2)) || return 0
  revision=$(revision_at "$1") && own=$(hash_at "$1" "$revision") || return 1
  for url in "${@:2}"; do
    [[ $url != "$1" ]] || continue
    other=$(hash_at "$url" "$revision") || continue
    if [[ $other == "$own" ]]; then same=$((same + 1)); else differing=$((differing + 1)); fi
  done
  ((differing == 0 || same * 2 > $# - 1))
}

# URL: of the member whose snapshot is to come.
make_room() {
  local size said code=0
  size=$(etcd_at "$1" endpoint status --write-out json | jq -e '.[0].Status.dbSize') || return 1
  said=$("${daemon[@]}" make-room "$stem" "$size" "$work" "$verb" 2>&1) || code=$?
  ((code != EXIT_NO_ROOM)) || no_room=true
  ((code == 0)) || fail "${said:-"the backup's step make-room stopped with code $code"}"
}

# URL: of a member that has a quorum.
snapshot_of_majority() {
  local url voters
  mapfile -t voters < <(etcd_at "$1" member list --write-out json | jq -r '.members[] | select(.isLearner | not) | .clientURLs[0] // "unstarted"')
  reason='no etcd member agrees with a majority of the others: run garboard diagnose'
  # The first comes round again, in case a compaction fell between its hash and the others'.
  for url in "$1" "${voters[@]}"; do
    agrees "$url" "${voters[@]}" || continue
    [[ $verb == write ]] || make_room "$url" || continue
    created=$(($(date +%s%N) / 1000000))
    if etcd_at "$url" --command-timeout 30m snapshot save "$work/snapshot.db" > /dev/null; then return; fi
    reason="the snapshot of $url failed: $(tail -n 1 "$work/etcd.log")"
  done
  return 1
}

# SECONDS: how long to wait for a quorum.
take_snapshot() {
  local end=$((SECONDS + $1)) url urls reason='no etcd member that this host uses answers and has a quorum'
  mapfile -t urls < <(setting '.etcd[]')
  while :; do
    for url in "${urls[@]}"; do
      if revision_at "$url" > /dev/null && snapshot_of_majority "$url"; then return; fi
    done
    ((SECONDS < end)) || break
    sleep 5
  done
  tail -n 1 "$work/etcd.log" >&2 || true
  fail "$reason"
}

# After the snapshot, so that they include every key that it needs. A rotation may be between the files.
copy_keys() {
  local keys
  for _ in 1 2 3; do
    cp "$STATE/record.json" "$work/"
    for keys in "$STATE/keys.json" "$STATE/keys.json.next"; do
      cp "$keys" "$work/keys.json" 2> /dev/null || continue
      [[ $(digest "$work/keys.json") != "$(jq -r .cluster.keys.all "$work/record.json")" ]] || return 0
    done
    sleep 1
  done
  fail "this host's keys are not those that its record names: run garboard apply"
}

# SECONDS
gather() {
  local name
  [[ -f $STATE/record.json ]] || fail "this host lacks the cluster's record: run garboard apply"
  take_snapshot "$1"
  copy_keys
  for name in "${ENTRIES[@]}"; do
    printf '{"name":"%s","size":%s,"sha256":"%s"}\n' "$name" "$(stat -c %s "$work/$name")" "$(digest "$work/$name")"
  done | jq -s --argjson created "$created" --slurpfile record "$work/record.json" '. as $entries | $record[0] | {
    format: "garboard-backup", version: 1, created: $created, host: .host.name,
    cluster: {uid: .uid, name: .site}, entries: $entries}' > "$work/manifest.json"
}

archive() {
  env -u TAR_OPTIONS tar --create --file - --format gnu --blocking-factor 1 --owner 0 --group 0 --numeric-owner --mode 600 \
    --directory "$work" manifest.json "${ENTRIES[@]}"
}

# The daemon's job "backup" judges the room, encrypts, verifies, uploads and expires.
find_daemon() {
  local path
  mapfile -t daemon < <(setting '.daemon.command[]?')
  ((${#daemon[@]} > 0)) || fail 'this host is not set up for backups: run garboard apply'
  while read -r path; do
    [[ -f $path ]] || fail "this host lacks $path: run garboard apply"
  done < <(setting '.daemon.files[]')
}

# VERB ARGUMENT...
run_daemon() {
  local said
  said=$("${daemon[@]}" "$@" 2>&1) || fail "${said:-"the backup's step $1 stopped with code $?"}"
}

# With the UID, a new cluster of the same name never expires the backups of the old one.
find_stem() {
  stem=$(jq -r '"\(.site)_\(.uid[:8])_\(.host.name)_"' "$STATE/record.json" 2> /dev/null) ||
    fail "this host lacks the cluster's record: run garboard apply"
}

# As systemd gives them to a scheduled run.
use_proxy() {
  local line
  [[ -f $ROOT/etc/garboard/proxy.env ]] || return 0
  while IFS= read -r line; do [[ $line != [A-Za-z]*=* ]] || export "${line?}"; done < "$ROOT/etc/garboard/proxy.env"
}

scheduled() {
  local folder name said recipients is_new=yes
  folder=$(setting '.folder // empty')
  [[ -n $folder ]] || fail 'this host is not set up for backups: run garboard apply'
  # Other hosts may share the folder.
  partial=$folder/.$(jq -r '"\(.uid[:8])_\(.host.name)"' "$STATE/record.json" 2> /dev/null || true).partial
  claim scheduled
  find_daemon
  find_stem
  mkdir -p -- "$folder" || fail "could not make the folder $folder"
  case $(stat -f -c %T -- "$folder") in nfs* | cifs | smb* | ceph | fuse* | lustre | gpfs) remote=true ;; esac
  # What a power cut left takes room.
  rm -f -- "$partial"
  # A run that was missed starts at boot, before the other members may be up.
  gather 120
  name=$stem$(date -u -d "@$((created / 1000))" +%Y%m%dT%H%M%SZ).tar
  mapfile -t recipients < <(setting '.recipients[]')
  ((${#recipients[@]} == 0)) || name+=.age
  said=$(archive | "${daemon[@]}" store "$partial" "$name" "${recipients[@]}" 2>&1) ||
    fail "${said:-"could not write to $folder"}"
  [[ ! -e $folder/$name ]] || is_new=''
  mv -fT -- "$partial" "$folder/$name"
  sync -- "$folder"
  rm "$work/snapshot.db"
  if [[ $verb != scheduled ]]; then
    # A few failed applies must not push out the backups of the last days.
    trial=${is_new:+$folder/$name}
  else
    # Before the upload, so that an S3 that is down does not fill this disk.
    run_daemon expire-folder "$stem"
  fi
  if [[ $(setting .uploads) == true ]]; then
    run_daemon upload "$name"
    last_good=$created trial=''
    # A trial only proves that it can list.
    if [[ $verb != scheduled ]]; then run_daemon s3-list "$stem"; else run_daemon expire-s3 "$stem"; fi
  fi
  last_good=$created
  echo "wrote $folder/$name" >&2
}

trap 'problem=${problem:-"line $LINENO of backup.sh failed: see journalctl -u garboard-backup-run"}' ERR
trap 'fail "the backup was stopped"' HUP INT TERM

case $verb in
  write)
    [[ ! -t 1 ]] || fail 'a backup holds secrets and is not text: send it to a file or a pipe'
    claim write
    gather 0
    archive
    ;;
  scheduled | trial) scheduled ;;
  ensure)
    find_daemon
    find_stem
    "${daemon[@]}" require-good "$stem" 2> /dev/null || scheduled
    ;;
  encrypt | s3-list | s3-read)
    find_daemon
    use_proxy
    exec "${daemon[@]}" "$@"
    ;;
  *) fail 'usage: backup.sh write | scheduled | trial | ensure | s3-list STEM | s3-read NAME | encrypt RECIPIENT...' ;;
esac
