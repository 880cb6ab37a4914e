# shellcheck shell=sh
# SECONDS [ADDRESS SIZE DENIED_ADDRESS]...: what verify's client pods run, in busybox.
# It prints the pod's MTU, and then lines of a target's number, a request, wget's exit status, and the answer or the error.

now() { cut -d. -f1 /proc/uptime; }

# SECONDS ARGUMENT...
get() {
  limit=$1
  shift
  answer=$(timeout "$limit" wget -q -Y off -O - "$@" 2>&1)
  status=$?
  return "$status"
}

# NUMBER REQUEST
say() { printf '%s %s %s %.300s\n' "$1" "$2" "$status" "$(printf %s "$answer" | tr '\n' ' ')"; }

download() {
  get 4 "http://$2/large" || get 4 "http://$2/large"
  # A timeout leaves a part of the body, which is no error message.
  case $answer in 0*) answer=${#answer} ;; esac
  say "$1" download
}

upload() {
  body=$(printf %065536d 0)
  get 4 --post-data "$body" "http://$2/cgi-bin/count" || get 4 --post-data "$body" "http://$2/cgi-bin/count"
  say "$1" upload
}

# Only once: a port that a policy closes must never be open.
deny() {
  get 2 "http://$2/"
  say "$1" denied
}

# NUMBER ADDRESS SIZE DENIED_ADDRESS
probe() {
  # Routes and rules need a moment.
  until get 3 "http://$2/" || [ "$(now)" -ge "$end" ]; do sleep 1; done
  say "$1" small
  [ "$status" = 0 ] || return
  if [ "$3" = large ]; then
    download "$1" "$2" &
    upload "$1" "$2" &
  fi
  [ "$4" = - ] || deny "$1" "$4"
  wait
}

end=$(($(now) + $1))
shift
number=0
echo "mtu $(cat /sys/class/net/eth0/mtu 2> /dev/null)" | tee results
while [ $# -gt 0 ]; do
  probe "$number" "$1" "$2" "$3" 2> /dev/null &
  number=$((number + 1))
  shift 3
done | tee -a results
