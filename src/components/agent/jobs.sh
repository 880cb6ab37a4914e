# shellcheck shell=sh
# How a host with no SSH takes commands from the join service. It needs NODE_IP, CA_FILE, CERT_FILE and KEY_FILE.

# ADDRESS PATH OPTION...: with REPLACE=exec, curl takes the place of the shell.
call() {
  url=https://$1/agent/$2
  shift 2
  ${REPLACE-} curl -q --silent --show-error --globoff --noproxy '*' --no-buffer --connect-timeout 5 --keepalive-time 5 \
    --interface "$NODE_IP" --cacert "$CA_FILE" --cert "$CERT_FILE" --key "$KEY_FILE" "$@" "$url"
}

# ADDRESS TICKET: fetches a script and its payload, runs it, and sends back what it prints, its status and its errors.
run_job() (
  umask 077
  job=$(mktemp -d /run/garboard-job.XXXXXXXX) || exit
  trap 'rm -rf "$job"' EXIT
  # The job may replace these files, or remove them.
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
