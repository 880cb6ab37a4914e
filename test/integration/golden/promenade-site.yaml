# Check these first. This cluster will differ from the source in:
# - pod network: Promenade's default: the built-in network replaces the site's network chart
# Imported from promenade.
# This file describes a new cluster. Only one that kubeadm or Kubespray made can be taken over, with garboard adopt.
apiVersion: garboard/v1
kind: Site
name: promenade
versions: { kubernetes: 1.33.2 }
network: { pods: 10.81.0.0/16, services: 10.80.0.0/16, driver: builtin }
api: { port: 7443 }
dns: { domain: ship.test, upstreams: [ 192.0.2.53 ] }
etcd: { heartbeatMs: 200, electionMs: 2000 }
nodes:
  edits:
    - { key: maxPods, value: 150 }
    - { key: serializeImagePulls, value: false }
names:
  domain: local
  entries:
    - { ip: 192.0.2.1, names: [ depot, depot.ship.test ] }
hosts:
  - name: alpha
    ip: 192.0.2.11
    externalIp: 203.0.113.11
    roles: [ control-plane, etcd, worker ]
    labels: { kubernetes-apiserver: enabled, kubernetes-etcd: enabled }
  - name: beta
    ip: ${BETA_IP}
    domain: rack2.test
    roles: [ worker ]
    labels: { node-role.kubernetes.io/edge: "", ceph-osd: enabled }
    staticLabels: { disk: ssd }
    joinAddresses: [ 192.0.2.11 ]
