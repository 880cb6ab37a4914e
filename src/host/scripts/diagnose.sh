# shellcheck shell=bash
# Prints what a diagnosis needs from a host, and changes nothing.

readonly GATHER_SECONDS=8 GATHER_BYTES=262144 GATHER_LINES=1000

# COMMAND...: the end of its output, where a log has the cause. A failure is evidence too.
bounded() {
  # The command itself is not waited for, since a dead disk can hang one past any signal.
  timeout "$((GATHER_SECONDS + 2))" tail -c "$GATHER_BYTES" < <(
    exec 2> /dev/null
    timeout --kill-after=1 "$GATHER_SECONDS" "$@" < /dev/null 2>&1 | tr -d '\0' || (($? < 124)) ||
      echo "$1 is missing, or did not finish in time"
  ) || echo "$1 is hung"
}

# NAME COMMAND...: starts at once, and keeps its output for gather to print in order.
section() {
  local output
  exec {output}< <(printf '%s\t' "$1" && bounded "${@:2}")
  outputs+=("$output")
}

# HELPERS UNIT...: prints sections. Each is a name, a tab and any text, and ends in a NUL.
gather() {
  local unit output outputs=() journal=(journalctl --no-pager --quiet --output=short-iso --utc)
  section clock date +%s.%N
  for unit in "${@:2}"; do
    is_our_unit "$unit" || continue
    section "logs/$unit" "${journal[@]}" --lines="$GATHER_LINES" --unit="$unit.service"
    section "units/$unit" systemctl show "$unit.service" \
      --property=LoadState,ActiveState,SubState,Result,NRestarts,ExecMainStatus,ExecMainStartTimestamp,MemoryCurrent
  done
  for unit in $1; do section "logs/$unit" "${journal[@]}" --lines="$GATHER_LINES" --unit="$unit.service"; done
  section logs/kernel "${journal[@]}" --lines="$GATHER_LINES" --dmesg
  section logs/coredns bash -c 'tail -n 40 /var/log/pods/kube-system_coredns-*/coredns/*.log 2> /dev/null'
  section failed-units systemctl --no-pager --plain --failed
  section time-sync timedatectl show
  section disk df --local --portability --block-size=1M --exclude-type=overlay --exclude-type=squashfs
  section inodes df --local --portability --inodes --exclude-type=overlay --exclude-type=squashfs
  section memory cat /proc/meminfo
  section load grep -sr '' /proc/loadavg /proc/uptime /proc/pressure
  section system cat /etc/os-release /proc/version
  section resolver cat /etc/resolv.conf
  section addresses ip address
  section routes ip route
  # Without the tables that grow with the cluster.
  # shellcheck disable=SC2016
  section rules bash -c 'nft list tables | grep -Ev "kube-proxy|garboard-policy| nat$" | while read -r table; do nft --terse list $table; done'
  section ports ss --listening --numeric --tcp --udp --processes
  for output in "${outputs[@]}"; do
    cat <&"$output"
    printf '\0'
  done
}
