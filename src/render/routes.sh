#!/bin/bash
# Written by garboard. Follows the cluster's Nodes, and keeps this host's pod network in step with them:
# the CNI configuration, a route to each other node's pods, and NAT for traffic that leaves the cluster.
set -euo pipefail
shopt -s lastpipe
: "${NODE_NAME:?}" "${NODE_IP:?}" "${POD_RANGE:?}" "${BACKEND:?}" "${API_URL:?}" "${CA_FILE:?}" "${CERT_FILE:?}" "${KEY_FILE:?}"

readonly TUNNEL=garboard.vx CNI_FILE=/etc/cni/net.d/10-garboard.conflist
# Marks the routes that are ours to remove.
readonly PROTOCOL=171
readonly FIELDS='.metadata.name, .spec.podCIDR // "-", ([.status.addresses[]? | select(.type == "InternalIP").address][0] // "-")'

declare -A nodes=() # name -> "pod-range address"
revision=

api() {
  curl -q --silent --show-error --fail --no-buffer --noproxy '*' --connect-timeout 5 --max-time 90 \
    --cacert "$CA_FILE" --cert "$CERT_FILE" --key "$KEY_FILE" "$API_URL/api/v1/nodes?$1"
}

list_nodes() {
  local listing name range address
  listing=$(api '' | jq -r ".metadata.resourceVersion, (.items[] | [$FIELDS] | @tsv)") || return 1
  nodes=()
  {
    read -r revision
    while read -r name range address; do nodes[$name]="$range $address"; done
  } <<< "$listing"
}

# Returns after a minute, so that whatever was removed by hand is put back.
watch_nodes() {
  local event version name range address
  api "watch=1&allowWatchBookmarks=true&timeoutSeconds=60&resourceVersion=$revision" |
    jq -r --unbuffered "[.type, (.object | .metadata.resourceVersion // \"-\", $FIELDS)] | @tsv" |
    while read -r event version name range address; do
      revision=$version
      case $event in
        ERROR) revision= ;;
        DELETED) unset "nodes[$name]" && reconcile ;;
        ADDED | MODIFIED) [[ ${nodes[$name]-} == "$range $address" ]] || { nodes[$name]="$range $address" && reconcile; } ;;
      esac
    done
}

reconcile() {
  local own=${nodes[$NODE_NAME]:--} device mtu
  own=${own% *}
  [[ $own != - ]] || return 0
  device=$(ip -json -4 address show to "$NODE_IP/32" | jq -er '[.[].ifname // empty][0]') || return 1
  mtu=$(< "/sys/class/net/$device/mtu")
  if [[ $BACKEND == vxlan ]]; then
    mtu=$((mtu - 50))
    ensure_tunnel "$device" "$own" "$mtu" || return 1
  elif [[ -e /sys/class/net/$TUNNEL ]]; then
    ip link delete "$TUNNEL"
  fi
  ensure_nat && ensure_cni "$own" "$mtu" && ensure_routes "$device" && : > "$RUNTIME_DIRECTORY/ready"
}

# A tunnel's hardware address follows from its node's address, so nothing has to be published.
tunnel_mac() {
  local bytes
  IFS=. read -ra bytes <<< "$1"
  printf -v mac '02:67:%02x:%02x:%02x:%02x' "${bytes[@]}"
}

ensure_tunnel() {
  local mac
  tunnel_mac "$NODE_IP"
  if [[ -e /sys/class/net/$TUNNEL && $(< "/sys/class/net/$TUNNEL/address") != "$mac" ]]; then ip link delete "$TUNNEL"; fi
  [[ -e /sys/class/net/$TUNNEL ]] ||
    ip link add "$TUNNEL" address "$mac" type vxlan id 1 local "$NODE_IP" dev "$1" dstport 8472 nolearning || return 1
  ip address replace "${2%/*}/32" dev "$TUNNEL" && ip link set "$TUNNEL" mtu "$3" up
}

ensure_routes() {
  local name range address mac routes='' tunnels=''
  local -A wanted=()
  for name in "${!nodes[@]}"; do
    range=${nodes[$name]% *} address=${nodes[$name]#* }
    [[ $name != "$NODE_NAME" && $range =~ ^[0-9./]+$ && $address =~ ^[0-9.]+$ ]] || continue
    wanted[$range]=1
    if [[ $BACKEND == vxlan ]]; then
      tunnel_mac "$address"
      tunnels+="fdb replace $mac dev $TUNNEL dst $address self permanent"$'\n'
      routes+="neighbour replace ${range%/*} lladdr $mac dev $TUNNEL nud permanent"$'\n'
      routes+="route replace $range via ${range%/*} dev $TUNNEL onlink proto $PROTOCOL"$'\n'
    else
      routes+="route replace $range via $address dev $1 proto $PROTOCOL"$'\n'
    fi
  done
  ip -4 route show proto "$PROTOCOL" | while read -r range _; do
    [[ -n ${wanted[$range]-} ]] || routes+="route delete $range proto $PROTOCOL"$'\n'
  done
  bridge -force -batch - <<< "$tunnels" && ip -force -batch - <<< "$routes"
}

ensure_nat() {
  nft -f - << RULES
table ip garboard
flush table ip garboard
table ip garboard {
  chain postrouting {
    type nat hook postrouting priority srcnat
    ip saddr $POD_RANGE ip daddr != { $POD_RANGE, 224.0.0.0/4 } masquerade fully-random
  }
}
RULES
}

ensure_cni() {
  local config='{
  "cniVersion": "1.0.0",
  "name": "garboard",
  "plugins": [
    {
      "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "mtu": '$2',
      "ipam": { "type": "host-local", "dataDir": "/run/garboard-cni", "ranges": [[{ "subnet": "'$1'" }]] }
    },
    { "type": "portmap", "capabilities": { "portMappings": true } }
  ]
}'
  [[ -e $CNI_FILE && $(< "$CNI_FILE") == "$config" ]] && return
  # A bridge that bears a former range would make every new pod fail.
  if [[ -e /sys/class/net/cni0 && -z $(ip -4 address show dev cni0 to "$1") ]]; then ip link delete cni0; fi
  mkdir -p "${CNI_FILE%/*}" && echo "$config" > "$CNI_FILE.new" && mv "$CNI_FILE.new" "$CNI_FILE"
}

while true; do
  if [[ -n $revision ]] || list_nodes; then
    reconcile || echo 'could not set up the whole pod network; trying again within a minute' >&2
    watch_nodes || revision=
  fi
  sleep 1
done
