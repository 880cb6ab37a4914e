#!/bin/bash
# Written by garboard. Runs before kube-proxy starts.
# kube-proxy empties the chain of an endpoint that has gone, and deletes it at a later sync. The next process of 1.34
# takes a chain that is left for a complete one, so if the endpoint is back, as a restarted API server is, it leads nowhere.
for family in ip ip6; do
  while read -r chain; do
    nft delete chain "$family" kube-proxy "$chain" 2> /dev/null || true
  done < <(nft list table "$family" kube-proxy 2> /dev/null |
    awk '$1 == "}" && chain { print chain } { chain = $1 == "chain" && $2 ~ /^endpoint-/ ? $2 : "" }')
done
