# shellcheck shell=bash
# Prints all that garboard wants to know of a host, and changes nothing.

# A report ends in a NUL, and has tabs between its fields. Only the last field may hold any text.
report() {
  local IFS=$'\t'
  printf '%s\0' "$*"
}

readonly CURL_TIMED_OUT=28 MANAGED_RESOLVERS=/run/NetworkManager/no-stub-resolv.conf

# PATH FIELD...
report_content() {
  local text=
  [[ -f $1 ]] || return 0
  IFS= read -r -d '' -n 16000000 text < "$1" || true
  report "${@:2}" "$text"
}

# PATH PATTERN: whether a line matches. Starting programs is most of what an inspection costs, so this is not grep.
has_line() {
  local line
  [[ -f $1 ]] || return 1
  while IFS= read -r line || [[ $line ]]; do
    [[ ! $line =~ $2 ]] || return 0
  done < "$1"
  return 1
}

inspect_facts() {
  local resolver=/etc/resolv.conf manager
  report_content /etc/machine-id fact machineId
  report fact bootId "$(< /proc/sys/kernel/random/boot_id)"
  report fact machine "$HOSTTYPE"
  report fact kernel "$(< /proc/sys/kernel/osrelease)"
  report fact addresses "$(awk '/32 host LOCAL/ && !seen[last]++ { printf "%s ", last } { last = $2 }' /proc/net/fib_trie)"
  [[ ! -d /run/systemd/system ]] || report fact systemd yes
  [[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || report fact cgroupV2 yes
  [[ ! -e /run/systemd/container ]] || report fact container yes
  for manager in dnf apt-get; do
    if command -v "$manager" > /dev/null; then report fact packageManager "${manager%-get}"; fi
  done
  # A pod cannot reach systemd-resolved's stub, and CoreDNS would forward to itself.
  if has_line "$resolver" '^nameserver[[:space:]]*127\.0\.0\.53'; then resolver=/run/systemd/resolve/resolv.conf; fi
  # NetworkManager keeps the real servers here while it runs a resolver of its own.
  if [[ -e $MANAGED_RESOLVERS ]] && has_line "$resolver" '^nameserver[[:space:]]*127\.'; then resolver=$MANAGED_RESOLVERS; fi
  report fact resolvConf "$resolver"
  report_content "$resolver" survey resolvers
  if grep -s '^nameserver' "$resolver" | grep -Ev '[[:space:]](127\.|::1)' > /dev/null; then report fact nameserver yes; fi
}

inspect_record() {
  local path
  report_content "$STATE/record.json" record
  report_content "$STATE/keys.json" keys
  report_content "$STATE/keys.json.next" nextKeys
  report_content "$STATE/backup-status.json" backup
  report_content "$STATE/backup-tried" backupTried
  for path in "$STATE"/safety-backups/*.backup; do [[ ! -f $path ]] || report safetyBackup "${path##*/}"; done
  # It may be a mount of a file server that is down. A row that is cut short must still end.
  timeout 5 find "$STATE/backups/" -maxdepth 1 -type f -name '*.tar*' -printf 'defaultBackup\t%f\0' 2> /dev/null || report
  report_content /etc/kubernetes/encryption.yaml encryption
  report_content /etc/kubernetes/pki/sa.pub tokenKeys
  report_content /etc/kubernetes/pki/ca.crt authority
  report_content /etc/kubernetes/pki/etcd/ca.crt authority
}

# PATH...: where the list of garboard's files is lost, these and the binaries' links still tell what runs.
inspect_unlisted() {
  local path
  [[ ! -f $LEDGER || $(< "$LEDGER") != *"$UNIT_FOLDER"* ]] || return 0
  is_our_unit etcd || is_our_unit kubelet || return 0
  for path in "$@"; do report_content "$path" unlisted "$path"; done
  for path in /opt/garboard/*/*/image.tar; do [[ ! -f $path ]] || report unlisted "$path" ''; done
  find /usr/local/bin /opt/cni/bin -maxdepth 1 -lname '/opt/garboard/*' -printf 'unlisted\t%p\t%l\0' 2> /dev/null || true
}

inspect_pod_ranges() {
  report_content /etc/cni/net.d/10-garboard.conflist podNetwork
}

# HEARTBEAT...: the daemon's last report, unless it has stopped making them.
inspect_network() {
  local path
  for path in "$@"; do
    if probe "heartbeat://$path" 0; then report_content "$path" network; fi
  done
}

# PATH: what the daemon noted of a process that has gone since no longer counts.
inspect_awaited_restarts() {
  local unit pid expires
  [[ -f $1 ]] || return 0
  while read -r unit pid expires; do [[ ! -d /proc/$pid ]] || report shown "$unit" "$expires"; done < "$1"
}

# DIGESTS: the first 16 digits of each text that the operator's machine has already.
inspect_files() {
  local path kind mode recipe stamp expires line present=() hashed=()
  local -A kinds=()
  [[ -f $LEDGER ]] || return 0
  # A certificate that is being renewed would look edited.
  if [[ -e $RUNTIME/ledger ]]; then exec 7< "$RUNTIME/ledger" && { flock --shared --wait 10 7 || true; }; fi
  while IFS=$'\t' read -r path kind mode recipe stamp expires; do
    [[ $path == /* ]] || continue
    report owned "$path" "$kind" "$mode" "$recipe" "$stamp" "$expires"
    [[ -e $path || -L $path ]] || continue
    present+=("$path")
    if [[ -f $path && ($kind == text || $kind == secret) ]]; then hashed+=("$path") kinds[$path]=$kind; fi
  done < "$LEDGER"
  ((${#present[@]} == 0)) || find "${present[@]}" -maxdepth 0 -printf 'found\t%p\t%m\t%s\t%Ts\t%l\0'
  line=
  ((${#hashed[@]} == 0)) || line=$(sha256sum "${hashed[@]}")
  report_digests "$1" "$line"
  exec 7<&-
}

# DIGESTS LINES: for inspect_files, with what sha256sum printed. read would take that from a pipe byte by byte.
report_digests() {
  local - IFS=$'\n' line path
  set -f
  for line in $2; do
    path=${line:66}
    report digest "$path" "${line:0:64}"
    [[ ${kinds[$path]:-} != text || $1 == *"${line:0:16}"* ]] || report_content "$path" text "$path"
  done
}

# UNIT...: what an install could collide with.
inspect_occupied() {
  local path unit
  for path in /etc/kubernetes/{*.conf,pki/*.crt,pki/etcd/*.crt,manifests/*} /etc/containerd/config.toml /etc/cni/net.d/* \
    /etc/kubernetes/{*.yaml,extra/*} /etc/containerd/certs.d/*/* /opt/cni/bin/* /usr/local/bin/*; do
    [[ ! -e $path ]] || report occupied "$path"
  done
  for unit in "$@"; do
    for path in {/etc,/usr/lib,/lib}/systemd/system/"$unit".service; do
      [[ ! -e $path ]] || { report occupied "$path" && break; }
    done
  done
}

# PROBE-SECONDS, then pairs of UNIT PROBE: leaves the probes running in the background, so that slow ones overlap.
inspect_units() {
  local seconds=$1 units=() probes=() states index answered
  shift
  while (($#)); do
    if is_our_unit "$1"; then units+=("$1") probes+=("$2"); fi
    shift 2
  done
  ((${#units[@]})) || return 0
  mapfile -t states <<< "$(systemctl is-active "${units[@]/%/.service}" || true)"
  answered=$(probe_at_once "${probes[@]}")
  for index in "${!units[@]}"; do
    [[ $'\n'$answered != *$'\n'"$index 200 0 "[1-9]* ]] || probes[index]=passed
    if [[ ${probes[index]} == @(passed|file:*|heartbeat:*) ]]; then
      inspect_unit "${units[index]}" "${states[index]:-}" "${probes[index]}" "$seconds"
    else
      inspect_unit "${units[index]}" "${states[index]:-}" "${probes[index]}" "$seconds" &
    fi
  done
}

# PROBE...: asks all with one curl, for a second. For each it prints its place, the status, curl's verdict, and 0 if a needed body is missing.
# A unit that does not pass gets a probe of its own, as all do with a curl before 7.75, which gives no verdict.
probe_at_once() {
  local index=0 each requests=() options=(--next --globoff --insecure --noproxy '*' --max-time 1 --output /dev/null)
  for each in "$@"; do
    case $each in
      http*) requests+=("${options[@]}" --write-out "$index %{http_code} %{exitcode} 1\n" --url "$each") ;;
      cri:*) requests+=("${options[@]}" --write-out "$index %{http_code} %{exitcode} %{size_download}\n" --unix-socket "${each#cri://}" "${CRI_REQUEST[@]}") ;;
    esac
    index=$((index + 1))
  done
  ((${#requests[@]} == 0)) || printf '\0\0\0\0\0' | curl -q --silent --parallel --parallel-immediate "${requests[@]:1}" 2> /dev/null || true
}

# UNIT STATE PROBE PROBE-SECONDS
inspect_unit() {
  local active=no enabled=no healthy=no started=- healthy_with=- code=0
  [[ ! -L $UNIT_FOLDER/multi-user.target.wants/$1.service ]] || enabled=yes
  [[ ! -s $STATE/units/$1/started ]] || started=$(< "$STATE/units/$1/started")
  [[ ! -s $STATE/units/$1/healthy/digest ]] || healthy_with=$(< "$STATE/units/$1/healthy/digest")
  if [[ $2 == active || $2 == reloading || $2 == refreshing ]]; then
    active=yes
    { [[ $3 == passed ]] || probe "$3" "$4"; } && healthy=yes || code=$?
    if ((code == CURL_TIMED_OUT)) && answers_nothing "$3"; then healthy=hung; fi
  fi
  report unit "$1" "$active" "$enabled" "$healthy" "$started" "$healthy_with"
}

# PROBE: a health check may wait for another process. A request for a page that does not exist waits for none.
answers_nothing() {
  local code=0
  [[ $1 =~ ^https?://[^/]+ ]] || return 0
  probe "${BASH_REMATCH[0]}/garboard" 2 || code=$?
  ((code == CURL_TIMED_OUT))
}

# SECONDS KUBECONFIG...: one lost request among those of many hosts is no fault, so a request with no verdict is sent again.
inspect_credentials() {
  local path status again=()
  is_our_unit kubelet || return 0
  while read -r path status; do
    if [[ $status == @(200|401|403) ]]; then report credential "$path" "$status"; else again+=("$path"); fi
  done < <(ask_api "$@")
  ((${#again[@]})) || return 0
  while read -r path status; do report credential "$path" "$status"; done < <(ask_api "$1" "${again[@]}")
}

# SECONDS KUBECONFIG...: asks with each, as the component would, and prints its path and the status.
ask_api() {
  local path field value server cert key requests=()
  for path in "${@:2}"; do
    [[ -f $path ]] || continue
    server='' cert=/dev/null key=/dev/null
    while read -r field value; do
      case $field in
        server:) server=$value ;;
        client-certificate:) cert=$value key=$value ;;
        client-certificate-data:) exec {cert}< <(base64 -d <<< "$value" 2> /dev/null) && cert=/dev/fd/$cert ;;
        client-key-data:) exec {key}< <(base64 -d <<< "$value" 2> /dev/null) && key=/dev/fd/$key ;;
      esac
    done < "$path"
    requests+=(--next --globoff --noproxy '*' --max-time "$1" --cacert /etc/kubernetes/pki/ca.crt --cert "$cert"
      --key "$key" --output /dev/null --write-out "$path %{http_code}\n" --url "$server/api")
  done
  ((${#requests[@]})) || return 0
  curl -q --silent --parallel --parallel-immediate "${requests[@]:1}" < /dev/null 2> /dev/null || true
}

# TRIES ADDRESS QUERY UNIT: the query and the reply are in base64.
inspect_dns() {
  local try reply=''
  # Before that unit has run, the address leads nowhere, and each try would wait in vain.
  is_our_unit "$4" && systemctl is-active --quiet "$4.service" || return 0
  for ((try = 0; try < $1 && ${#reply} == 0; try++)); do
    # sed makes it one datagram. The Rust coreutils would send a second from the last newline on.
    reply=$({ base64 -d <<< "$3" | sed '' >&3 && timeout 1 dd bs=512 count=1 status=none <&3 | base64 -w 0; } 2> /dev/null 3<> "/dev/udp/$2/53") || true
  done
  report dns "$reply"
}

inspect_images() {
  local images image
  [[ -S /run/containerd/containerd.sock ]] || return 0
  images=$(timeout 20 ctr -n k8s.io images list --quiet 'labels."io.cri-containerd.pinned"==pinned' 2> /dev/null) || return 0
  # Each is short enough for one write, so no other report can land in the middle of it.
  report images
  for image in $images; do report images "$image"; done
}

inspect_tools() {
  local tool
  for tool in "$@"; do
    if [[ $tool == ca-certificates ]] && { command -v update-ca-certificates || command -v update-ca-trust; } > /dev/null; then continue; fi
    command -v "$tool" > /dev/null || compgen -G "/usr/lib64/$tool" > /dev/null || compgen -G "/usr/lib/*/$tool" > /dev/null ||
      report missing "$tool"
  done
}

# NAME...: a name may also be one that another package provides.
inspect_apt_packages() {
  local name installed
  command -v apt-get > /dev/null || return 0
  installed=" $(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed //p' | tr ',\n' '  ') "
  for name in "$@"; do [[ $installed == *" $name "* ]] || report missing "package:$name"; done
}

inspect_dnf_packages() {
  local name
  ! command -v apt-get > /dev/null && command -v dnf > /dev/null || return 0
  for name in "$@"; do rpm --quiet --query --whatprovides "$name" || report missing "package:$name"; done
}

# What settings.sh noted, and which of it no longer holds.
inspect_settings() {
  local note name value
  report_content "$STATE/settings/applied.json" settings
  for note in "$STATE"/settings/sysctls/*.is; do
    [[ -f $note ]] || continue
    name=${note##*/} name=${name%.is}
    value=$(cat "${name//%//}" 2> /dev/null) || value=missing
    name=${name#%proc%sys%}
    [[ $value == "$(< "$note")" ]] || report settingDrift "${name//%/.} is ${value//$'\t'/ }"
  done
  for note in "$STATE"/settings/modules/*; do
    name=${note##*/}
    # The dry run succeeds for one that could be loaded and is not.
    if [[ -f $note && ! -d /sys/module/${name//-/_} ]] && modprobe --dry-run --first-time "$name" 2> /dev/null; then
      report settingDrift "$name is not loaded"
    fi
  done
}

# NAME PATH [VALUE]
inspect_kernel() {
  [[ -e $2 && ($# == 2 || $(< "$2") == "$3") ]] || report gap "$1"
}

# BOOT-SETTINGS: the interfaces on which the kernel itself takes the default route from router advertisements.
# Forwarding ends that unless accept_ra is 2. One that was set back to 1 has lost its route, so the boot settings count too.
inspect_router_advertisements() {
  local path name mode learned names=()
  # RTF_ADDRCONF is the 4 in the fourth digit of a route's flags.
  learned=$(awk '$1 ~ /^0+$/ && $2 == "00" && $9 ~ /^...[4-7c-f]/ { print $10 }' /proc/net/ipv6_route 2> /dev/null) || return 0
  for path in /proc/sys/net/ipv6/conf/*/accept_ra; do
    name=${path%/*} name=${name##*/}
    case $name in
      all | default | lo | cni0 | veth* | garboard.vx | flannel* | cali* | *.calico | cilium_* | lxc* | *[!A-Za-z0-9_.@-]*) continue ;;
    esac
    read -r mode 2> /dev/null < "$path" || continue
    if [[ $mode == 1 ]] && { grep -qxF -- "$name" <<< "$learned" || grep -qsxF "${path#/proc/sys/} = 2" "$1"; }; then
      report gap "${path#/proc/sys/}"
    elif [[ $mode != 2 ]]; then
      continue
    fi
    names+=("$name")
  done
  ((${#names[@]} == 0)) || report fact raInterfaces "${names[*]}"
}

# FOLDER: itself too, and not the root.
ancestors_of() {
  [[ -z ${1%/*} ]] || ancestors_of "${1%/*}"
  echo "$1"
}

inspect_etcd() {
  local logs=("$ETCD_DATA"/member/wal/*.wal) folder
  [[ ! -e ${logs[0]} ]] || report wal "$(head -c 128 "${logs[0]}" | base64 -w 0)"
  [[ ! -e $ETCD_BOOTSTRAP ]] || report bootstrap
  # A salvaged snapshot is out of date if the member has run since.
  if [[ -e $STAGING/about && ($(< "$STAGING/about") != salvage* || ! ${logs[-1]} -nt $STAGING/about) ]]; then
    report_content "$STAGING/about" staged
  fi
  for folder in $(ancestors_of "$ETCD_DATA"); do
    if has_line /etc/fstab "^[^#[:space:]]+[[:space:]]+$folder/?[[:space:]]" && ! mountpoint -q "$folder"; then report unmounted "$folder"; fi
  done
}

# FOLDER...: whether another user than root can get to each, by its name and by where its links lead.
inspect_etcd_paths() {
  local given path parents=(/)
  for given in "$@" "$ETCD_DATA"/member/wal; do
    [[ $given != "$ETCD_DATA"/* || -L $given ]] || continue
    for path in "$given" "$(realpath -m "$given")"; do
      while path=${path%/*} && [[ $path ]]; do parents+=("$path"); done
    done
  done
  [[ -z $(find -L "${parents[@]}" -maxdepth 0 ! -perm -o=x ! -path "$ETCD_DATA" ! -path "$ETCD_DATA/*" 2> /dev/null) ]] || report fact closedEtcdPath yes
}

# Prints etcd's last words if it keeps exiting. What it said before garboard last started it may be about other data.
inspect_etcd_process() {
  local unit since started line
  is_our_unit etcd || return 0
  unit=$(systemctl show --property InvocationID,NRestarts etcd.service) || return 0
  [[ ! $unit =~ InvocationID=([0-9a-f]+) ]] || report etcdInvocation "${BASH_REMATCH[1]}"
  [[ $unit =~ NRestarts=([0-9]+) ]] && ((BASH_REMATCH[1] > 0)) || return 0
  since=$((EPOCHSECONDS - 300))
  started=$(stat -c %Y "$STATE/units/etcd/started" 2> /dev/null) || started=0
  journalctl --unit etcd.service --since "@$((started > since ? started : since))" --no-pager --quiet --output cat |
    grep -aE '^(panic: |fatal error: |unexpected fault address)|"level":"(panic|fatal)"|Main process exited' | tail -n 20 | cut -c 1-1000 |
    while IFS= read -r line; do report etcdLog "$line"; done || true
}
