# shellcheck shell=bash
# The floor: garboard's own files are on the hosts already, and one script starts their units and checks nothing.

readonly KEPT=/root/by-hand
export KUBECONFIG=$KEPT/super-admin.conf

# On a host that garboard has installed, before a reset takes it all away.
keep_files() {
  mkdir -p $KEPT
  cut -f 1 /var/lib/garboard/files | grep '^/' | tar -cPf $KEPT/files.tar -T -
}

# VERSION: the objects include every binding, so they are created as the user that needs none.
keep_objects() {
  "/opt/kubeadm/$1/kubeadm" init phase kubeconfig super-admin --kubeconfig-dir $KEPT --kubernetes-version "v$1"
  kubectl get --namespace kube-system --output json \
    clusterrole/{garboard:{policy,routes},system:coredns} clusterrolebinding/{garboard:{cluster-admins,kubelet-api,policy,routes},system:coredns} \
    {serviceaccount,configmap,deployment}/coredns service/kube-dns |
    jq '.items[] |= (del(.status) | .metadata |= {name, namespace, labels})' > $KEPT/objects.json
}

# MEMBERS
restore_files() {
  tar -xPf $KEPT/files.tar
  echo "ETCD_INITIAL_CLUSTER=$1" > /etc/garboard/etcd-bootstrap.env
  systemctl daemon-reload
  sync -f /opt
}

# ADDRESS: that of an API server.
start_units() {
  local image
  [[ $HOSTNAME != cp* ]] || systemctl start etcd kube-apiserver
  systemctl start containerd
  for image in /opt/garboard/{pause,coredns}/*/image.tar; do ctr -n k8s.io images import --local "$image"; done
  until curl --silent --fail --insecure "https://$1:6443/readyz"; do
    ((SECONDS < 180))
    sleep 0.5
  done
  [[ $HOSTNAME != cp* ]] || systemctl start --no-block kube-controller-manager kube-scheduler
  systemctl start --no-block garboard-haproxy kubelet kube-proxy garboard-routes
  [[ $HOSTNAME != cp1 ]] || kubectl create --validate=false --filename $KEPT/objects.json
}
