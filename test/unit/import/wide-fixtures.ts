import { CORE_LABELS, document } from './fixtures.ts';

const ansible = (hosts: string, variables: object) => ({ hosts, 'group_vars/all.yml': JSON.stringify(variables) });
const json = (...documents: object[]) => ({
  'all.yaml': documents.map((each) => JSON.stringify(each)).join('\n---\n'),
});

export const PROFILES = [{ schedulerName: 'packing', percentageOfNodesToScore: 40 }];

/** For each format, how to give it these flags of the API server. */
export const WITH_FLAGS: Record<string, (flags: Record<string, string>) => Record<string, string>> = {
  kubespray: (flags) => kubespray({ kube_kubeadm_apiserver_extra_args: flags }),
  openshift: (flags) => openshift({ osm_api_server_args: flags }),
  rke: (flags) => rke({ services: { 'kube-api': { extra_args: flags } } }),
  k0sctl: (extraArgs) => k0sctl({ api: { extraArgs } }),
  magnum: (flags) => magnum({ kubeapi_options: wordsOf(flags).join(' ') }),
  promenade: (flags) => promenade({ apiserver: { arguments: wordsOf(flags) } }),
  kubeadm: (extraArgs) => json({ kind: 'ClusterConfiguration', apiServer: { extraArgs } }),
};

const wordsOf = (flags: object) => Object.entries(flags).map(([name, value]) => `--${name}=${value}`);

export const kubespray = (variables: object) =>
  ansible(
    '[kube_control_plane]\ncp ansible_host=192.0.2.1\n[etcd]\ncp\n[kube_node]\nw ansible_host=192.0.2.2\n',
    variables,
  );

export const openshift = (variables: object) =>
  ansible('[masters]\ncp ansible_host=192.0.2.1\n[etcd]\ncp\n[nodes]\nw ansible_host=192.0.2.2\n', variables);

export const rke = (rest: object) =>
  json({ nodes: [{ address: '192.0.2.1', role: ['controlplane', 'etcd', 'worker'] }], ...rest });

export const magnum = (parameters: object) => json({ parameters: { number_of_minions: 2, ...parameters } });

const promenade = (genesis: object, rest = '') => ({
  'site.yaml':
    document('promenade/Genesis', 'first', {
      hostname: 'cp',
      ip: '192.0.2.1',
      labels: { dynamic: CORE_LABELS },
      ...genesis,
    }) + rest,
});

export const k0sctl = (spec: object, host = {}, options = {}) =>
  json({
    apiVersion: 'k0sctl.k0sproject.io/v1beta1',
    spec: {
      hosts: [{ role: 'single', ssh: { address: '192.0.2.1' }, ...host }],
      k0s: { version: 'v1.33.4+k0s.0', config: { spec } },
      options,
    },
  });

/** Settings from all over each tool, beyond those of the main fixtures. Some have no key. */
export const WIDE: Record<string, Record<string, string>> = {
  kubespray: kubespray({
    additional_sysctl: [{ name: 'kernel.pid_max', value: 131072 }],
    containerd_additional_runtimes: [
      { name: 'gpu', type: 'io.containerd.runc.v2', options: { BinaryName: '"/usr/bin/gpu-runtime"' } },
      { name: 'kata', type: 'io.containerd.kata.v2' },
    ],
    kube_scheduler_profiles: PROFILES,
    coredns_external_zones: [{ zones: ['corp.test'], nameservers: ['192.0.2.53'], cache: 5 }],
    metallb_enabled: true,
    metallb_config: {
      address_pools: { near: { ip_range: ['192.0.2.200-192.0.2.209'] }, far: { ip_range: ['203.0.113.0/28'] } },
      layer2: ['near'],
    },
    dashboard_enabled: true,
    ingress_nginx_enabled: true,
    metrics_server_enabled: true,
    cloud_provider: 'external',
    calico_mtu: 1400,
    dns_min_replicas: 3,
    loadbalancer_apiserver: { address: '192.0.2.100', port: 8383 },
    kube_cert_validity_period: '720h',
    kube_master_memory_reserved: '1Gi',
    kube_memory_reserved: '300Mi',
    kubelet_logfiles_max_nr: 9,
    kube_controller_node_monitor_grace_period: '30s',
    tls_min_version: 'VersionTLS13',
    etcd_snapshot_count: 5000,
    etcd_cert_alt_names: ['etcd.corp.test'],
    kube_oidc_auth: true,
    kube_oidc_url: 'https://id.test',
    kube_oidc_client_id: 'k8s',
    kube_oidc_ca_file: '/etc/kubernetes/ssl/id.pem',
    kube_webhook_token_auth: true,
    calico_wireguard_enabled: true,
    cilium_encryption_enabled: false,
    cert_manager_enabled: true,
  }),
  openshift: openshift({
    openshift_master_identity_providers: [
      { name: 'files', kind: 'HTPasswdPasswordIdentityProvider' },
      {
        kind: 'OpenIDIdentityProvider',
        clientID: 'shop',
        clientSecret: 'hush',
        claims: { id: ['sub'], preferredUsername: ['login'] },
      },
    ],
    os_sdn_network_plugin_name: 'redhat/openshift-ovs-multitenant',
    openshift_master_admission_plugin_config: { ProjectRequestLimit: { limit: 2 } },
    openshift_master_audit_config: { enabled: true, policyFile: '/etc/origin/audit.yaml' },
    openshift_master_ca_certificate: { certfile: '/srv/ca.crt', keyfile: '/srv/ca.key' },
    openshift_cluster_monitoring_operator_install: true,
    openshift_metrics_server_install: false,
    openshift_web_console_install: true,
    openshift_hosted_manage_router: true,
    openshift_cloudprovider_kind: 'aws',
    openshift_master_debug_level: 3,
    openshift_logging_install_logging: true,
  }),
  kolla: ansible('[control]\ncp ansible_host=192.0.2.1\n[etcd]\ncp\n', {
    docker_custom_config: { 'registry-mirrors': ['https://mirror.test'] },
    kolla_copy_ca_into_containers: true,
  }),
  rke: rke({
    dns: { stubdomains: { 'corp.test': ['192.0.2.53'] } },
    cloud_provider: { name: 'external' },
    upgrade_strategy: { node_drain_input: { delete_local_data: true } },
    authentication: { strategy: 'x509|webhook' },
    authorization: { mode: 'none' },
    services: {
      kubelet: { extra_args: { 'root-dir': '/srv/kubelet' } },
      'kube-api': {
        pod_security_policy: false,
        event_rate_limit: { enabled: true },
        secrets_encryption_config: { enabled: true, custom_config: { key: 'hush' } },
        audit_log: { enabled: true, configuration: { policy: { kind: 'Policy' } } },
      },
      etcd: {
        backup_config: {
          interval_hours: 6,
          s3backupconfig: {
            access_key: 'hush',
            secret_key: 'hush',
            bucket_name: 'herd',
            endpoint: 's3.test',
            folder: 'etcd',
          },
        },
      },
    },
  }),
  k0sctl: k0sctl(
    {
      api: { ca: { certificatesExpireAfter: '720h0m0s' } },
      featureGates: [
        { name: 'ForAll', enabled: true },
        { name: 'ForOne', enabled: false, components: ['kube-scheduler'] },
      ],
      network: {
        provider: 'calico',
        calico: { mtu: 1400, wireguard: true },
        kubeProxy: { nodePortAddresses: ['192.0.2.0/24'] },
      },
      extensions: {
        storage: { type: 'openebs_local_storage', create_default_storage_class: true },
        helm: {
          repositories: [{ name: 'own', url: 'https://charts.test' }],
          charts: [
            { name: 'shop', chartname: 'own/store', version: '1.2.3', namespace: 'sales', values: 'password: hush' },
            { name: 'loose', chartname: 'own/unpinned', values: 'password: hush' },
          ],
        },
      },
    },
    { files: [{ src: 'motd', dstDir: '/etc' }], hooks: { apply: { before: ['date'] } } },
    { concurrency: { workerDisruptionPercent: 20 } },
  ),
  magnum: magnum({
    kube_dashboard_enabled: true,
    monitoring_enabled: true,
    metrics_server_enabled: true,
    grafana_admin_passwd: 'hush',
    ingress_controller: 'nginx',
    cloud_provider_enabled: true,
    cinder_csi_enabled: true,
    keystone_auth_enabled: true,
    network_driver: 'calico',
    auto_scaling_enabled: true,
  }),
  promenade: promenade(
    {},
    document('promenade/HostSystem', 'host', {
      packages: { additional: ['jq', 'ceph-common=10.2'], required: { docker: 'docker-engine' } },
      files: [{ path: '/etc/motd', content: 'hush' }],
    }) + document('armada/Chart', 'kubernetes-calico', { release: 'calico' }),
  ),
  kubeadm: json(
    {
      kind: 'ClusterConfiguration',
      dns: { disabled: true },
      proxy: { disabled: true },
      certificateValidityPeriod: '720h0m0s',
      apiServer: { extraArgs: { 'authentication-config': '/etc/kubernetes/sign-in.yaml' } },
    },
    { kind: 'KubeSchedulerConfiguration', profiles: PROFILES },
  ),
};
