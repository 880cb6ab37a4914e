#!/bin/bash
# Written by garboard. Writes when this host's certificates end, and when its last backup was, for node-exporter.
set -euo pipefail

readonly STATE=/var/lib/garboard FILE=$RUNTIME_DIRECTORY/garboard.prom

while :; do
  {
    echo '# TYPE garboard_certificate_expiry_timestamp_seconds gauge'
    awk -F '\t' '$6 ~ /^[0-9]+$/ { printf "garboard_certificate_expiry_timestamp_seconds{path=\"%s\"} %.0f\n", $1, $6 / 1000 }' "$STATE/files"
    if [[ -s $STATE/backup-status.json ]]; then
      echo '# TYPE garboard_backup_success_timestamp_seconds gauge'
      jq -r '"garboard_backup_success_timestamp_seconds \((.lastGood // 0) / 1000 | floor)"' "$STATE/backup-status.json"
    fi
  } > "$FILE.new"
  mv -f "$FILE.new" "$FILE"
  sleep 60
done
