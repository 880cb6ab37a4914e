# shellcheck shell=bash
# Takes away the daemon's rules, in its own tables and in other firewalls.

remove_network_rules() {
  local table command chain family handle
  for table in 'inet garboard-guard' 'inet garboard-policy' 'bridge garboard-policy' 'ip garboard' 'ip6 garboard'; do
    nft "delete table $table" 2> /dev/null || true
  done
  for command in iptables ip6tables; do
    for chain in INPUT FORWARD; do
      "$command" -w -D "$chain" -m mark --mark 0x10/0x10 -m comment --comment garboard-pass -j ACCEPT 2> /dev/null || true
    done
  done
  while read -r family table chain handle; do
    nft delete rule "$family" "$table" "$chain" handle "$handle"
  done < <(nft --terse --handle list ruleset 2> /dev/null |
    awk '$1 == "table" { table = $2 " " $3 } $1 == "chain" { chain = $2 } /comment "garboard-pass"/ { print table, chain, $NF }')
  rm -rf /run/garboard-network /var/lib/garboard-network /etc/cni/net.d/05-garboard-flannel.conflist
}

# A host that has become a Node, or has ceased to be one, may have the daemon's other unit by now.
systemctl is-active --quiet garboard-routes.service garboard-rules.service || remove_network_rules
