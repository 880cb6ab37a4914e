#!/bin/bash
# Written by garboard. Follows the cluster's Nodes, and keeps this host's pod network in step with them:
# the CNI configuration, a route to each other node's pods, and NAT for traffic that leaves the cluster.
set -euo pipefail
shopt -s lastpipe
: "${NODE_NAME:?}" "${NODE_IP:?}" "${POD_RANGE:?}" "${BACKEND:?}" "${API_URL:?}" "${CA_FILE:?}" "${CERT_FILE:?}" "${KEY_FILE:?}"

readonly TUNNEL=garboard.vx CNI_FILE=/etc/cni/net.d/10-garboard.conflist
# Marks the routes that are ours to remove.
readonly PROTOCOL=171
readonly FIELDS='.metadata.name, ((.spec.podCIDRs // []), [.status.addresses[]? | select(.type == "InternalIP").address]
  | if length > 0 then join(",") else "-" end)'

# With dual stack there are two ranges and two addresses, with commas between.
declare -A nodes=() # name -> "pod-ranges addresses"
declare -A macs=()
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
  local own=${nodes[$NODE_NAME]:--} device mtu ranges
  [[ ${own% *} != - ]] || return 0
  IFS=, read -ra ranges <<< "${own% *}"
  device=$(ip -json address show to "$NODE_IP" | jq -er '[.[].ifname // empty][0]') || return 1
  mtu=$(< "/sys/class/net/$device/mtu")
  if [[ $BACKEND == vxlan ]]; then
    if [[ $NODE_IP == *:* ]]; then mtu=$((mtu - 70)); else mtu=$((mtu - 50)); fi
    ensure_tunnel "$device" "${MTU:-$mtu}" "${ranges[@]}" || return 1
  elif [[ -e /sys/class/net/$TUNNEL ]]; then
    ip link delete "$TUNNEL"
  fi
  ensure_nat && ensure_cni "${MTU:-$mtu}" "${ranges[@]}" && ensure_routes && : > "$RUNTIME_DIRECTORY/ready"
}

# ADDRESS: a tunnel's hardware address follows from its node's address, so nothing has to be published.
tunnel_mac() {
  local bytes
  if [[ $1 == *:* ]]; then
    [[ -n ${macs[$1]-} ]] || macs[$1]=06$(printf %s "$1" | sha256sum | cut -c 1-10 | sed 's/../:&/g')
    mac=${macs[$1]}
  else
    IFS=. read -ra bytes <<< "$1"
    printf -v mac '02:67:%02x:%02x:%02x:%02x' "${bytes[@]}"
  fi
}

# DEVICE MTU RANGE...
ensure_tunnel() {
  local mac range
  tunnel_mac "$NODE_IP"
  if [[ -e /sys/class/net/$TUNNEL && $(< "/sys/class/net/$TUNNEL/address") != "$mac" ]]; then ip link delete "$TUNNEL"; fi
  [[ -e /sys/class/net/$TUNNEL ]] ||
    ip link add "$TUNNEL" address "$mac" type vxlan id 1 local "$NODE_IP" dev "$1" dstport 8472 nolearning || return 1
  ip link set "$TUNNEL" mtu "$2" up || return 1
  # The address from a former range would stay the source of this host's requests to pods.
  [[ -n $(ip address show dev "$TUNNEL" to "${3%/*}") ]] || ip address flush dev "$TUNNEL" scope global
  for range in "${@:3}"; do
    if [[ $range == *:* ]]; then ip address replace "${range%/*}/128" dev "$TUNNEL" nodad; else ip address replace "${range%/*}/32" dev "$TUNNEL"; fi || return 1
  done
}

# LIST EXAMPLE: picks the address of the example's family.
pick_address() {
  address=${1%%,*}
  [[ $address == *:* && $2 == *:* || $address != *:* && $2 != *:* ]] || address=${1#*,}
}

ensure_routes() {
  local name range ranges addresses address mac routes='' tunnels=''
  local -A wanted=()
  for name in "${!nodes[@]}"; do
    ranges=${nodes[$name]% *} addresses=${nodes[$name]#* }
    [[ $name != "$NODE_NAME" && $ranges,$addresses =~ ^[0-9a-f.:/,]+$ ]] || continue
    if [[ $BACKEND == vxlan ]]; then
      pick_address "$addresses" "$NODE_IP"
      tunnel_mac "$address"
      tunnels+="fdb replace $mac dev $TUNNEL dst $address self permanent"$'\n'
    fi
    for range in ${ranges//,/ }; do
      wanted[$range]=1
      if [[ $BACKEND == vxlan ]]; then
        routes+="neighbour replace ${range%/*} lladdr $mac dev $TUNNEL nud permanent"$'\n'
        routes+="route replace $range via ${range%/*} dev $TUNNEL onlink proto $PROTOCOL"$'\n'
      else
        pick_address "$addresses" "$range"
        routes+="route replace $range via $address proto $PROTOCOL"$'\n'
      fi
    done
  done
  { ip -4 route show proto "$PROTOCOL" && { [[ $POD_RANGE != *:* ]] || ip -6 route show proto "$PROTOCOL"; }; } | while read -r range _; do
    [[ -n ${wanted[$range]-} ]] || routes+="route delete $range proto $PROTOCOL"$'\n'
  done
  bridge -force -batch - <<< "$tunnels" && ip -force -batch - <<< "$routes"
}

ensure_nat() {
  local range family multicast
  for range in ${POD_RANGE//,/ }; do
    if [[ $range == *:* ]]; then family=ip6 multicast=ff00::/8; else family=ip multicast=224.0.0.0/4; fi
    nft -f - << RULES || return 1
table $family garboard
flush table $family garboard
table $family garboard {
  chain postrouting {
    type nat hook postrouting priority srcnat
    $family saddr $range $family daddr != { $range, $multicast } masquerade fully-random
  }
}
RULES
  done
}

# MTU RANGE...
ensure_cni() {
  local ranges config lease leases=()
  printf -v ranges '[{ "subnet": "%s" }], ' "${@:2}"
  config='{
  "cniVersion": "1.0.0",
  "name": "garboard",
  "plugins": [
    {
      "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "mtu": '$1',
      "ipam": { "type": "host-local", "dataDir": "/run/garboard-cni", "ranges": ['${ranges%, }'] }
    },
    { "type": "portmap", "capabilities": { "portMappings": true } }
  ]
}'
  [[ -e $CNI_FILE && $(< "$CNI_FILE") == "$config" ]] && return
  # A bridge that bears a former range would make every new pod fail.
  if [[ -e /sys/class/net/cni0 && -z $(ip address show dev cni0 to "$2") ]]; then
    ip link delete cni0
    leases=(/run/garboard-cni/garboard/*[0-9a-f][.:]*)
  fi
  mkdir -p "${CNI_FILE%/*}" && echo "$config" > "$CNI_FILE.new" && mv "$CNI_FILE.new" "$CNI_FILE" || return 1
  # Its pods are cut off. Once its sandbox has ended, the kubelet starts each with a new address, and with its volumes.
  for lease in "${leases[@]}"; do
    [[ ! -f $lease ]] || ctr -n k8s.io tasks kill --signal KILL "$(head -n 1 "$lease" | tr -d '\r')" || true
  done
}

while true; do
  if [[ -n $revision ]] || list_nodes; then
    reconcile || echo 'could not set up the whole pod network; trying again within a minute' >&2
    watch_nodes || revision=
  fi
  sleep 1
done
