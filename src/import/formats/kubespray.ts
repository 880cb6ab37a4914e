import { readCluster, type Variables } from '../ansible/cluster.ts';
import { planHosts } from '../ansible/hosts.ts';
import type { Host } from '../ansible/inventory.ts';
import { scalarData } from '../core/data.ts';
import { Setting } from '../core/setting.ts';
import type { TunedComponent } from '../map/flag-tables.ts';
import { carryAudit, carryFlags, type Flag, flagsOf, joined } from '../map/flags.ts';
import { carryOidcCa } from '../map/oidc.ts';
import { carryCertificateLifetime, carrySchedulerField } from '../map/values.ts';
import { carryAddons } from './kubespray-addons.ts';
import { carryNode, carrySysctls } from './kubespray-nodes.ts';
import * as map from '../map/settings.ts';
import type { Job } from '../read/job.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import { type HostPlan, sourced } from '../write/hosts.ts';

const DEFAULT = defaultOf('Kubespray');
const CONTROL_PLANE = ['kube_control_plane', 'kube-master', 'kube_master'];

export async function fromKubespray(job: Job): Promise<HostPlan[]> {
  const { draft } = job;
  const cluster = await readCluster(job);
  const variables = cluster.clusterVariables(...CONTROL_PLANE);
  const [member] = cluster.members('etcd');
  map.carryVersion(draft, variables('kube_version'));
  const families = carryNetwork(draft, variables);
  const holdsAddress = carryApi(draft, variables);
  carryComponents(draft, variables);
  carryEtcd(draft, member ? cluster.variables(member.host) : variables);
  carryImages(draft, variables);
  carryAddons(draft, variables);

  const bastions = [
    ...cluster.members('bastion').map(({ host }) => host),
    ...cluster.hosts.filter(({ name }) => name === 'bastion'),
  ];
  const bastion = bastions[0] && bastionOf(bastions[0], cluster.variables(bastions[0]));
  const roles = {
    'control-plane': CONTROL_PLANE,
    etcd: ['etcd'],
    worker: ['kube_node', 'kube-node'],
    lb: holdsAddress ? CONTROL_PLANE : [],
  };
  const [first = '', second] = families.map((family) => (family === 4 ? 'ip' : 'ip6'));
  return planHosts(
    cluster,
    draft,
    roles,
    (own, plan) => ({
      name: sourced(own('kube_override_hostname')) ?? plan.name,
      ip: own(first, `access_${first}`),
      describe(at, { isNode }) {
        const access = own(`access_${first}`);
        if (access.isSet && access.text === draft.textAt([...at, 'ip']))
          draft.report.note('carried', access, "it is the host's ip");
        else draft.report.drop(access, 'hosts reach each other at their ip, with no NAT between them');
        if (bastion) map.carryBastion(draft, at, ...bastion);
        if (second && isNode) draft.carry([...at, 'secondaryIp'], own(second));
        const isControlPlane = plan.roles.some(({ role }) => role === 'control-plane');
        if (isNode) carryNode(draft, at, own, isControlPlane);
        carrySysctls(draft, at, own);
      },
    }),
    bastions,
  );
}

function bastionOf({ name, place }: Host, own: Variables): [Setting, Setting, Setting] {
  const address = own('ansible_host', 'ansible_ssh_host');
  return [
    address.isSet ? address : new Setting('[bastion]', scalarData(place, name)),
    own('ansible_ssh_user', 'ansible_user'),
    own('ansible_port', 'ansible_ssh_port'),
  ];
}

/** Returns the families in use. */
function carryNetwork(draft: Draft, variables: Variables): (4 | 6)[] {
  const stacks = { 4: variables('ipv4_stack'), 6: variables('ipv6_stack', 'enable_dual_stack_networks') };
  const families = ([4, 6] as const).filter((family) => stacks[family].toggle ?? family === 4);
  for (const stack of Object.values(stacks).filter(({ toggle }) => toggle !== undefined))
    draft.report.note('carried', stack, 'it decides the IP families of the ranges');
  const ranges = [
    ['pods', 'kube_pods_subnet', { 4: '10.233.64.0/18', 6: 'fd85:ee78:d8a6:8607::1:0/112' }],
    ['services', 'kube_service_addresses', { 4: '10.233.0.0/18', 6: 'fd85:ee78:d8a6:8607::1000/116' }],
  ] as const;
  for (const [key, name, usual] of ranges) {
    const own = { 4: variables(name), 6: variables(`${name}_ipv6`) };
    const used = families.map((family) => own[family]).filter(({ isSet }) => isSet);
    const open = used.find(({ data }) => data?.open);
    const text = families.map((family) => own[family].text ?? usual[family]).join(',');
    if (open) draft.carry(['network', key], open);
    for (const from of used.length > 0 ? used : [DEFAULT]) if (from !== open) draft.set(['network', key], text, from);
    for (const unused of Object.values(own)) draft.report.drop(unused, 'that IP family is disabled');
  }
  const prefix6 = variables('kube_network_node_prefix_ipv6');
  if (families.includes(6)) {
    draft.carry('network.nodePrefix6', prefix6);
    draft.set('network.nodePrefix6', '120', DEFAULT);
  }
  draft.report.drop(prefix6, 'that IP family is disabled');
  map.carryAll(draft, {
    'network.nodePrefix': variables('kube_network_node_prefix'),
    'network.backend': variables('flannel_backend_type'),
    'dns.replicas': variables('dns_min_replicas'),
    'dns.domain': variables('dns_domain', 'cluster_name'),
  });
  const name = variables('cluster_name');
  if (name.text !== 'cluster.local') map.carryName(draft, name);
  else if (name.text === draft.textAt('dns.domain')) draft.carry('dns.domain', name);
  draft.carryEach('dns.upstreams', variables('upstream_dns_servers').words());
  // Kubespray's own value is a template for the third address, which no client outside the cluster depends on.
  if (variables('skydns_server').text) draft.carry('dns.address', variables('skydns_server'));
  const isCilium = variables('kube_network_plugin').text === 'cilium';
  for (const from of [
    variables('kube_proxy_remove'),
    ...(isCilium ? [variables('cilium_kube_proxy_replacement')] : []),
  ]) {
    if (from.text === 'strict' || from.toggle) draft.set('network.proxyMode', 'none', from);
    else if (from.toggle === false) draft.report.add('carried', from, 'kube-proxy runs');
  }
  map.carryProxyMode(draft, variables('kube_proxy_mode'));
  map.carryPodNetwork(draft, variables('kube_network_plugin'), { ...DEFAULT, name: 'Calico' });
  if (draft.textAt('network.driver') === 'calico')
    draft.carry('network.mtu', variables('calico_veth_mtu', 'calico_mtu'));
  return families;
}

/** Returns whether the control plane holds the API's address, as it does with kube-vip. */
function carryApi(draft: Draft, variables: Variables): boolean {
  const switches = [variables('kube_vip_enabled'), variables('kube_vip_controlplane_enabled')];
  const holdsAddress = switches.every(({ toggle }) => toggle);
  if (holdsAddress) {
    for (const each of switches) draft.report.note('changed', each, 'the control plane gets the lb role');
    draft.carry('api.address', variables('kube_vip_address'));
  }
  const [loadBalancer, name] = [variables('loadbalancer_apiserver'), variables('apiserver_loadbalancer_domain_name')];
  map.carryAll(draft, { 'api.address': loadBalancer.get('address'), 'api.port': variables('kube_apiserver_port') });
  const port = loadBalancer.get('port');
  if (port.text === (draft.textAt('api.port') ?? '6443')) draft.carry('api.port', port);
  else if (!holdsAddress) draft.carry('api.addressPort', port);
  else draft.report.drop(port, 'the lb hosts listen on api.port');
  carryCertificateLifetime(draft, variables('kube_cert_validity_period'));
  draft.carryEach('api.extraNames', [name, ...variables('supplementary_addresses_in_ssl_keys').words()]);
  return holdsAddress;
}

function carryComponents(draft: Draft, variables: Variables): void {
  /** For variables that are named after their flag. */
  const named = (prefix: string, names: string): Flag[] =>
    names.split(' ').map((name) => [name, joined(variables(`${prefix}${name.replaceAll('-', '_')}`))]);
  const components: [TunedComponent, string][] = [
    ['apiServer', 'apiserver'],
    ['controllerManager', 'controller'],
    ['scheduler', 'scheduler'],
    ['kubeProxy', 'proxy'],
  ];
  for (const [component, word] of components) {
    const gates = joined(variables(`kube_${word}_feature_gates`, 'kube_feature_gates'));
    carryFlags(draft, component, [...flagsOf(variables(`kube_kubeadm_${word}_extra_args`)), ['feature-gates', gates]]);
  }
  for (const component of ['apiServer', 'controllerManager', 'scheduler'] as const)
    carryFlags(draft, component, named('', 'tls-min-version tls-cipher-suites'));
  carryFlags(
    draft,
    'controllerManager',
    named('kube_controller_', 'node-monitor-grace-period node-monitor-period terminated-pod-gc-threshold'),
  );
  for (const field of ['profiles', 'extenders'])
    carrySchedulerField(draft, field, variables(`kube_scheduler_${field}`));
  for (const [field, value] of variables('kube_scheduler_config_extra_opts').entries())
    carrySchedulerField(draft, field, value);
  draft.report.drop(
    variables('audit_policy_custom_rules'),
    'put the rules in a Policy, and name its file in apiServer.audit.policy',
  );
  draft.carry('logLevel', variables('kube_log_level'));
  carryFlags(draft, 'apiServer', [
    ...named('kube_apiserver_', 'enable-admission-plugins disable-admission-plugins request-timeout'),
    ['service-node-port-range', variables('kube_apiserver_node_port_range')],
    ['authorization-mode', joined(variables('authorization_modes'))],
    ['event-ttl', variables('event_ttl_duration')],
  ]);
  const auditKeys = { path: 'path', maxage: 'maxage', maxbackup: 'maxbackups', maxsize: 'maxsize' };
  carryAudit(draft, variables('kubernetes_audit'), auditKeys, (key) => variables(`audit_log_${key}`));
  const oidc = variables('kube_oidc_auth');
  if (oidc.toggle) {
    draft.set('apiServer.oidc', {}, oidc);
    const flags = named(
      'kube_',
      'oidc-client-id oidc-username-claim oidc-groups-claim oidc-username-prefix oidc-groups-prefix',
    );
    carryFlags(draft, 'apiServer', [['oidc-issuer-url', variables('kube_oidc_url')], ...flags]);
    carryOidcCa(draft, variables('kube_oidc_ca_file', 'kube_oidc_ca_cert'));
  }
  const podSecurity = variables('kube_pod_security_use_default');
  if (podSecurity.toggle) {
    draft.set('apiServer.podSecurity', {}, podSecurity);
    for (const [mode, usual] of Object.entries({ enforce: 'baseline', audit: 'restricted', warn: 'restricted' })) {
      draft.carry(['apiServer', 'podSecurity', mode], variables(`kube_pod_security_default_${mode}`));
      draft.set(['apiServer', 'podSecurity', mode], usual, DEFAULT);
    }
    draft.carryEach('apiServer.podSecurity.exempt', variables('kube_pod_security_exemptions_namespaces').words());
  }
  carryFlags(draft, 'kubeProxy', named('kube_proxy_', 'nodeport-addresses masquerade-all metrics-bind-address'));
  const encrypts = variables('kube_encrypt_secret_data');
  draft.report.note(encrypts.toggle ? 'carried' : 'changed', encrypts, 'Secrets are always encrypted');
}

function carryEtcd(draft: Draft, variables: Variables): void {
  map.carryAll(draft, {
    'etcd.dataDir': variables('etcd_data_dir'),
    'etcd.quota': variables('etcd_quota_backend_bytes'),
    'etcd.heartbeatMs': variables('etcd_heartbeat_interval'),
    'etcd.electionMs': variables('etcd_election_timeout'),
  });
  draft.carryEach(
    'etcd.extraNames',
    ['names', 'ips'].flatMap((kind) => variables(`etcd_cert_alt_${kind}`).words()),
  );
  carryFlags(draft, 'etcd', [
    ['snapshot-count', variables('etcd_snapshot_count')],
    ['auto-compaction-retention', variables('etcd_compaction_retention')],
    ['max-request-bytes', variables('etcd_max_request_bytes')],
    ['metrics', variables('etcd_metrics')],
  ]);
  map.carryMemory(draft, 'etcd.memory', variables('etcd_memory_limit'));
}

function carryImages(draft: Draft, variables: Variables): void {
  const runtime = variables('container_manager');
  draft.report.note(runtime.text === 'containerd' ? 'carried' : 'changed', runtime, 'every Node runs containerd');
  map.carryAll(draft, {
    'nodes.containerdDir': variables('containerd_storage_dir'),
    'nodes.snapshotter': variables('containerd_snapshotter'),
    'artifacts.imagePrefix': variables('kube_image_repo'),
  });
  for (const entry of variables('containerd_registries_mirrors').items()) {
    const prefix = entry.get('prefix');
    if (!prefix.text) continue;
    draft.set(map.registryAt(prefix.text), {}, prefix);
    for (const mirror of entry.get('mirrors').items()) {
      const [host, skips] = [mirror.get('host'), mirror.get('skip_verify')];
      map.carryMirrors(draft, prefix.text, [host]);
      if (host.text) draft.carry([...map.registryAt(host.text), 'insecure'], skips);
    }
  }
  for (const login of variables('containerd_registry_auth').items()) {
    const registry = login.get('registry');
    if (!registry.text) continue;
    draft.set(map.registryAt(registry.text), {}, registry);
    map.carryLogin(draft, map.registryAt(registry.text), login.get('username'), login.get('password'));
  }
  for (const [registry, url] of variables('containerd_insecure_registries').entries())
    if (url.text?.replace(/^\w+:\/\//, '') === registry)
      draft.set([...map.registryAt(registry), 'insecure'], 'true', url);
    else map.carryMirrors(draft, registry, [url]);
  map.carryInsecureRegistries(draft, variables('docker_insecure_registries'));
  map.carryMirrors(draft, 'docker.io', variables('docker_registry_mirrors').words());
  const noProxy = variables('no_proxy', 'additional_no_proxy');
  map.carryProxy(draft, { http: variables('http_proxy'), https: variables('https_proxy'), noProxy });
}
