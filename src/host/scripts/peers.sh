# shellcheck shell=bash
# Binaries from one host to another. Whoever receives one checks its digest, as for one from the operator.

# Answers one connection: a line with the token and a path.
answer_peer() {
  local token path
  read -r -t 10 -n 1000 token path && [[ $token == "$PEER_TOKEN" && $path == /opt/garboard/* && $path != *..* ]] && exec cat -- "$path"
}

# ADDRESS TOKEN SECONDS: as nobody, until standard input closes or brings no line for that long.
serve_peers() {
  local said=
  # Its log is how it says that it listens.
  export SYSTEMD_LOG_LEVEL=info SYSTEMD_LOG_TARGET=console SYSTEMD_LOG_COLOR=0
  exec 4< <(PEER_TOKEN=$2 exec setpriv --reuid 65534 --regid 65534 --clear-groups systemd-socket-activate --accept --inetd \
    --setenv PEER_TOKEN --listen "$1" /bin/bash --norc -c "$(declare -f answer_peer); answer_peer" < /dev/null 2>&1)
  # shellcheck disable=SC2064 # It is this process that must end.
  trap "kill $! 2> /dev/null" EXIT
  read -r -t 10 said <&4 || true
  echo "$said"
  cat <&4 &> /dev/null &
  while read -r -t "$3" _; do :; done
}

# IP PORT TOKEN, then what stage_binary takes. A peer that goes silent gets a second for each megabyte.
stage_from_peer() {
  exec 5<> "/dev/tcp/$1/$2"
  echo "$3 $4" >&5
  stage_binary "${@:4}" < <(timeout "$((30 + $7 / 1000000))" cat <&5)
  exec 5<&-
}
