/** Every parameter of Magnum's master template: a value, and how its line of the report starts. */
export const MASTER_PARAMETERS: Record<string, [value: string, said: string]> = Object.fromEntries(
  `name | shop-master-0 | changed name -> name
server_image | debian-13 | changed server_image -> openstack.image
master_flavor | m1.large | carried master_flavor -> openstack.pools.master.flavor
ssh_key_name | ops | carried ssh_key_name -> openstack.keyName
external_network | outside | carried external_network -> openstack.externalNetwork
portal_network_cidr | 10.250.0.0/16 | carried portal_network_cidr -> network.services
kube_allow_priv | false | carried kube_allow_priv -> apiServer.allowPrivileged
etcd_volume_size | 8 | carried etcd_volume_size -> openstack.pools.master.etcdVolume.size
docker_volume_size | 40 | carried docker_volume_size -> openstack.pools.worker.imagesVolume.size
docker_volume_type | ssd | carried docker_volume_type -> openstack.pools.master.imagesVolume.type
docker_storage_driver | devicemapper | changed docker_storage_driver:
volume_driver | cinder | carried volume_driver -> cloudProvider.openstack.cinder.enabled
flannel_network_cidr | 10.120.0.0/16 | carried flannel_network_cidr -> network.pods
flannel_network_subnetlen | 25 | carried flannel_network_subnetlen -> network.nodePrefix
flannel_backend | udp | changed flannel_backend -> network.backend
system_pods_initial_delay | 45 | carried system_pods_initial_delay -> healthCheck.startPeriod
system_pods_timeout | 7 | carried system_pods_timeout -> healthCheck.timeout
admission_control_list | AlwaysPullImages,Initializers | carried admission_control_list[] -> apiServer.admission.enable
discovery_url | https://discovery.test/hush | dropped discovery_url:
tls_disabled | true | changed tls_disabled:
kube_dashboard_enabled | true | changed kube_dashboard_enabled -> dashboard:
influx_grafana_dashboard_enabled | true | dropped influx_grafana_dashboard_enabled:
verify_ca | false | changed verify_ca:
kubernetes_port | 8443 | carried kubernetes_port -> api.port
cluster_uuid | 1111-2222 | dropped cluster_uuid:
magnum_url | https://magnum.test/v1 | dropped magnum_url:
prometheus_monitoring | true | changed prometheus_monitoring -> monitoring:
grafana_admin_passwd | grafana-hush | changed grafana_admin_passwd -> monitoring.grafana.adminPassword:
api_public_address | 203.0.113.9 | changed api_public_address -> api.extraNames
api_private_address | 192.0.2.9 | changed api_private_address -> api.extraNames
fixed_network | inside | changed fixed_network -> openstack.network
fixed_subnet | inside-v4 | carried fixed_subnet -> openstack.subnet
network_driver | flannel | carried network_driver -> network.driver
wait_condition_timeout | 6000 | changed wait_condition_timeout -> openstack.bootTimeout
secgroup_kube_master_id | old-group | changed secgroup_kube_master_id:
api_pool_id | old-api-pool | changed api_pool_id -> openstack.apiBalancer
etcd_pool_id | old-etcd-pool | changed etcd_pool_id -> openstack.etcdBalancer
auth_url | https://keystone.test/v3 | dropped auth_url:
username | admin | dropped username:
password | login-hush | dropped password:
http_proxy | http://proxy.test:3128 | carried http_proxy -> proxy.http
https_proxy | http://me:hush@proxy.test:3128 | changed https_proxy -> proxy.https
no_proxy | .shop.test,192.0.2.0/24 | carried no_proxy[] -> proxy.noProxy
kube_tag | v1.9.3 | dropped kube_tag:
etcd_tag | v3.2.7 | dropped etcd_tag:
kube_version | v1.10.3_coreos.0 | changed kube_version -> versions.kubernetes:
kube_dashboard_version | v1.8.3 | dropped kube_dashboard_version:
trustee_user_id | 3333 | dropped trustee_user_id:
trustee_password | trustee-hush | dropped trustee_password:
trust_id | trust-hush | dropped trust_id:
insecure_registry_url | depot.test:5000/ | carried insecure_registry_url[] -> registries.depot.test:
container_infra_prefix | depot.test:5000/k8s/ | changed container_infra_prefix -> artifacts.imagePrefix
etcd_lb_vip | 192.0.2.8 | dropped etcd_lb_vip:
dns_service_ip | 10.250.0.53 | carried dns_service_ip -> dns.address
dns_cluster_domain | shop.local | carried dns_cluster_domain -> dns.domain
openstack_ca | -----BEGIN CERTIFICATE----- | changed openstack_ca -> openstack.ca
nodes_server_group_id | old-servers | changed nodes_server_group_id:
availability_zone | north | carried availability_zone[] -> openstack.zones
ca_key | key-hush | dropped ca_key:
cert_manager_api | false | carried cert_manager_api -> apiServer.signRequests
calico_tag | v2.6.7 | dropped calico_tag:
calico_cni_tag | v1.11.2 | dropped calico_cni_tag:
calico_kube_controllers_tag | v1.0.3 | dropped calico_kube_controllers_tag:
calico_ipv4pool | 192.168.0.0/16 | dropped calico_ipv4pool:
pods_network_cidr | 10.120.0.0/16 | carried pods_network_cidr -> network.pods
ingress_controller | traefik | changed ingress_controller -> ingress:
ingress_controller_role | edge | dropped ingress_controller_role:
kubelet_options | --max-pods=60 | carried kubelet_options --max-pods -> nodes.edits
kubeapi_options | --event-ttl=2h | carried kubeapi_options --event-ttl -> components.apiServer.args.event-ttl
kubecontroller_options | --v 3 | carried kubecontroller_options --v -> components.controllerManager.args.v
kubeproxy_options | --proxy-mode=iptables | carried kubeproxy_options --proxy-mode -> network.proxyMode
kubescheduler_options | --profiling=false | carried kubescheduler_options --profiling -> components.scheduler.args
octavia_enabled | true | carried octavia_enabled:
container_runtime | docker | changed container_runtime:
hyperkube_image | quay.io/coreos/hyperkube | dropped hyperkube_image:`
    .split('\n')
    .map((line) => line.split(' | '))
    .map(([name, value, said]) => [name, [value, said]]),
);

export const TEMPLATE = {
  insecure_registry: '-',
  labels: {
    kube_tag: 'v1.33.2-rancher1',
    availability_zone: 'north-one',
    kubelet_options: '--max-pods=50 --eviction-hard="memory.available<200Mi" --v 2',
    admission_control_list: 'NamespaceLifecycle,LimitRanger,ServiceAccount,AlwaysPullImages',
    grafana_admin_passwd: 'hush',
  },
  floating_ip_enabled: false,
  master_flavor_id: 'm1.large',
  keypair_id: '-',
  docker_volume_size: 30,
  external_network_id: 'outside',
  cluster_distro: 'fedora-coreos',
  image_id: 'fedora-coreos-38',
  name: 'standard',
  network_driver: 'calico',
  coe: 'kubernetes',
  flavor_id: 'm1.xlarge',
  master_lb_enabled: true,
  dns_nameserver: '192.0.2.53,192.0.2.54',
};

/** TEMPLATE, as the client's formatter prints it with --max-width 80. */
export const TEMPLATE_TABLE = `+---------------------+--------------------------------------------------------+
| Field               | Value                                                  |
+---------------------+--------------------------------------------------------+
| insecure_registry   | -                                                      |
| labels              | {'kube_tag': 'v1.33.2-rancher1', 'availability_zone':  |
|                     | 'north-one', 'kubelet_options': '--max-pods=50         |
|                     | --eviction-hard="memory.available<200Mi" --v 2',       |
|                     | 'admission_control_list': 'NamespaceLifecycle,LimitRan |
|                     | ger,ServiceAccount,AlwaysPullImages',                  |
|                     | 'grafana_admin_passwd': 'hush'}                        |
| floating_ip_enabled | False                                                  |
| master_flavor_id    | m1.large                                               |
| keypair_id          | -                                                      |
| docker_volume_size  | 30                                                     |
| external_network_id | outside                                                |
| cluster_distro      | fedora-coreos                                          |
| image_id            | fedora-coreos-38                                       |
| name                | standard                                               |
| network_driver      | calico                                                 |
| coe                 | kubernetes                                             |
| flavor_id           | m1.xlarge                                              |
| master_lb_enabled   | True                                                   |
| dns_nameserver      | 192.0.2.53,192.0.2.54                                  |
+---------------------+--------------------------------------------------------+
`;

/** With -f shell, which leaves the quotes within labels as they are. */
export const TEMPLATE_SHELL = `insecure_registry="-"
labels="{'kube_tag': 'v1.33.2-rancher1', 'availability_zone': 'north-one', 'kubelet_options': '--max-pods=50 --eviction-hard="memory.available<200Mi" --v 2', 'admission_control_list': 'NamespaceLifecycle,LimitRanger,ServiceAccount,AlwaysPullImages', 'grafana_admin_passwd': 'hush'}"
floating_ip_enabled="False"
master_flavor_id="m1.large"
keypair_id="-"
docker_volume_size="30"
external_network_id="outside"
cluster_distro="fedora-coreos"
image_id="fedora-coreos-38"
name="standard"
network_driver="calico"
coe="kubernetes"
flavor_id="m1.xlarge"
master_lb_enabled="True"
dns_nameserver="192.0.2.53,192.0.2.54"
`;

export const MAGNUM = {
  'environment.yaml': `parameters:
  number_of_masters: 3
  number_of_minions: 4
  ssh_key_name: ops
  password: login-hush
  fixed_network_cidr: 10.9.0.0/24
  portal_network_cidr: 10.250.0.0/16
  nodes_affinity_policy: anti-affinity
  https_proxy: http://me:hush@proxy.test:3128
  master_lb_allowed_cidrs: [192.0.2.0/24]
parameter_defaults:
  number_of_minions: 9
  etcd_volume_size: 8
  etcd_volume_type: ssd
  wait_condition_timeout: 900
resource_registry:
  "Magnum::Optional::Neutron::LBaaS::FloatingIP": OS::Neutron::FloatingIP
`,
  'template.txt': TEMPLATE_TABLE,
};
