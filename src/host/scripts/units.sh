# shellcheck shell=bash

prepare_for_etcd() {
  mkdir -p "$ETCD_DATA"
  chmod 700 "$ETCD_DATA"
  ensure_etcd_user "$UNIT_FOLDER/etcd.service"
}

# UNIT VERB DIGEST: does not wait, since a member needs its peers started before it is healthy.
run_unit() {
  local wanted=$UNIT_FOLDER/multi-user.target.wants/$1.service known
  [[ $1 != etcd ]] || prepare_for_etcd
  # What `systemctl enable` does, less the reload of every unit.
  if [[ ! -L $wanted ]]; then
    mkdir -p "${wanted%/*}"
    ln -sf "$UNIT_FOLDER/$1.service" "$wanted"
    sync "${wanted%/*}"
  fi
  known=$(systemctl show --property LoadState,NeedDaemonReload "$1.service" || true)
  [[ $known == *LoadState=loaded* && $known == *NeedDaemonReload=no* ]] || systemctl daemon-reload
  if [[ $2 == reload ]]; then systemctl reload "$1.service"; else systemctl --no-block "$2" "$1.service"; fi
  save "$STATE/units/$1/started" "$3"
}

# For watch_unit. Many units are up within moments, and a slow one should not share the processor with its watcher.
pause() {
  sleep "${pauses[0]:-0.3}"
  pauses=("${pauses[@]:1}")
}

# UNIT PROBE PROBE-SECONDS SECONDS: prints whether it became healthy in that time, and how often systemd has restarted it.
watch_unit() {
  local end=$((SECONDS + $4)) verdict=waiting unit address pauses=(0.05 0.1 0.1 0.15 0.2)
  # Until its job is done, the old process may be the one that answers.
  while unit=$(systemctl show --property ActiveState,Job,NRestarts "$1.service") && [[ $unit =~ Job=[0-9] ]] && ((SECONDS < end)); do pause; done
  if [[ $unit =~ Job=[0-9] || $unit != *ActiveState=active* ]]; then
    sleep 0.5
  else
    address=${2#*://} address=${address%%/*} address=${address//[][]/}
    # Trying the port first saves starting curl.
    until { [[ ! $2 =~ ^(https?|tcp):// ]] || : 2> /dev/null <> "/dev/tcp/${address%:*}/${address##*:}"; } && probe "$2" "$3" && verdict=healthy; do
      ((SECONDS < end)) || break
      pause
    done
  fi
  [[ $unit =~ NRestarts=([0-9]+) ]] || true
  echo "$verdict ${BASH_REMATCH[1]:-0}"
}

# UNIT DIGEST PATH...: keeps a copy of the inputs with which it is healthy.
keep_inputs() {
  with_ledger copy_inputs "$@"
}

copy_inputs() {
  local folder=$STATE/units/$1 path copies=("${@:3}")
  copies=("${copies[@]/#/$folder/draft/root}")
  rm -rf "$folder/draft" "$folder/former"
  mkdir -p "$folder/draft/root" "${copies[@]%/*}"
  for path in "${@:3}"; do copy_file "$path" "$folder/draft/root$path"; done
  printf '%s\n' "${@:3}" | awk -F '\t' 'NR == FNR { kept[$1]; next } $1 in kept' - "$LEDGER" > "$folder/draft/files"
  printf '%s' "$2" > "$folder/draft/digest"
  find "$folder/draft" -not -type l -exec sync {} +
  [[ ! -d $folder/healthy ]] || mv "$folder/healthy" "$folder/former"
  mv "$folder/draft" "$folder/healthy"
  rm -rf "$folder/former"
}

# COPY: a certificate with the same recipe stays, since the copy may have expired.
restore_inputs() {
  local lines path
  lines=$(awk -F '\t' 'NR == FNR { recipes[$1] = $4; next } $2 != "secret" || recipes[$1] != $4' "$LEDGER" "$1/files")
  [[ $lines ]] || return 0
  update_ledger <<< "$lines"
  while IFS=$'\t' read -r path _; do
    copy_file "$1/root$path" "$path.garboard-new"
    [[ -L $path.garboard-new ]] || sync "$path.garboard-new"
    mv -fT "$path.garboard-new" "$path"
  done <<< "$lines"
}

# UNIT
roll_back() {
  local copy=$STATE/units/$1/healthy
  save "$STATE/units/$1/started" ''
  with_ledger restore_inputs "$copy"
  systemctl daemon-reload
  run_unit "$1" restart "$(< "$copy/digest")"
}

# UNIT...: the stop job comes first, so that systemd does not start them again.
kill_units() {
  systemctl --no-block stop "${@/%/.service}" 2> /dev/null || true
  systemctl kill --signal KILL "${@/%/.service}" 2> /dev/null || true
  stop_units "$@"
}

# UNIT LINES
unit_log() {
  journalctl --unit "$1.service" --lines "$2" --no-pager --quiet --output cat
}
