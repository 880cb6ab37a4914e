# shellcheck shell=bash
# The site's own settings of a host. They are applied together, and if one fails, all is put back as it was.

readonly SETTINGS=$STATE/settings
remembered=() former_values=() loaded=() restarted=()

begin_settings() {
  rm -rf "$SETTINGS/undo"
  install -d -m 700 "$SETTINGS"/{undo,sysctls,modules} "$REPLACED"
  cp "$LEDGER" "$SETTINGS/undo/ledger" 2> /dev/null || : > "$SETTINGS/undo/ledger"
  trap undo_settings EXIT
}

# PATH
remember() {
  [[ ! -e $1 && ! -L $1 ]] || copy_file "$1" "$SETTINGS/undo/${#remembered[@]}"
  remembered+=("$1")
}

undo_settings() {
  local index path
  set +e
  for index in "${!remembered[@]}"; do
    path=${remembered[index]}
    rm -f "$path.garboard-new"
    if [[ -e $SETTINGS/undo/$index || -L $SETTINGS/undo/$index ]]; then put_back "$SETTINGS/undo/$index" "$path"; else rm -f "$path"; fi
    { awk -F '\t' -v path="$path" '$1 == path' "$SETTINGS/undo/ledger" && echo "$path"; } | with_ledger update_ledger
  done
  for ((index = ${#former_values[@]} - 2; index >= 0; index -= 2)); do echo "${former_values[index + 1]}" > "${former_values[index]}"; done
  ((${#loaded[@]} == 0)) || modprobe --remove "${loaded[@]}"
  systemctl daemon-reload
  for path in "${restarted[@]}"; do systemctl reset-failed "$path" && systemctl restart "$path"; done
  rm -rf "$SETTINGS/undo"
} 2> /dev/null

# PATH: before garboard writes or removes it. What was there before garboard's first write is kept, and so is which folder was.
take_file() {
  local original folder=${1%/*}
  [[ ! -d $1 ]] || fail "$1 is a folder"
  original=$(original_of "$1")
  remember "$1"
  remember "$original"
  remember "$original.folder"
  if awk -F '\t' -v path="$1" '$1 == path { found = 1 } END { exit !found }' "$SETTINGS/undo/ledger"; then return; fi
  # The ledger may have been lost.
  if grep -qsF -- "\"$1\":{" "$SETTINGS/applied.json"; then return; fi
  rm -f "$original" "$original.folder"
  if [[ -e $1 || -L $1 ]]; then put_back "$1" "$original"; fi
  while [[ $folder && ! -d $folder ]]; do folder=${folder%/*}; done
  [[ $folder == "${1%/*}" ]] || echo "$folder" > "$original.folder"
}

fail() {
  echo "$1" >&2
  exit 1
}

# NAME: one that is built in has no file to load.
load_module() {
  remember "$SETTINGS/modules/$1"
  touch "$SETTINGS/modules/$1"
  [[ ! -d /sys/module/${1//-/_} ]] || return 0
  modprobe "$1"
  loaded+=("$1")
  echo loaded > "$SETTINGS/modules/$1"
}

# NAME: one that was there before stays, and so does one that is in use.
unload_module() {
  remember "$SETTINGS/modules/$1"
  [[ ! -s $SETTINGS/modules/$1 ]] || modprobe --remove "$1" 2> /dev/null || true
  rm -f "$SETTINGS/modules/$1"
}

# PATH: before any is set, since one sysctl may change others.
note_sysctl() {
  local note=$SETTINGS/sysctls/${1//\//%} before
  [[ -f $1 ]] || fail "this kernel has no sysctl $1. If a module brings it, list that in modules"
  before=$(cat "$1") || fail "the sysctl $1 cannot be read"
  remember "$note.was"
  remember "$note.is"
  [[ -e $note.was ]] || echo "$before" > "$note.was"
}

# PATH VALUE: the kernel may spell the value in another way, and its spelling is the one to compare with.
set_sysctl() {
  local note=$SETTINGS/sysctls/${1//\//%} before said
  before=$(< "$1")
  former_values+=("$1" "$before")
  [[ ${before//$'\t'/ } == "$2" ]] || said=$({ printf '%s\n' "$2" > "$1"; } 2>&1) || fail "$1 cannot be set to $2: ${said##*: }"
  cat "$1" > "$note.is"
}

# PATH
unset_sysctl() {
  local note=$SETTINGS/sysctls/${1//\//%}
  remember "$note.was"
  remember "$note.is"
  if [[ -f $1 && -e $note.was && $(< "$1") != "$(< "$note.was")" ]]; then
    former_values+=("$1" "$(< "$1")")
    # Some go only one way, or refuse their own default. The next boot resets those.
    cat "$note.was" > "$1" || true
  fi
  rm -f "$note.was" "$note.is"
}

# PATH
require_program() {
  [[ -f $1 && -x $1 ]] || fail "the runtime $1 is not a program on this host. Add its package, or ship it in files"
}

# UNIT VERB: with try-restart, only one that runs is restarted, and one that has lost its file is stopped.
restart_unit() {
  if [[ $2 == try-restart ]]; then
    systemctl is-active --quiet "$1" || return 0
    [[ $(systemctl show --property LoadState --value "$1") != not-found ]] || { systemctl stop "$1" && return; }
  fi
  if systemctl is-active --quiet "$1"; then restarted+=("$1"); fi
  systemctl reset-failed "$1" 2> /dev/null || true
  # Some units start, and then exit on a bad file.
  if systemctl restart "$1" 8>&- && sleep 2 && [[ $(systemctl show --property Result,NRestarts "$1") =~ ^((Result=success|NRestarts=0)$'\n'?)*$ ]]; then return; fi
  journalctl --unit "$1" --lines 10 --no-pager --quiet --output cat >&2
  [[ " ${restarted[*]} " == *" $1 "* ]] || systemctl stop "$1" 2> /dev/null || true
  fail "$1 did not come up with the new files"
}

# NOTE: it is empty for a host that has no settings any more.
end_settings() {
  local note
  # A run that was cut short may have left notes of settings that are no longer wanted.
  for note in "$SETTINGS"/sysctls/*.is "$SETTINGS"/modules/*; do
    [[ -e $note && " ${remembered[*]} " != *" $note "* ]] || continue
    case $note in
      "$SETTINGS"/modules/*) unload_module "${note##*/}" ;;
      *) unset_sysctl "$(basename "$note" .is | tr % /)" ;;
    esac
  done
  [[ -z $1 ]] || save "$SETTINGS/applied.json" "$1"
  trap - EXIT
  rm -rf "$SETTINGS/undo"
  [[ $1 ]] || rm -rf "$SETTINGS"
  rmdir "$REPLACED" 2> /dev/null || true
}
