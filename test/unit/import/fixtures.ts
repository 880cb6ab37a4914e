import { KUBEADM } from './kubeadm-fixtures.ts';
import { MAGNUM } from './magnum-fixtures.ts';

export const OPENSHIFT = {
  hosts: `# The shop's cluster
[OSEv3:children]
masters
nodes
etcd
lb
nfs
new_nodes

[OSEv3:vars]
ansible_user=deploy
ansible_become=true
ansible_become_pass=sudo-hush
ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p -p 2200 jump@gate.shop.test" -o ServerAliveInterval=9'
openshift_release=3.10
zone=shop.test
openshift_master_cluster_hostname=api.{{ zone }}
openshift_master_cluster_public_hostname="console.{{ zone }}"
osm_cluster_network_cidr=10.64.0.0/14
osm_host_subnet_length=8
osm_api_server_args={'max-requests-inflight': ['700'], 'basic-auth-file': ['/etc/users']}
openshift_http_proxy=http://ada:proxy-hush@proxy.shop.test:3128
openshift_https_proxy=http://proxy.shop.test:3128
openshift_no_proxy='.shop.test, 192.0.2.0/24'
oreg_url=depot:5000/origin/\${component}:\${version}
oreg_auth_user=puller
oreg_auth_password=registry-hush
openshift_master_open_ports=[{"service": "metrics", "port": "9100-9101/tcp"}, {"port": "53/udp", "cond": false}]
openshift_metrics_install_metrics=true

[masters]
m[1:3].shop.test

[etcd:children]
masters

[lb]
front.shop.test ansible_host=192.0.2.9

[nfs]
files.shop.test

[nodes]
m[1:2].shop.test openshift_node_group_name=node-config-master
m3.shop.test openshift_node_group_name=node-config-master openshift_schedulable=True
n1.shop.test:2222 openshift_ip=192.0.2.21 openshift_public_ip=203.0.113.21 openshift_node_group_name=node-config-big

[new_nodes]
N2.shop.test ansible_host=192.0.2.22 openshift_node_labels="{'region': 'infra', 'rack': 1.10}" openshift_schedulable=false
`,
  'group_vars/OSEv3.yml': `openshift_node_groups:
  - name: node-config-master
    labels: [node-role.kubernetes.io/master=true]
  - name: node-config-big
    labels:
      - node-role.kubernetes.io/compute=true
      - size=big
    edits:
      - { key: kubeletArguments.max-pods, value: ["90"] }
      - { key: kubeletArguments.pods-per-core, value: ["4"] }
      - { key: kubeletArguments.eviction-hard, value: [memory.available<300Mi] }
      - { key: kubeletArguments.eviction-hard, action: append, value: nodefs.available<5% }
      - { key: kubeletArguments.max-pods, value: ["180"] }
      - { key: kubeletArguments.pods-per-core, state: absent }
      - { key: kubeletArguments.network-plugin, value: [cni] }
      - { key: volumeConfig.localQuota.perFSGroup, value: 1Gi }
`,
  'host_vars/N2.shop.test.yml': 'openshift_node_kubelet_args:\n  image-gc-high-threshold: ["90"]\n',
};

export const KOLLA = {
  multinode: `[control]
ctl[01:03] ansible_user=kolla

[network]
net01 ansible_host=192.0.2.31 ansible_user=kolla

[compute]
hv01 api_interface_address=192.0.2.41 ansible_host=203.0.113.41 ansible_user=kolla

[storage]
disk01

[etcd:children]
control

[loadbalancer:children]
network
`,
  'globals.yml': `---
kolla_internal_vip_address: "192.0.2.250"
kolla_internal_fqdn: cloud.lab.test
keepalived_virtual_router_id: "77"
network_interface: bond0
enable_etcd: "yes"
etcd_client_port: "12379"
etcd_peer_port: 12380
kolla_enable_tls_backend: "no"
default_container_healthcheck_interval: 20
etcd_healthcheck_retries: 5
etcd_dimensions:
  mem_limit: 2g
  cpu_quota: 150000
  blkio_weight: 300
etcd_extra_volumes: ["/srv/audit:/audit:ro", "named:/x"]
docker_registry: depot.lab.test:4000
docker_registry_username: kolla
enable_cinder: "yes"
`,
};

export const KUBESPRAY = {
  'hosts.yaml': `all:
  vars:
    ansible_user: core
  hosts:
    bastion: { ansible_host: 203.0.113.5, ansible_user: gate }
    a: { ansible_host: 203.0.113.11, ip: 192.0.2.11, access_ip: 192.0.2.11 }
    b: { ansible_host: 192.0.2.12 }
    c: { ansible_host: 192.0.2.13 }
  children:
    kube_control_plane:
      hosts:
        a:
    etcd:
      hosts:
        a:
    kube_node:
      hosts:
        b:
        c:
    k8s_cluster:
      children:
        kube_control_plane:
        kube_node:
`,
  'group_vars/k8s_cluster/cluster.yml': `kube_version: v1.33.4
cluster_name: mill.test
dns_domain: "{{ cluster_name }}"
kube_pods_subnet: 10.200.0.0/16
kube_proxy_mode: ipvs
kube_network_plugin: cilium
kube_feature_gates: [InPlacePodVerticalScaling=true]
kube_apiserver_enable_admission_plugins: [AlwaysPullImages, PodSecurityPolicy]
kubelet_max_pods: 60
kube_vip_enabled: true
kube_vip_controlplane_enabled: true
kube_vip_address: 192.0.2.100
containerd_registries_mirrors:
  - prefix: docker.io
    mirrors:
      - { host: "https://mirror.mill.test", skip_verify: true }
containerd_registry_auth:
  - { registry: depot.mill.test, username: puller, password: registry-hush }
`,
  'host_vars/c.yml': 'node_labels:\n  disk: ssd\nnode_taints:\n  - gpu=true:NoSchedule\n',
};

export const K0SCTL = {
  'k0sctl.yaml': `apiVersion: k0sctl.k0sproject.io/v1beta1
kind: Cluster
metadata:
  name: Orchard One
spec:
  hosts:
    - role: controller+worker
      hostname: apple
      ssh: &ssh
        address: 192.0.2.11
        user: \${LOGIN:-pi}
        bastion: { address: 203.0.113.5, port: 2200 }
    - role: worker
      privateAddress: 192.0.2.21
      ssh:
        <<: *ssh
        address: $PEAR
      installFlags:
        - --labels=kind=pear,node-role.kubernetes.io/edge=
        - --taints edge=yes:NoExecute
        - --kubelet-extra-args="--max-pods=40 --node-ip=192.0.2.21"
        - --profile=small
        - --debug
    - role: worker
      reset: true
      ssh: { address: 192.0.2.22 }
  k0s:
    version: v1.32.6+k0s.0
---
apiVersion: k0s.k0sproject.io/v1beta1
kind: ClusterConfig
spec:
  api:
    externalAddress: api.orchard.test
    sans: [orchard.test]
    extraArgs: { event-ttl: 2h }
  network:
    podCIDR: 10.50.0.0/16
    provider: calico
  workerProfiles:
    - name: small
      values: { podPidsLimit: 500 }
  telemetry: { enabled: false }
`,
};

export const RKE = {
  'cluster.yml': `cluster_name: herd
kubernetes_version: v1.24.17-rancher1-1
ssh_key_path: ~/.ssh/herd
nodes:
  - address: 203.0.113.11
    internal_address: 192.0.2.11
    hostname_override: Cow
    user: rancher
    port: "22"
    role: [controlplane, etcd]
    ssh_cert: ""
  - address: goat.herd.test
    user: rancher
    role: [worker]
    labels: { app: ingress, node-role.kubernetes.io/worker: "true" }
    taints:
      - { key: edge, value: "1", effect: NoSchedule }
services:
  kube-api:
    always_pull_images: true
    service_node_port_range: 20000-22767
    extra_args: { insecure-port: 0, feature-gates: Old=true, oidc-issuer-url: "https://id.herd.test" }
  kubelet:
    cluster_dns_server: 10.43.0.53
    extra_args: { kube-reserved: "cpu=200m,memory=1Gi", max-pods: many }
private_registries:
  - { url: depot.herd.test, user: puller, password: registry-hush }
authentication:
  sans: [api.herd.test]
network:
  plugin: flannel
  options: { flannel_backend_type: host-gw }
addons: |
  kind: Secret
  data: addon-hush
`,
};

export const POLICY = `---
schema: deckhand/LayeringPolicy/v1
metadata: { schema: metadata/Control/v1, name: policy }
data: { layerOrder: [global, type, site] }
`;

/** One of Deckhand's documents. `metadata` holds more keys, and `layering` more of its layeringDefinition. */
export const document = (schema: string, name: string, data: unknown, metadata = {}, layering = {}) => `---
schema: ${schema}/v1
metadata: ${JSON.stringify({ name, layeringDefinition: { layer: 'site', ...layering }, ...metadata })}
data: ${JSON.stringify(data)}
`;

export const CORE_LABELS = ['kubernetes-apiserver=enabled', 'kubernetes-etcd=enabled'];

export const PROMENADE = {
  '.env': '# The first node\nexport FIRST=alpha\nFIRST_IP="192.0.2.11"\n',
  'global/base.yaml': `${POLICY}---
schema: promenade/Genesis/v1
metadata:
  name: base
  labels: { kind: genesis }
  layeringDefinition: { layer: global, abstract: true }
data:
  labels:
    dynamic: [kubernetes-apiserver=enabled, kubernetes-etcd=enabled]
  images:
    kubernetes: { apiserver: "192.0.2.1:5000/kube-apiserver:v1.33.2" }
  etcd: { heartbeat_interval: 200, election_timeout: 2000 }
---
schema: promenade/Kubelet/v1
metadata:
  name: kubelet
  layeringDefinition: { layer: global }
data:
  arguments: [--serialize-image-pulls=false, --network-plugin=cni]
  config_file_overrides: { maxPods: 150, staticPodPath: /etc/old }
`,
  'site/nodes.yaml': `---
schema: promenade/Genesis/v1
metadata:
  name: genesis
  layeringDefinition:
    layer: site
    parentSelector: { kind: genesis }
    actions: [{ method: merge, path: . }]
data:
  hostname: \${FIRST}
  ip: \${FIRST_IP}
  external_ip: 203.0.113.11
---
schema: promenade/KubernetesNode/v1
metadata:
  name: beta
  layeringDefinition: { layer: site }
data:
  ip: \${BETA_IP}
  domain: rack2.test
  join_ip: 192.0.2.99
  join_ips: [$FIRST_IP]
  labels:
    static: [disk=ssd, node-role.kubernetes.io/edge=]
    dynamic: [ceph-osd=enabled]
---
schema: promenade/KubernetesNetwork/v1
metadata:
  name: network
  layeringDefinition: { layer: site }
  substitutions:
    - src: { schema: own/Addresses/v1, name: addresses, path: .pods }
      dest: { path: .kubernetes.pod_cidr }
data:
  dns: { cluster_domain: ship.test, service_ip: 10.80.0.10, upstream_servers: [192.0.2.53] }
  kubernetes: { service_cidr: 10.80.0.0/16, apiserver_port: 7443 }
  hosts_entries:
    - { ip: 192.0.2.1, names: [depot, depot.ship.test] }
  ntp: { servers: [time.ship.test] }
---
schema: own/Addresses/v1
metadata:
  name: addresses
  layeringDefinition: { layer: site }
data: { pods: 10.81.0.0/16 }
---
schema: deckhand/Passphrase/v1
metadata:
  name: unused
  layeringDefinition: { layer: site }
data: passphrase-hush
`,
};

export const FIXTURES: Record<string, Record<string, string>> = {
  openshift: OPENSHIFT,
  kolla: KOLLA,
  kubespray: KUBESPRAY,
  k0sctl: K0SCTL,
  rke: RKE,
  promenade: PROMENADE,
  magnum: MAGNUM,
  kubeadm: KUBEADM,
};
