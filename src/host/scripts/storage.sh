# shellcheck shell=bash
# Nothing here deletes or moves a volume's data. A new brick gets a folder of its own, named for the time.

readonly POOL=$STORAGE/glusterd

# It reads files only, since glusterd may be down, or wait for a peer that is.
inspect_storage() {
  local path name
  for path in "$STORAGE"/nfs/*/; do [[ ! -d $path ]] || report folder "$(basename "$path")"; done
  for path in "$STORAGE"/local/*/; do [[ ! -d $path ]] || report localFolder "${path%/}"; done
  for path in /run/"$MOUNTS_UNIT"/*.ready; do [[ ! -e $path ]] || report mount "$(basename "$path" .ready)"; done
  for name in local nfs glusterfs; do ! compgen -G "$STORAGE/$name/*" > /dev/null || report data "$name"; done
  [[ -d $POOL ]] || return 0
  report pool "$(sed -n 's/^UUID=//p' "$POOL/glusterd.info" 2> /dev/null)"
  for path in "$POOL"/peers/*; do [[ ! -f $path ]] || report peer "$(sed -n 's/^uuid=//p' "$path")"; done
  for path in "$POOL"/vols/*/info; do
    [[ -f $path ]] || continue
    name=$(basename "${path%/info}")
    report_content "$path" volume "$name"
    inspect_bricks "$name"
  done
}

# VOLUME
inspect_bricks() {
  local file path pid
  for file in "$POOL/vols/$1"/bricks/*; do
    [[ -f $file ]] || continue
    report_content "$file" copy "$1"
    path=$(sed -n 's/^path=//p' "$file")
    [[ -z $(find "$path/.glusterfs/indices/xattrop" -name '????????-????-*' -print -quit 2> /dev/null) ]] || report healing "$1"
  done
  for file in /run/gluster/vols/"$1"/*.pid; do
    if pid=$(cat "$file" 2> /dev/null) && grep -qsa glusterfsd "/proc/$pid/cmdline"; then report served "$1"; fi
  done
}

# glusterd takes half a minute to notice that a peer has died, and a change that it begins in that time fails.
await_failed_peers() {
  local address
  while :; do
    for address in $(command gluster --mode=script pool list | awk '$3 == "Connected" { print $2 }'); do
      [[ $address != localhost ]] || continue
      probe "tcp://$address:24007" 3 && continue
      ((SECONDS < 90)) || { echo "$address is connected to the pool, but its port 24007 is unreachable" >&2 && exit 1; }
      sleep 1
      continue 2
    done
    return 0
  done
}

gluster() {
  await_failed_peers
  command gluster --mode=script --timeout=180 "$@" >&2
}

# VOLUME
make_folder() {
  install -d -m 700 "$STORAGE/nfs"
  mkdir -p "$STORAGE/nfs/.$1"
  chmod 777 "$STORAGE/nfs/.$1"
  [[ -d $STORAGE/nfs/$1 ]] || mv -T "$STORAGE/nfs/.$1" "$STORAGE/nfs/$1"
  sync "$STORAGE/nfs"
}

# Starts glusterd again with no peer and no volume. What it knew is moved aside.
forget_pool() {
  # Its bricks outlive an ordinary stop.
  systemctl kill "$GLUSTERFS_UNIT.service" 2> /dev/null || true
  systemctl stop "$GLUSTERFS_UNIT.service"
  mkdir -p "$STORAGE/aside"
  mv "$POOL" "$(mktemp -d "$STORAGE/aside/$(date -u +%Y%m%dT%H%M%SZ).XXXX")"
  systemctl start "$GLUSTERFS_UNIT.service"
  until command gluster --mode=script pool list &> /dev/null; do
    ((SECONDS < 90)) || { echo 'glusterd did not become ready after its restart' >&2 && exit 1; }
    sleep 0.5
  done
}

# IP: a probe returns before the peer is a member.
add_peer() {
  gluster peer probe "$1"
  until command gluster --mode=script peer status | grep -A 2 -x -F "Hostname: $1" | grep -q 'Peer in Cluster (Connected)'; do
    ((SECONDS < 90)) || { gluster peer status && exit 1; }
    sleep 0.5
  done
}

# UUID: `force` spares the peer's consent. One that has a brick is refused all the same.
# Members that are still greeting each other pass it back, so it must stay away for a while.
detach_peer() {
  local address failures=0 last_seen=$SECONDS
  while ((SECONDS - last_seen < 10)); do
    ((SECONDS < 120)) || { gluster peer status && exit 1; }
    address=$(command gluster --mode=script pool list | awk -v uuid="$1" '$1 == uuid { print $2 }')
    # It may hear of another member's detach just now.
    [[ ! $address ]] || gluster peer detach "$address" force || ((++failures < 3))
    [[ ! $address && ! -e $POOL/peers/$1 ]] || last_seen=$SECONDS
    sleep 1
  done
}

# VOLUME
new_brick() {
  echo "$STORAGE/glusterfs/$1.$(date -u +%Y%m%dT%H%M%SZ)"
}

# VOLUME IP...: `force` lets a brick be on the root file system.
create_volume() {
  local volume=$1 path replica=()
  shift
  path=$(new_brick "$volume")
  (($# == 1)) || replica=(replica "$#")
  gluster volume create "$volume" "${replica[@]}" "${@/%/:$path}" force
}

# VOLUME REPLICAS IP
add_copy() {
  gluster volume add-brick "$1" replica "$2" "$3:$(new_brick "$1")" force
}

# VOLUME: prints each brick's address and its number of entries to heal, with - for one that is down.
brick_health() {
  await_failed_peers
  command gluster --mode=script volume heal "$1" &> /dev/null || true
  {
    command gluster --mode=script volume heal "$1" info summary || true
    # The summary lists the entries before it looks at each, so it misses those of a folder that heals in between.
    command gluster --mode=script volume heal "$1" statistics heal-count || true
  } | awk '
    /^Brick / { sub(/:.*/, "", $2); ip = $2 }
    /^Total Number of entries:/ { pending[ip] = $NF }
    /^Number of entries:/ && ip in pending && pending[ip] != "-" && $NF > pending[ip] { pending[ip] = $NF }
    END { for (ip in pending) print ip, pending[ip] }'
}
