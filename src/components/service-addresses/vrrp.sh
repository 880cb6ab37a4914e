#!/bin/bash
# Written by garboard. For the keepalived that holds the addresses of Services: vrrp.sh check | release
set -euo pipefail

readonly ADDRESSES=/run/garboard-speaker/addresses VRRP_PID=/run/garboard-vrrp/vrrp.pid

# The VRRP process writes its statistics from the loop that also sends the adverts, so one that is stuck fails this.
check() {
  local pid statistics before
  pid=$(< "$VRRP_PID")
  [[ $(< "/proc/$pid/comm") == keepalived ]]
  statistics=/proc/$pid/root/tmp/keepalived.stats
  before=$(stat --format '%i %y' "$statistics" 2> /dev/null || true)
  for _ in {1..40}; do
    kill -USR2 "$pid"
    sleep 0.05
    [[ $(stat --format '%i %y' "$statistics" 2> /dev/null) == "$before" ]] || return 0
  done
  return 1
}

# A keepalived that was killed leaves its addresses behind, and two hosts would answer for them.
release() {
  local device address
  [[ -e $ADDRESSES ]] || return 0
  ip -oneline address show | while read -r _ device _ address _; do
    if [[ $address == *.*/32 || $address == */128 ]] && grep -qxF "${address%/*}" "$ADDRESSES"; then
      ip address delete "$address" dev "$device" || true
    fi
  done
}

case $1 in
  check | release) "$1" ;;
  *) exit 2 ;;
esac
