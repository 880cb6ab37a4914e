#!/bin/bash
# Written by garboard. Keeps the site's lines between two marks in /etc/hosts: names.sh apply | check | undo
set -euo pipefail

readonly HOSTS=/etc/hosts LINES_FILE=/etc/garboard/hosts FIRST='# BEGIN garboard' LAST='# END garboard'
readonly HIDDEN='# Hidden by garboard: '

# With a mark missing, there is no telling which lines are ours, so all of them stay.
others() {
  awk -v first="$FIRST" -v last="$LAST" -v hidden="$HIDDEN" '
    index($0, hidden) == 1 { $0 = substr($0, length(hidden) + 1) }
    $0 == first { printf "%s", held; held = ""; inside = 1; next }
    $0 == last { held = ""; inside = 0; next }
    inside { held = held $0 "\n"; next }
    { print }
    END { printf "%s", held }' "$HOSTS"
}

# Debian and Ubuntu put the host's name at 127.0.1.1, and glibc prefers loopback to any other address of a name. So
# such a line is hidden, and those of its names that are not ours move between the marks.
# WANT (lines or names)
hide_loopback() {
  awk -v hidden="$HIDDEN" -v want="$1" '
    NR == FNR { for (i = 2; i <= NF; i++) ours[$i]; next }
    $1 == "127.0.1.1" {
      kept = ""; clashes = 0
      for (i = 2; i <= NF && $i !~ /^#/; i++) if (tolower($i) in ours) clashes = 1; else kept = kept " " $i
      if (clashes && kept && want == "names") print $1 kept
      if (clashes) $0 = hidden $0
    }
    want == "lines"' "$LINES_FILE" -
}

# The first line with a name wins, so ours come early. Only localhost goes before them.
wanted() {
  local line
  [[ -s $LINES_FILE ]] || { echo "$LINES_FILE is missing or empty" >&2 && exit 1; }
  line=$(others | awk '!found && /^127\.0\.0\.1[ \t]+localhost/ { found = NR } END { print found + 0 }')
  others | hide_loopback lines | awk -v line="$line" 'NR <= line'
  echo "$FIRST"
  awk 1 "$LINES_FILE"
  others | hide_loopback names
  echo "$LAST"
  others | hide_loopback lines | tail -n "+$((line + 1))"
}

# FUNCTION: which prints the new text. Call it outside of && and if, where a failure inside would pass.
replace() {
  local target text
  target=$(realpath "$HOSTS")
  # The dot keeps blank lines at the end.
  text=$("$1"; echo .)
  text=${text%.}
  [[ $text. != "$(cat "$HOSTS"; echo .)" ]] || return 0
  # In a container it is often a mount point, which no rename can replace.
  if mountpoint -q "$target"; then
    printf '%s' "$text" > "$target"
    return
  fi
  cp -a "$target" "$target.garboard-new"
  printf '%s' "$text" > "$target.garboard-new"
  sync "$target.garboard-new"
  mv -fT "$target.garboard-new" "$target"
}

shopt -s inherit_errexit
case $1 in
  apply) replace wanted ;;
  check) [[ $(wanted) == "$(< "$HOSTS")" ]] ;;
  undo) replace others ;;
  *) exit 2 ;;
esac
