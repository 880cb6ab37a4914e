#!/bin/bash
# Written by garboard. Gives each claim of the node-local class a folder on the Node that the scheduler chose.
# Every control-plane host runs this. Names follow from the claim, so whichever comes second finds the work done.
set -euo pipefail
: "${CLASS:?}" "${FOLDER:?}" "${IMAGE:?}" "${LABEL:?}" "${KUBECONFIG:?}"

# shellcheck disable=SC2016 # These are jq's.
readonly WAITING='select(.spec.storageClassName == env.CLASS and .spec.volumeName == null and .metadata.deletionTimestamp == null)
  | .metadata as $claim
  | { spec, node: $claim.annotations["volume.kubernetes.io/selected-node"], claim: ($claim | { namespace, name, uid }),
      folder: "\($claim.uid)_\($claim.namespace)_\($claim.name)"[:200] }
  | select(.node)'

# A folder that the kubelet made would be closed to a pod that is not root.
# shellcheck disable=SC2016
readonly HELPER='{
  apiVersion: "v1", kind: "Pod", metadata: { name: "garboard-volume-\(.claim.uid)", namespace: "kube-system" },
  spec: {
    nodeName: .node, restartPolicy: "Never", hostNetwork: true, automountServiceAccountToken: false,
    priorityClassName: "system-node-critical", tolerations: [{ operator: "Exists" }],
    volumes: [{ name: "all", hostPath: { path: env.FOLDER, type: "DirectoryOrCreate" } }],
    containers: [{
      name: "mkdir", image: env.IMAGE, imagePullPolicy: "Never", volumeMounts: [{ name: "all", mountPath: "/all" }],
      securityContext: { seLinuxOptions: { type: "spc_t" } },
      command: ["sh", "-c", "chmod 700 /all && mkdir -p -m 777 \"/all/$0\"", .folder]
    }]
  }
}'

readonly VOLUME='{
  apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "pvc-\(.claim.uid)", labels: { (env.LABEL): env.CLASS } },
  spec: {
    storageClassName: env.CLASS, persistentVolumeReclaimPolicy: "Retain", claimRef: .claim,
    accessModes: .spec.accessModes, capacity: { storage: .spec.resources.requests.storage },
    local: { path: "\(env.FOLDER)/\(.folder)" },
    nodeAffinity: { required: { nodeSelectorTerms: [{
      matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [.node] }]
    }] } }
  }
}'

# Reads an object.
create() {
  local output
  output=$(kubectl create --filename - 2>&1) || [[ $output == *AlreadyExists* ]] || { echo "$output" && return 1; }
}

# CLAIM, as WAITING prints it.
provide() {
  local uid name is_plain
  read -r uid name is_plain < <(jq -r '"\(.claim.uid) \(.claim.namespace)/\(.claim.name) \(.spec
    | .volumeMode != "Block" and (.selector or .dataSource or .dataSourceRef | not))"' <<< "$1")
  if [[ $is_plain != true ]]; then
    echo "$name gets no volume: the class makes empty folders, and takes no selector, data source or block mode"
    return
  fi
  mkdir "$RUNTIME_DIRECTORY/$uid" 2> /dev/null || return 0
  if jq "$HELPER" <<< "$1" | create &&
    kubectl wait --namespace kube-system "pod/garboard-volume-$uid" --for jsonpath='{.status.phase}'=Succeeded --timeout 50s > /dev/null &&
    jq "$VOLUME" <<< "$1" | create; then
    echo "$name has the volume pvc-$uid"
  fi
  kubectl delete pod --namespace kube-system "garboard-volume-$uid" --ignore-not-found --wait=false > /dev/null || true
  rmdir "$RUNTIME_DIRECTORY/$uid"
}

# Each watch begins with every claim, so one that failed is tried again within a minute.
while :; do
  kubectl get persistentvolumeclaims --all-namespaces --watch --output json --request-timeout 60s |
    jq --compact-output --unbuffered "$WAITING" |
    while read -r claim; do provide "$claim" < /dev/null & done || true
  sleep 2
done
