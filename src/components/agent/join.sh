# shellcheck shell=sh
# The host has no Node.js yet, so this takes the jobs of the join with curl, as `daemon/agent` takes all later ones.
# It needs NODE_NAME, NODE_IP, ADDRESSES, AGENT_PAIR, and the texts CA, CERT and KEY.

fail() {
  printf 'garboard: %s\n' "$1" >&2
  exit 1
}

# ADDRESS PATH OPTION...
call() {
  url=https://$1/agent/$2
  shift 2
  curl -q --silent --show-error --globoff --noproxy '*' --no-buffer --connect-timeout 5 --keepalive-time 5 \
    --interface "$NODE_IP" --cacert "$CA_FILE" --cert "$CERT_FILE" --key "$KEY_FILE" "$@" "$url"
}

# ADDRESS TICKET: fetches a script and its payload, runs it, and sends back what it prints, its status and its errors.
run_job() (
  job=$(mktemp -d /run/garboard-job.XXXXXXXX) || exit
  trap 'rm -rf "$job"' EXIT
  # The job may replace these files.
  cat "$CERT_FILE" "$KEY_FILE" > "$job/pair" && cat "$CA_FILE" > "$job/ca" || exit
  CA_FILE=$job/ca CERT_FILE=$job/pair KEY_FILE=$job/pair
  call "$1" "jobs/$2" --fail 2> /dev/null | {
    bash -s 2> "$job/errors"
    printf '\n%s %s\n' "$?" "$(tail -c 16000 "$job/errors" | base64 -w 0)"
  } | call "$1" "jobs/$2" --fail --upload-file - --output /dev/null 2> /dev/null
)

# ADDRESS: does what the service's lines say. Returns the status that they end with, or 2 if they break off.
obey() {
  while IFS= read -r line; do
    case $line in
      'job '*) run_job "$1" "${line#job }" < /dev/null & ;;
      'say '*) printf '%s\n' "${line#say }" >&2 ;;
      'end '[0-9]) return "${line#end }" ;;
    esac
  done
  return 2
}

# ADDRESS PAIR: returns 0 once joined, 1 on a refusal, 2 to try elsewhere, and 3 if the credential is not taken.
join_through() {
  CERT_FILE=$2.crt KEY_FILE=$2.key
  {
    call "$1" "join/$NODE_NAME" --request POST
    case $? in
      45) printf 'say this machine does not have the address %s\nend 1\n' "$NODE_IP" ;;
      60) printf 'say %s has another CA than this script: get a new script, and check the clock\n' "$1" ;;
    esac
  } | obey "$1"
}

# A host that has begun to join proves who it is with the certificate that it got then.
try_address() {
  if [ -s "$AGENT_PAIR.crt" ]; then
    join_through "$1" "$AGENT_PAIR"
    status=$?
    [ "$status" = 3 ] || return "$status"
  fi
  join_through "$1" "$work/join"
}

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
[ "$(id -u)" = 0 ] || fail 'run this script as root'
for tool in bash curl; do command -v "$tool" > /dev/null || fail "install $tool, and run this script again"; done

umask 077
work=$(mktemp -d /run/garboard-join.XXXXXXXX) || exit
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
CA_FILE=$work/ca.crt
printf '%s' "$CA" > "$CA_FILE"
printf '%s' "$CERT" > "$work/join.crt"
printf '%s' "$KEY" > "$work/join.key"

end=$(($(date +%s) + 600))
while [ "$(date +%s)" -lt "$end" ]; do
  for address in $ADDRESSES; do
    echo "Joining as $NODE_NAME through $address" >&2
    try_address "$address"
    case $? in
      0) exit 0 ;;
      2) ;;
      *) fail "$NODE_NAME did not join" ;;
    esac
  done
  sleep 10
done
fail "no control-plane host could join $NODE_NAME within ten minutes"
