#!/bin/bash
# Written by garboard. Runs before containerd starts, on a host with cgroup v1.
# systemd may have moved a container out of its devices cgroup, which is where runc looks for its processes. containerd
# takes a container with none for leaked, and its pod is then killed. This moves each such container back.
set -uo pipefail

readonly ALL=/sys/fs/cgroup/systemd DEVICES=/sys/fs/cgroup/devices

# CGROUP
processes_in() {
  find "$1" -name cgroup.procs -exec cat {} +
}

find "$ALL" -type d -name 'cri-containerd-*.scope' -prune -printf '%P\n' | while read -r scope; do
  mkdir -p "$DEVICES/$scope"
  [[ -z $(processes_in "$DEVICES/$scope") ]] || continue
  echo "moving ${scope##*/} back into its devices cgroup"
  for pid in $(processes_in "$ALL/$scope"); do echo "$pid" > "$DEVICES/$scope/cgroup.procs"; done
done
