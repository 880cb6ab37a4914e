import { readCluster, type Variables } from '../ansible/cluster.ts';
import { planHosts } from '../ansible/hosts.ts';
import type { Setting } from '../core/setting.ts';
import * as map from '../map/settings.ts';
import type { Job } from '../read/job.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import type { HostPlan } from '../write/hosts.ts';

const DEFAULT = defaultOf('kolla-ansible');
const LOAD_BALANCERS = ['loadbalancer', 'haproxy'];

/** kolla-ansible installs no Kubernetes. Its etcd carries over, and its hosts get the nearest roles. */
export async function fromKolla(job: Job): Promise<HostPlan[]> {
  const { draft, report } = job;
  const cluster = await readCluster(job);
  const variables = cluster.clusterVariables('etcd', 'control');
  const switches = ['enable_haproxy', 'enable_keepalived', 'enable_loadbalancer'].map((name) => variables(name));
  const hasLoadBalancers =
    switches.every(({ toggle }) => toggle !== false) && cluster.members(...LOAD_BALANCERS).length > 0;
  for (const each of switches.filter(({ toggle }) => toggle !== undefined))
    report.note(
      'carried',
      each,
      hasLoadBalancers ? 'the load balancer hosts get the lb role' : 'no host gets the lb role',
    );
  carryAddresses(draft, variables, hasLoadBalancers);
  carryEtcd(draft, variables);
  carryImages(draft, variables);

  const roles = {
    'control-plane': cluster.members('control').length > 0 ? ['control'] : ['etcd'],
    etcd: ['etcd'],
    worker: ['compute'],
    lb: hasLoadBalancers ? LOAD_BALANCERS : [],
  };
  return planHosts(cluster, draft, roles, (own) => {
    const ip = own('api_interface_address');
    report.drop(
      own('api_interface', 'network_interface'),
      "the import cannot look up an interface's address; use that address as the host's ip",
    );
    return { ip, doubt: ip.isSet ? undefined : 'check that it is the address of api_interface' };
  });
}

function carryAddresses(draft: Draft, variables: Variables, hasLoadBalancers: boolean): void {
  const address = variables('kolla_internal_vip_address', 'kolla_internal_address');
  draft.carry('api.address', address, 'the address must be unused, so choose another while OpenStack still uses it');
  const names = ['kolla_internal_fqdn', 'kolla_external_fqdn', 'kolla_external_vip_address'];
  const others = names.map((name) => variables(name));
  for (const same of others.filter(({ text }) => text === address.text))
    draft.report.note('carried', same, 'it is api.address');
  draft.carryEach(
    'api.extraNames',
    others.filter(({ text }) => text !== address.text),
  );
  if (!hasLoadBalancers) return;
  const why = "the VRRP router ID must differ from OpenStack's while both run on the same link";
  draft.carry('api.routerId', variables('keepalived_virtual_router_id'), why);
  draft.set('etcd.frontend', 'true', DEFAULT);
}

function carryEtcd(draft: Draft, variables: Variables): void {
  const { report } = draft;
  const check = (name: string): Setting =>
    variables(`etcd_healthcheck_${name}`, `default_container_healthcheck_${name}`);
  map.carryAll(draft, {
    'etcd.clientPort': variables('etcd_client_port'),
    'etcd.peerPort': variables('etcd_peer_port'),
    'healthCheck.enabled': variables('etcd_enable_healthchecks', 'enable_container_healthchecks'),
    'healthCheck.interval': check('interval'),
    'healthCheck.timeout': check('timeout'),
    'healthCheck.retries': check('retries'),
    'healthCheck.startPeriod': check('start_period'),
  });

  const limits = variables('etcd_dimensions', 'default_container_dimensions');
  map.carryMemory(draft, 'etcd.memory', limits.get('mem_limit'));
  const [quota, period] = [limits.get('cpu_quota'), limits.get('cpu_period')];
  // Docker's period is 100 ms unless it is set.
  const cores = Number(quota.text) / Number(period.text ?? 100_000);
  for (const from of cores > 0 ? [quota, period].filter(({ isSet }) => isSet) : [])
    draft.set('etcd.cpu', `${Number(cores.toFixed(3))}`, from);

  for (const volume of variables('etcd_extra_volumes', 'default_extra_volumes').items()) {
    const [path = ''] = volume.text?.split(':') ?? [];
    if (path.startsWith('/')) draft.append('etcd.extraPaths', path, volume, 'etcd sees it at its path on the host');
  }
  const [enabled, tls] = [variables('enable_etcd'), variables('etcd_enable_tls', 'kolla_enable_tls_backend')];
  report.note(enabled.toggle ? 'carried' : 'changed', enabled, 'Kubernetes always has etcd');
  report.add(
    'changed',
    tls.isSet ? tls : DEFAULT,
    "etcd always has TLS under garboard's CA, and clients need a certificate",
  );
  report.drop(variables('kolla_copy_ca_into_containers'), 'list your CAs in trustedCas');
  report.drop(variables('etcd_cluster_token'), 'a new cluster gets a new token');
  report.note('changed', variables('etcd_remove_deleted_members'), 'a member is removed with --allow remove-host');
}

function carryImages(draft: Draft, variables: Variables): void {
  const registry = variables('docker_registry');
  const [user, insecure] = [variables('docker_registry_username'), variables('docker_registry_insecure')];
  if (registry.text && (user.isSet || insecure.isSet)) {
    const at = map.registryAt(registry.text);
    draft.set(at, {}, registry);
    draft.carry([...at, 'insecure'], insecure);
    map.carryLogin(draft, at, user, variables('docker_registry_password'), true);
  }
  const docker = variables('docker_custom_config');
  map.carryMirrors(draft, 'docker.io', docker.get('registry-mirrors').items());
  map.carryInsecureRegistries(draft, docker.get('insecure-registries'));
  map.carryProxy(draft, {
    http: variables('docker_http_proxy', 'container_http_proxy'),
    https: variables('docker_https_proxy', 'container_https_proxy'),
    noProxy: variables('docker_no_proxy', 'container_no_proxy'),
  });
}
