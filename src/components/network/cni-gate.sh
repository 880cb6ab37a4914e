#!/bin/bash
# Written by garboard. The last CNI plug-in of a pod's network: it holds the pod's start until the daemon has loaded its policies.
set -u

case $CNI_COMMAND in
  VERSION) echo '{"cniVersion": "1.0.0", "supportedVersions": ["0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"]}' ;;
  ADD)
    # The retries bridge a restart of the daemon. A refusal by the daemon is not retried here, but by the kubelet.
    if ! answer=$(curl -q --silent --noproxy '*' --max-time 60 --retry 15 --retry-delay 1 --retry-max-time 15 --retry-all-errors \
      --unix-socket /run/garboard-network/cni.sock --header "cni-args: ${CNI_ARGS-}" --data-binary @- \
      --write-out '%{http_code}' http://daemon/); then
      echo '{"cniVersion": "1.0.0", "code": 11, "msg": "the pod must wait until its NetworkPolicies are loaded: the network daemon of this Node does not answer"}'
      exit 1
    fi
    echo "${answer%???}"
    [[ $answer == *200 ]]
    ;;
  # The daemon sees by itself that a pod has gone, so pods can stop while it is down.
  *) cat > /dev/null ;;
esac
