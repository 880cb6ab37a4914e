# shellcheck shell=bash
# Removes kube-proxy's rules of both modes. The Node may stay in service, so no other rule is rewritten.

# Turns what iptables-save prints into commands that delete kube-proxy's chains. The kubelet's also start with KUBE-.
kube_proxy_deletions() {
  awk -v own='KUBE-(SERVICES|EXTERNAL-SERVICES|NODEPORTS|POSTROUTING|FORWARD|MARK-MASQ|(PROXY|SVC|SVL|SEP|EXT|FW)-)' '
    /^\*/ { table = $0; count = 0; jumps = "" }
    $1 ~ "^:" own { chains[++count] = substr($1, 2) }
    $1 == "-A" && $2 !~ "^" own && $0 ~ " -j " own { jumps = jumps "-D" substr($0, 3) "\n" }
    $1 == "COMMIT" && count {
      printf "%s\n%s", table, jumps
      for (i = 1; i <= count; i++) print "-F " chains[i]
      for (i = 1; i <= count; i++) print "-X " chains[i]
      print
    }'
}

remove_kube_proxy_rules() {
  local family command deletions
  for family in ip ip6; do nft "delete table $family kube-proxy" 2> /dev/null || true; done
  for command in iptables ip6tables; do
    deletions=$("$command-save" 2> /dev/null | kube_proxy_deletions) || true
    [[ -z $deletions ]] || "$command-restore" --wait --noflush <<< "$deletions"
  done
}

remove_kube_proxy_rules
