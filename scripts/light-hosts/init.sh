#!/bin/bash
# Boots a copy of an installed worker with sshd, and with one HAProxy that answers for all of its units.
set -eu
read -r name < /etc/hostname
read -r id < /etc/machine-id
sed -i -E "s/\"name\": \"w1\"/\"name\": \"$name\"/; s/\"machineId\": \"\w+\"/\"machineId\": \"$id\"/" /var/lib/garboard/record.json
mkdir -p /run/sshd /run/systemd/system /run/containerd
echo oci > /run/systemd/container
# shellcheck source=/dev/null
. /etc/light-host
ip route add "$SERVICES" via "$REAL_NODE"
for path in $RUNTIME_FILES; do mkdir -p "${path%/*}" && : > "$path"; done
haproxy -D -f /dev/stdin << END
global
  nbthread 1
  maxconn 32
defaults
  timeout connect 5s
  timeout client 30s
  timeout server 30s
listen api
  bind 127.0.0.1:7445
  server api $REAL_NODE:6443
frontend probes
  mode http
  bind 127.0.0.1:7446,127.0.0.1:7452,127.0.0.1:10248,127.0.0.1:10256
  bind unix@/run/containerd/containerd.sock proto h2
  http-request return status 200 content-type text/plain string ok
END
/usr/sbin/sshd
while sleep 3600; do :; done
