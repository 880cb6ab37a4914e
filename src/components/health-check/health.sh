#!/bin/bash
# Written by garboard. Restarts a process that takes connections and answers none. Arguments: UNIT=URL...
# Any answer counts, an error too: a member without a quorum, and an API server without etcd, both give one.
set -euo pipefail
: "${INTERVAL:?}" "${TIMEOUT:?}" "${RETRIES:?}" "${START_PERIOD:?}"

readonly TIMED_OUT=28

ask() {
  curl -q --globoff --silent --insecure --noproxy '*' --max-time "$TIMEOUT" "$@"
}

# UNIT URL: etcd answers no read while it defragments its file, however long that takes.
is_hung() {
  local code=0
  ask --output /dev/null "$2" || code=$?
  ((code == TIMED_OUT)) || return 1
  [[ $1 != etcd || $(ask "${2%/*}/metrics" || true) != *$'\netcd_disk_defrag_inflight 1'* ]]
}

# UNIT URL
watch() {
  local pid known='' since=0 misses=0
  while sleep "$INTERVAL"; do
    pid=$(systemctl show --property MainPID --value "$1.service") || continue
    if [[ $pid != "$known" ]]; then known=$pid since=$SECONDS misses=0; fi
    if ((pid == 0 || SECONDS - since < START_PERIOD)) || ! is_hung "$1" "$2"; then
      misses=0
      continue
    fi
    echo "$1 gave no answer within $TIMEOUT s ($((++misses)) of $RETRIES)"
    if ((misses >= RETRIES)) && [[ $(systemctl show --property MainPID --value "$1.service") == "$pid" ]]; then
      echo "killing $1, which systemd then starts again"
      systemctl kill --signal KILL "$1.service" || true
    fi
  done
}

for check in "$@"; do watch "${check%%=*}" "${check#*=}" & done
wait -n
exit 1
