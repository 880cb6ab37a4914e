# shellcheck shell=bash

readonly SAFETY=$STATE/safety-backups

# SCRIPT PROXY-FILE VERB: under systemd, so that it has what a scheduled run has.
run_backup() {
  systemd-run --quiet --wait --collect --property "EnvironmentFile=-$2" /bin/bash "$1" "$3" < /dev/null
}

fail_as_backup_did() {
  jq -r '.error // empty' "$STATE/backup-status.json" >&2
  exit 1
}

# SCRIPT PROXY-FILE TARGET TOLERATES
try_backup() {
  if ! run_backup "$1" "$2" trial && [[ $4 != failure ]]; then
    [[ $4 == no-room && $(jq .noRoom "$STATE/backup-status.json") == true ]] || fail_as_backup_did
  fi
  save "$STATE/backup-tried" "$3"
}

# SCRIPT PROXY-FILE
ensure_backup() {
  run_backup "$1" "$2" ensure || fail_as_backup_did
}

# UNIT UID HOST: the schedule stops first, or it could make another. An earlier cluster's backups stay.
delete_default_backups() {
  if is_our_unit "$1"; then stop_units "$1"; fi
  rm -f "$STATE/backups/"*_"$2_$3"_*.tar{,.age} "$STATE/backups/.$2_$3.partial" "$STATE"/backup-{status.json,index.json,tried}
  rmdir "$STATE/backups" 2> /dev/null || true
}

# FOLDER...: a row for each file that may be a backup: the folder's position, the size, whether it is encrypted, and the name.
list_backups() {
  local folder path position=0 sealed size
  for folder in "$@"; do
    for path in "$folder"/*.{tar,tar.age,backup}; do
      [[ -f $path && ! -L $path ]] || continue
      # A scheduled run may expire it meanwhile.
      size=$(stat -c %s -- "$path" 2> /dev/null) || continue
      sealed=no
      [[ $(head -c 19 -- "$path" 2> /dev/null | tr -d '\0') != age-encryption.org/ ]] || sealed=yes
      printf '%s\t%s\t%s\t%s\0' "$position" "$size" "$sealed" "${path##*/}"
    done
    position=$((position + 1))
  done
}

# SCRIPT NAME RECIPIENT...
save_safety_backup() {
  local recipients=("${@:3}") filter=(cat)
  ((${#recipients[@]} == 0)) || filter=(bash "$1" encrypt "${recipients[@]}")
  install -d -m 700 "$SAFETY"
  (umask 077 && bash "$1" write | "${filter[@]}" > "$SAFETY/unfinished")
  sync "$SAFETY/unfinished"
  keep_safety_backup "$2"
}

# NAME
describe_safety_backup() {
  echo "$(stat -c %s "$SAFETY/$1") $(sha256sum < "$SAFETY/$1")"
}

# NAME SIZE SHA256: takes its bytes from standard input.
store_safety_backup() {
  install -d -m 700 "$SAFETY"
  receive_private "$SAFETY/unfinished" "$2" "$3"
  begin_change
  keep_safety_backup "$1"
}

# NAME: names the finished file. It and the nine newest others stay, which outlast the longest upgrade.
keep_safety_backup() {
  mv -T "$SAFETY/unfinished" "$SAFETY/$1"
  sync "$SAFETY"
  find "$SAFETY" -name '*.backup' ! -name "$1" | sort -r | tail -n +10 | xargs -r rm -f
}
