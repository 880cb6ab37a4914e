import type { Role } from '../../schema/roles.ts';
import { isIp } from '../../util/ip.ts';
import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { dataAt, listOf } from '../core/data.ts';
import { firstSet, Setting } from '../core/setting.ts';
import { carryAddons } from './rke-addons.ts';
import { carryAudit, carryAuditPolicy, carryFlags, type Flag, flagsOf } from '../map/flags.ts';
import { carryKubeletField, carryKubeletFlags } from '../map/kubelet.ts';
import { carryLabels, pairsOf } from '../map/labels.ts';
import * as map from '../map/settings.ts';
import { readDocuments } from '../read/documents.ts';
import type { Job } from '../read/job.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import { type HostPlan, sourced } from '../write/hosts.ts';

const DEFAULT = defaultOf('RKE');
const ROLES = new Map<string, Role>([
  ['controlplane', 'control-plane'],
  ['etcd', 'etcd'],
  ['worker', 'worker'],
]);

export async function fromRke(job: Job): Promise<HostPlan[]> {
  const { draft, report } = job;
  const documents = await readDocuments(job, { expands: false });
  const [data, second] = documents.filter((each) => listOf(dataAt(each, 'nodes'))?.length);
  const fix = 'Pass the RKE 1 cluster.yml of one cluster.';
  if (!data) throw badSource(job.paths.join(', '), 'no document has a list of nodes', fix);
  if (second) throw badSource(second.place, 'a second cluster starts here', fix);
  for (const { place } of documents.filter((each) => each !== data))
    report.add('dropped', { path: 'a document', place }, 'it has no list of nodes');

  const root = report.watch(new Setting('', data));
  map.carryName(draft, root.get('cluster_name'));
  map.carryVersion(draft, firstSet(root.get('system_images', 'kubernetes'), root.get('kubernetes_version')));
  carryServices(draft, root.get('services'));
  carryNetwork(draft, root);
  draft.carryEach('api.extraNames', root.get('authentication', 'sans').items());
  draft.carry('upgrade.maxUnavailable', root.get('upgrade_strategy', 'max_unavailable_worker'));
  draft.carry('upgrade.deleteEmptyDirData', root.get('upgrade_strategy', 'node_drain_input', 'delete_local_data'));
  for (const registry of root.get('private_registries').items()) {
    const url = registry.get('url');
    const at = map.registryAt(url.text ?? 'docker.io');
    if (url.text) draft.set(at, {}, url);
    map.carryLogin(draft, at, registry.get('user'), registry.get('password'));
  }
  const mode = root.get('authorization', 'mode');
  if (mode.text === 'none') report.lose('authorization', 'changed', mode, 'RBAC is always on, so users need bindings');
  else report.note('carried', mode, 'RBAC is always on');
  const strategy = root.get('authentication', 'strategy');
  if (strategy.text?.includes('webhook'))
    report.drop(strategy, 'no webhook is asked, so only certificates and OIDC sign users in');
  else report.note('carried', strategy, 'clients sign in with certificates');
  report.note('carried', root.get('ssh_agent_auth'), "OpenSSH's agent is used if it runs");
  carryAddons(draft, root);
  return root
    .get('nodes')
    .items()
    .map((node) => planHost(draft, node, root));
}

function planHost(draft: Draft, node: Setting, root: Setting): HostPlan {
  const [address, internal] = [node.get('address'), node.get('internal_address')];
  const reach = sourced(address);
  const where = node.place ?? node.path;
  if (!reach) throw badSource(where, 'this node has no address', 'Give it one.');
  const fix = 'Give it a list of controlplane, etcd and worker.';
  const roles = node
    .get('role')
    .words()
    .map((from) => {
      const role = ROLES.get(from.text?.toLowerCase() ?? '');
      if (!role) throw badSource(from.place ?? where, `${quoted(from.text ?? '')} is not a role of RKE`, fix);
      return { role, from };
    });
  if (roles.length === 0) throw badSource(where, 'this node has no role', fix);
  return {
    name: sourced(node.get('hostname_override')) ?? reach,
    roles,
    ip: internal,
    externalIp: internal.isSet && internal.text !== reach.text && isIp(reach.text) ? address : undefined,
    reach,
    describe(at, { isNode }) {
      draft.carry([...at, 'ssh', 'user'], node.get('user'));
      draft.carry([...at, 'ssh', 'port'], node.get('port'));
      const key = firstSet(node.get('ssh_key_path'), root.get('ssh_key_path'));
      map.carryKeyFile(draft, [...at, 'ssh', 'identityFile'], key);
      draft.report.drop(node.get('ssh_key'), 'save the key to a file, and name that in ssh.identityFile');
      const bastion = root.get('bastion_host');
      map.carryBastion(draft, at, bastion.get('address'), bastion.get('user'), bastion.get('port'));
      if (!isNode) {
        for (const each of ['labels', 'taints'])
          draft.report.drop(node.get(each), 'a host that runs only etcd is not a Node');
        return;
      }
      carryLabels(draft, at, pairsOf(node.get('labels')));
      for (const taint of node.get('taints').items()) {
        const [name = '', value, effect = ''] = ['key', 'value', 'effect'].map((part) => taint.get(part).text);
        draft.append([...at, 'taints'], `${name}${value ? `=${value}` : ''}:${effect}`, taint);
      }
    },
  };
}

function carryServices(draft: Draft, services: Setting): void {
  const [api, controller] = [services.get('kube-api'), services.get('kube-controller')];
  const [etcd, kubelet] = [services.get('etcd'), services.get('kubelet')];
  const flags = (service: Setting): Flag[] =>
    ['extra_args', 'extra_args_array'].flatMap((key) => flagsOf(service.get(key)));
  // A flag wins over the key with the same meaning, so flags go first.
  carryFlags(draft, 'apiServer', flags(api));
  carryFlags(draft, 'controllerManager', flags(controller));
  carryFlags(draft, 'scheduler', flags(services.get('scheduler')));
  carryFlags(draft, 'kubeProxy', flags(services.get('kubeproxy')));
  carryFlags(draft, 'etcd', flags(etcd));
  carryKubeletField(draft, ['nodes'], 'failSwapOn', kubelet.get('fail_swap_on'));
  carryKubeletFlags(draft, ['nodes'], flags(kubelet));
  map.carryAll(draft, {
    'network.services': api.get('service_cluster_ip_range'),
    'network.pods': controller.get('cluster_cidr'),
    'dns.domain': kubelet.get('cluster_domain'),
    'dns.address': kubelet.get('cluster_dns_server'),
    'components.apiServer.args.service-node-port-range': api.get('service_node_port_range'),
    'apiServer.podSecurity.enforce': api.get('pod_security_configuration'),
  });
  draft.carry('network.services', controller.get('service_cluster_ip_range'));

  const [pulls, audit] = [api.get('always_pull_images'), api.get('audit_log')];
  if (pulls.toggle) draft.append('apiServer.admission.enable', 'AlwaysPullImages', pulls);
  if (pulls.toggle === false) draft.report.add('carried', pulls, 'it is off here too');
  if (audit.get('enabled').toggle) carryAuditPolicy(draft, audit.get('configuration', 'policy'));
  const auditKeys = { path: 'path', maxage: 'max_age', maxbackup: 'max_backup', maxsize: 'max_size' };
  carryAudit(draft, audit.get('enabled'), auditKeys, (key) => audit.get('configuration', key));
  const encrypts = api.get('secrets_encryption_config', 'enabled');
  draft.report.note(encrypts.toggle ? 'carried' : 'changed', encrypts, 'Secrets are always encrypted');
}

function carryNetwork(draft: Draft, root: Setting): void {
  const [network, dns] = [root.get('network'), root.get('dns')];
  map.setAll(draft, { 'network.pods': '10.42.0.0/16', 'network.services': '10.43.0.0/16' }, DEFAULT);
  map.carryPodNetwork(draft, network.get('plugin'), { ...DEFAULT, name: 'Canal' });
  const options = network.get('options');
  draft.carry(
    'network.backend',
    firstSet(options.get('flannel_backend_type'), options.get('canal_flannel_backend_type')),
  );
  const mtu = network.get('mtu');
  if (mtu.text === '0') draft.report.note('carried', mtu, "the MTU is derived from the host's MTU");
  else draft.carry('network.mtu', mtu);
  draft.carryEach('dns.upstreams', dns.get('upstreamnameservers').items());
  for (const [domain, servers] of dns.get('stubdomains').entries())
    draft.carryEach(['dns', 'stubDomains', domain], servers.items());
  const provider = dns.get('provider');
  if (provider.text === 'none') draft.set('dns.managed', 'false', provider);
  else draft.report.note(provider.text === 'coredns' ? 'carried' : 'changed', provider, 'DNS is CoreDNS');
}
