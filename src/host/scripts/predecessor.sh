# shellcheck shell=bash
# Finds and reads what kubeadm runs on a host. It changes nothing.

readonly MANIFESTS=/etc/kubernetes/manifests

# UNIT: prints nothing if it has no predecessor.
form_of() {
  if [[ -d $PREDECESSOR ]]; then
    cat "$PREDECESSOR/$1/form" 2> /dev/null || true
  elif [[ -f $MANIFESTS/$1.yaml ]]; then
    echo static-pod
  elif [[ $1 != kube-* ]] && ! is_our_unit "$1" &&
    { systemctl is-active "$1.service" || systemctl is-enabled "$1.service"; } &> /dev/null; then
    echo unit
  fi
}

# PROBE-SECONDS, then pairs of UNIT PROBE.
inspect_predecessors() {
  local seconds=$1
  [[ -d $PREDECESSOR || ! -f $LEDGER ]] || return 0
  [[ ! -e $PREDECESSOR/noted ]] || report predecessorsNoted
  shift
  while (($#)); do
    inspect_predecessor "$1" "$2" "$seconds" &
    shift 2
  done
}

# UNIT PROBE PROBE-SECONDS
inspect_predecessor() {
  local form in_place=no active=no healthy=no
  form=$(form_of "$1")
  [[ $form ]] || return 0
  if [[ $form == static-pod ]]; then
    [[ ! -f $MANIFESTS/$1.yaml ]] || in_place=yes active=yes
  elif ! is_our_unit "$1"; then
    in_place=yes
    if systemctl is-active --quiet "$1.service"; then active=yes; fi
  fi
  if [[ $active == yes ]] && probe "$2" "$3"; then healthy=yes; fi
  report predecessor "$1" "$form" "$in_place" "$active" "$healthy"
}

read_installation() {
  local path unit
  report hostname "$(uname -n)"
  report runc "$(runc --version 2> /dev/null || true)"
  for path in "$MANIFESTS"/*; do report_content "$path" manifest "$path"; done
  for unit in etcd containerd kubelet; do read_process "$unit"; done
}

# UNIT: the running program is asked, since its package may have been upgraded since it started.
read_process() {
  local pid words word flag
  pid=$(systemctl show --property MainPID --value "$1.service" 2> /dev/null) && ((pid > 0)) || return 0
  mapfile -d '' words < "/proc/$pid/cmdline"
  report process "$1" "${words[0]##*/}" "$(env -i "/proc/$pid/exe" --version 2> /dev/null || true)"
  for word in "${words[@]:1}"; do report argument "$1" "$word"; done
  while IFS= read -r -d '' word; do
    [[ ${word^^} =~ ^(ETCD_([A-Z0-9_]+)|(HTTPS?|NO)_PROXY)= ]] || continue
    flag=${BASH_REMATCH[2],,}
    # etcd passes over a variable that it does not know, but would refuse it as a flag.
    [[ $1 == etcd && $flag && $(env -i "/proc/$pid/exe" --version "--${flag//_/-}=" 2>&1) == *'but not defined'* ]] ||
      report variable "$1" "$word"
  done < "/proc/$pid/environ"
  while IFS= read -r word; do report limit "$1" "$word"; done < <(
    grep -sE '^(Limit[A-Z]+|Slice)=' "$(systemctl show --property FragmentPath --value "$1.service")"
  )
  [[ $1 == containerd ]] || return 0
  report containerdConfig "$("/proc/$pid/exe" "${words[@]:1}" config dump 2> /dev/null)"
  report containerdDefaults "$("/proc/$pid/exe" config default 2> /dev/null)"
}

# PATH...
read_files() {
  local path
  for path in "$@"; do report_content "$path" file "$path"; done
}

# API-PATH: as kubeadm's own admin, so that it needs no CA key.
read_from_api() {
  kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir '' --request-timeout 60s get --raw "$1"
}
