# shellcheck shell=sh
# ADDRESS...: stays connected to every control-plane host, so that garboard can come through any of them.

# ADDRESS
follow() {
  lines=$RUNTIME_DIRECTORY/$1
  mkfifo "$lines"
  trap 'kill "$caller" 2> /dev/null; exit' TERM
  while :; do
    # curl is the child that is waited for, so that a stop ends the connection at once.
    (REPLACE='exec' call "$1" jobs > "$lines" 2> "$lines.errors") &
    caller=$!
    obey "$1" < "$lines" 2> "$lines.said" &
    wait "$caller" "$!"
    # A host that is down for a day would else fill the journal.
    trouble=$(cat "$lines.errors" "$lines.said" | sed 's/ after [0-9]* m.*//')
    [ "$trouble" = "${told-}" ] || printf '%s: %s\n' "$1" "${trouble:-the connection ended}"
    told=$trouble
    sleep 2
  done
}

followers=
for address; do
  follow "$address" &
  followers="$followers $!"
done
# shellcheck disable=SC2086 # Each word is a process.
trap 'kill $followers; exit' TERM
wait
