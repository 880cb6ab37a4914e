import { CORE_LABELS, document, POLICY } from '../unit/import/fixtures.ts';

/** Its two addresses are left to `--env-file`. */
export const promenadeFiles = () => ({
  'site.yaml': [
    POLICY,
    document('promenade/Genesis', 'genesis', {
      hostname: 'cp1',
      ip: '${GENESIS_IP}',
      external_ip: '${GENESIS_IP}',
      labels: { dynamic: [...CORE_LABELS, 'ucp-control-plane=enabled'] },
    }),
    document(
      'promenade/KubernetesNode',
      'storage',
      { domain: 'lab.test', labels: { static: ['disk=ssd'], dynamic: ['ceph-osd=enabled'] } },
      { labels: { profile: 'storage' } },
      { layer: 'global', abstract: true },
    ),
    document(
      'promenade/KubernetesNode',
      'w1',
      { hostname: 'w1', ip: '${WORKER_IP}', join_ip: '${GENESIS_IP}' },
      {},
      { parentSelector: { profile: 'storage' }, actions: [{ method: 'merge', path: '.' }] },
    ),
    document('promenade/KubernetesNetwork', 'network', {
      dns: { cluster_domain: 'cluster.local', service_ip: '10.96.0.10' },
      kubernetes: { pod_cidr: '10.97.0.0/16', service_cidr: '10.96.0.0/16', apiserver_port: 6443, haproxy_port: 6553 },
      hosts_entries: [{ ip: '192.0.2.1', names: ['depot', 'depot.lab.test'] }],
    }),
    document('promenade/Kubelet', 'kubelet', {
      // A kubelet of today does not start with the first.
      arguments: ['--network-plugin=cni', '--serialize-image-pulls=false'],
      config_file_overrides: { maxPods: 77 },
    }),
  ].join(''),
});

export const openShiftFiles = (ips: Record<string, string>) => ({
  hosts: `[OSEv3:children]
masters
nodes
etcd

[OSEv3:vars]
osm_cluster_network_cidr=10.244.0.0/16
openshift_portal_net=10.96.0.0/16
osm_api_server_args={'max-requests-inflight': ['500'], 'insecure-port': ['8080']}
openshift_node_groups=[{'name': 'node-config-master', 'labels': ['node-role.kubernetes.io/master=true']}, {{ small }}]
small={'name': 'node-config-small', 'labels': ['node-role.kubernetes.io/compute=true'], 'edits': [{{ few_pods }}]}
few_pods={'key': 'kubeletArguments.max-pods', 'value': ['66']}

[masters]
cp1 ansible_host=${ips.cp1}

[etcd]
cp1

[nodes]
cp1 openshift_node_group_name=node-config-master
w1 openshift_ip=${ips.w1} openshift_public_ip=${ips.w1} openshift_node_group_name=node-config-small
w1 openshift_node_labels="{'region': 'west'}"
`,
});
