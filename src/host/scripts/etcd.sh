# shellcheck shell=bash

# LABEL
save_snapshot() {
  local pki=/etc/kubernetes/pki/etcd
  mkdir -p "$STATE/snapshots"
  env -i /usr/local/bin/etcdctl --endpoints https://127.0.0.1:2379 --cacert "$pki/ca.crt" --cert "$pki/healthcheck-client.crt" \
    --key "$pki/healthcheck-client.key" snapshot save "$STATE/snapshots/$(date -u +%Y%m%dT%H%M%SZ)-$1.db" >&2
}

stop_listening() {
  systemctl stop garboard-port-check.service 2> /dev/null || (($? == 5))
}

# ADDRESS PORT: stands in for a member that has yet to start. It ends by itself if the run is killed.
listen() {
  stop_listening
  systemd-run --quiet --collect --unit garboard-port-check --property RuntimeMaxSec=30 \
    systemd-socket-activate --accept --listen "$1:$2" /bin/true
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
