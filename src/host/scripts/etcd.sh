# shellcheck shell=bash

local_etcdctl() {
  local pki=/etc/kubernetes/pki/etcd
  env -i /usr/local/bin/etcdctl --endpoints "https://127.0.0.1:$ETCD_PORT" --cacert "$pki/ca.crt" --cert "$pki/healthcheck-client.crt" \
    --key "$pki/healthcheck-client.key" "$@"
}

# LABEL
save_snapshot() {
  install -d -m 700 "$STATE/snapshots"
  local_etcdctl snapshot save "$STATE/snapshots/$(date -u +%Y%m%dT%H%M%SZ)-$1.db" >&2
}

compact_etcd() {
  local status said
  status=$(local_etcdctl endpoint status --write-out json)
  [[ $status =~ \"revision\":([0-9]+) ]]
  said=$(local_etcdctl --command-timeout 30m compaction --physical "${BASH_REMATCH[1]}" 2>&1) ||
    [[ $said == *'has been compacted'* ]] || { echo "$said" >&2 && exit 1; }
}

defragment_etcd() {
  local_etcdctl --command-timeout 30m defrag >&2
}

empty_staging() {
  rm -rf "$STAGING"
  install -d -m 700 "$STAGING"
}

# SIZE SHA256: takes its bytes from standard input.
stage_snapshot() {
  empty_staging
  receive_private "$STAGING/snapshot.db" "$1" "$2"
  begin_change
  save "$STAGING/about" "$2 0"
}

# Prints the name of the last file of the copy's write-ahead log.
copy_member() {
  local logs
  empty_staging
  mkdir -m 700 "$STAGING/copy"
  cp -a "$ETCD_DATA/member" "$STAGING/copy/"
  logs=("$STAGING"/copy/member/wal/*.wal)
  echo "${logs[-1]##*/}"
}

# NAME
print_log_file() {
  cat "$STAGING/copy/member/wal/$1"
}

# NAME OFFSET BASE64: what lay beyond the offset was free space, or half of a write.
append_to_log_file() {
  truncate --size "$2" "$STAGING/copy/member/wal/$1"
  base64 -d <<< "$3" >> "$STAGING/copy/member/wal/$1"
}

# TERM: the copy runs as a cluster of its own, on sockets that only root can reach, for as long as a snapshot takes.
salvage_etcd() {
  local client=unix://client:1 peer=unix://peer:1 server status
  cd "$STAGING"
  env -i timeout 1h /usr/local/bin/etcd --data-dir copy --force-new-cluster --quota-backend-bytes=-1 --name salvage --initial-cluster "salvage=$peer" \
    --listen-client-urls $client --advertise-client-urls $client --listen-peer-urls $peer --initial-advertise-peer-urls $peer \
    > log 2>&1 8>&- &
  server=$!
  # shellcheck disable=SC2064
  trap "kill $server 2> /dev/null || true" EXIT
  # An ordinary read is answered only once the whole log has been applied.
  until status=$(env -i /usr/local/bin/etcdctl --endpoints $client get salvage --write-out json 2> /dev/null); do
    kill -0 $server 2> /dev/null || { tail -n 15 log >&2 && exit 1; }
    sleep 0.5
  done
  # The alarms were about the former cluster's members.
  env -i /usr/local/bin/etcdctl --endpoints $client alarm disarm >&2
  env -i /usr/local/bin/etcdctl --endpoints $client snapshot save snapshot.db >&2
  kill $server
  wait $server || true
  rm -rf copy
  [[ $status =~ \"revision\":([0-9]+) ]]
  save "$STAGING/about" "salvage ${BASH_REMATCH[1]} $1"
}

# SOURCE NAME PEER-URL TOKEN BUMP: the data appears by one rename, so it is never there in part.
restore_etcd() {
  [[ $(< "$STAGING/about") == "$1 "* && ! -e $ETCD_DATA/member ]]
  install -d -m 700 "$ETCD_DATA"
  rm -rf "$ETCD_DATA/restoring"
  env -i /usr/local/bin/etcdutl snapshot restore "$STAGING/snapshot.db" --data-dir "$ETCD_DATA/restoring" --name "$2" \
    --initial-cluster "$2=$3" --initial-advertise-peer-urls "$3" --initial-cluster-token "$4" --bump-revision "$5" --mark-compacted >&2
  sync --file-system "$ETCD_DATA"
  mv -T "$ETCD_DATA/restoring/member" "$ETCD_DATA/member"
  sync "$ETCD_DATA"
  rm -rf "$ETCD_DATA/restoring" "$STAGING"
}

stop_listening() {
  systemctl stop garboard-port-check.service 2> /dev/null || (($? == 5))
}

# ADDRESS:PORT: stands in for a member that has yet to start. It ends by itself if the run is killed.
listen() {
  stop_listening
  systemd-run --quiet --collect --unit garboard-port-check --property RuntimeMaxSec=30 \
    systemd-socket-activate --accept --listen "$1" /bin/true
}

# ADDRESS PORT
can_reach() {
  local attempt
  for attempt in 1 2; do
    # shellcheck disable=SC2016
    if timeout 3 bash -c ': <> "/dev/tcp/$1/$2"' bash "$1" "$2" 2> /dev/null; then
      echo yes
      return
    fi
    ((attempt == 2)) || sleep 1
  done
}
