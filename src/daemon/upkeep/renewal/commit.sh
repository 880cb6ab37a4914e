# shellcheck shell=bash
# Puts renewed certificates in place. The ledger goes last, so one that a power cut interrupts is still due.

paths=() former='' renewed=''

# TEXT PATH MODE FORMER-LINE LINE
stage_renewed() {
  (umask 077 && printf '%s' "$1" > "$2.garboard-renewed")
  chmod "$3" "$2.garboard-renewed"
  paths+=("$2") former+=$4$'\n' renewed+=$5$'\n'
}

replace_if_unchanged() {
  local path
  # An apply has written one of them meanwhile, perhaps from another CA.
  if printf '%s' "$former" | grep -vxFf "$LEDGER" > /dev/null; then
    echo 'a run has changed the files meanwhile' >&2
    exit 1
  fi
  for path in "${paths[@]}"; do mv -fT "$path.garboard-renewed" "$path"; done
  refresh_etcd_copies "${paths[@]}"
  sync "${paths[@]%/*}"
  update_ledger <<< "$renewed"
}

commit_renewed() {
  trap 'rm -f "${paths[@]/%/.garboard-renewed}"' EXIT
  install -d -m 700 "$RUNTIME"
  sync "${paths[@]/%/.garboard-renewed}"
  with_ledger replace_if_unchanged
}
