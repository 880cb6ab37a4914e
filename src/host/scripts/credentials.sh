# shellcheck shell=bash
# The list of the credentials that were issued, with a line for each. It holds no secret.

readonly CREDENTIALS=$STATE/credentials.jsonl
# An outage may have left the disk full or read-only. Lines wait here until it takes them.
readonly UNSAVED=$RUNTIME/credentials.jsonl

print_credentials() {
  local path
  for path in "$CREDENTIALS" "$UNSAVED"; do [[ ! -f $path ]] || awk 1 "$path" || return; done
}

read_credentials() {
  [[ -d $STATE ]] || return 0
  exec 7< "$STATE"
  flock --shared 7
  print_credentials
}

# LINES_TO_ADD LINES_TO_DROP: needs no run's lock. Other lines stay, so callers that meet lose none.
update_credentials() {
  local lines status
  exec 7< "$STATE"
  flock 7
  # A host that has just been cleaned keeps no history.
  [[ -e $STATE/record.json ]]
  lines=$(print_credentials && printf '%s\n' "$1")
  lines=$(printf '%s\n' "$lines" | awk 'NR == FNR { seen[$0] = 1; next } NF && !seen[$0]++' <(printf '%s\n' "$2") -)
  # In a condition, save would not stop at its first error.
  set +e
  (set -e && save "$CREDENTIALS" "$lines"$'\n')
  status=$?
  set -e
  if ((status == 0)); then rm -f "$UNSAVED"; else save "$UNSAVED" "$lines"$'\n'; fi
}
