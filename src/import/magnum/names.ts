import { OWN_CERTIFICATES, WORKLOAD } from '../map/settings.ts';

/** Heat's name for each field of a cluster or its template, each label, and each line of heat-params that differs. */
export const PARAMETER_OF = new Map(
  Object.entries({
    image_id: 'server_image',
    master_image: 'server_image',
    master_flavor_id: 'master_flavor',
    flavor_id: 'minion_flavor',
    keypair: 'ssh_key_name',
    keypair_id: 'ssh_key_name',
    master_count: 'number_of_masters',
    node_count: 'number_of_minions',
    external_network_id: 'external_network',
    cluster_network: 'fixed_network',
    cluster_subnet: 'fixed_subnet',
    fixed_network_cidr: 'fixed_subnet_cidr',
    service_cluster_ip_range: 'portal_network_cidr',
    insecure_registry: 'insecure_registry_url',
    coe_version: 'kube_version',
    apiserver_port: 'kubernetes_port',
    kube_api_port: 'kubernetes_port',
    kube_api_public_address: 'api_public_address',
    kube_api_private_address: 'api_private_address',
    etcd_discovery_url: 'discovery_url',
    hyperkube_image_repo: 'hyperkube_image',
  }),
);

const ADD_ON =
  /dashboard|ingress|monitoring|prometheus|grafana|heapster|metrics_|^npd_|node_problem|auto_?(heal|scal)|draino|tiller|helm_|keystone_auth|(^|_)csi_|^volume_driver$|^post_install|^(min|max)_node_count$/;

/** Why a parameter that no mapping has read is left out. The first match counts. */
const REASONS: [RegExp, string][] = [
  [/^influx_grafana|^heapster/, 'Heapster is retired'],
  [/^(calico|flannel|cilium)_/, 'the pod network has the settings of its preset; see network.chart'],
  [/^kube_dashboard_version$/, 'it is not a version of Headlamp; see dashboard.version'],
  [/^keystone_auth_enabled$/, "Keystone's tokens no longer sign users in; see apiServer.oidc"],
  [ADD_ON, `it is for an add-on; ${WORKLOAD}`],
  [/^(ca_key|kube_service_account_\w*key)$/, OWN_CERTIFICATES],
  [/^(auth_url|username|password|region_name)$/, 'garboard logs in by clouds.yaml or the OS_* variables'],
  [/^trust(ee)?_/, 'the trust ends with the old cluster; see openstack.controller'],
  [/^(octavia_|cloud_provider_)/, 'it is for a load balancer or the cloud controller; see cloudProvider.openstack'],
  [/^(cluster_uuid|magnum_url)$/, "it was for Magnum's signing service, and garboard manages the CAs itself"],
  [/^discovery_url$/, 'the pools decide which hosts are etcd members'],
  [/^hyperkube_/, 'the components are binaries, from artifacts.source'],
  [/^(etcd|coredns)_tag$|^containerd_/, 'its version follows from that of Kubernetes; see versions'],
  [/^boot_volume_/, "machines boot from their flavor's disk"],
  [/^registry_/, 'garboard runs no registry'],
  [/^(etcd_lb_vip|minions_to_remove|(api|node|master)_address(es)?)$/, 'it refers to a resource of the old cluster'],
];

export const reasonToDrop = (name: string): string | undefined => REASONS.find(([pattern]) => pattern.test(name))?.[1];

/** Tells a bare map of parameters from another tool's file. */
export const isParameter = (name: string): boolean =>
  /^(server_image|(master|minion)_flavor|number_of_(masters|minions)|ssh_key_name|kube_(tag|version)|(external|fixed)_network|(portal|flannel|pods)_network_cidr|magnum_url|(docker|etcd)_volume_size|network_driver|kubernetes_port)$/.test(
    name,
  );
