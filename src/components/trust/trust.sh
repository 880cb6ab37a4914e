#!/bin/bash
# Written by garboard. Keeps the site's CAs in the system's trust store: trust.sh apply | check | undo
set -euo pipefail
shopt -s nullglob

readonly CAS=/etc/garboard/trusted-cas.crt
if command -v update-ca-trust > /dev/null; then
  folder=/etc/pki/ca-trust/source/anchors/garboard update=(update-ca-trust extract)
else
  # Without --fresh, the links to a CA that is gone would stay.
  folder=/usr/local/share/ca-certificates/garboard update=(update-ca-certificates --fresh)
fi
readonly DONE=/var/lib/garboard/trust-applied

installed() {
  cat "$folder"-*.crt < /dev/null
}

check() {
  [[ -e $DONE && $(installed) == "$(< "$CAS")" ]]
}

case $1 in
  apply)
    if check; then exit; fi
    rm -f "$DONE" "$folder"-*.crt
    mkdir -p "${folder%/*}"
    # Debian links one certificate of each file.
    awk -v stem="$folder" '/-----BEGIN/ { file = sprintf("%s-%04d.crt", stem, ++count) } { print > file }' "$CAS"
    "${update[@]}"
    touch "$DONE"
    ;;
  check) check ;;
  undo)
    rm -f "$DONE" "$folder"-*.crt
    "${update[@]}"
    ;;
  *) exit 2 ;;
esac
