import { unique } from '../../util/lists.ts';
import { STARTING_KUBERNETES } from '../../versions/minors.ts';
import { type AnsibleCluster, readCluster, type Variables } from '../ansible/cluster.ts';
import { type HostDetails, planHosts } from '../ansible/hosts.ts';
import { badSource } from '../core/bad-source.ts';
import { firstSet } from '../core/setting.ts';
import * as addons from '../map/addons.ts';
import { carryIdentityProviders } from './openshift-identity.ts';
import { carryAudit, carryAuditPolicy, carryFlags, flagsOf } from '../map/flags.ts';
import { carryKubeletFlags } from '../map/kubelet.ts';
import { carryLabels, pairsOf } from '../map/labels.ts';
import * as map from '../map/settings.ts';
import type { Job } from '../read/job.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import { type HostPlan, sourced } from '../write/hosts.ts';
import { NodeGroups } from './openshift-groups.ts';

const DEFAULT = defaultOf('openshift-ansible');
const MASTERS = ['masters', 'new_masters'];
const NODES = ['nodes', 'new_nodes'];

export async function fromOpenShift(job: Job): Promise<HostPlan[]> {
  const { draft } = job;
  const cluster = await readCluster(job);
  const variables = cluster.clusterVariables(...MASTERS);
  checkGroups(cluster, variables, job);
  carryCluster(draft, variables);
  carryNetwork(draft, variables);
  carryAddons(draft, variables);
  carryRegistries(draft, variables);
  carryFirewall(draft, cluster, variables);
  for (const group of ['nfs', 'glusterfs', 'glusterfs_registry']) {
    const [member] = cluster.members(group);
    if (member)
      job.report.add(
        'changed',
        member.origin,
        'the role is imported, but its volumes and data are not: list new volumes in storage.volumes',
      );
  }
  const roles = {
    'control-plane': MASTERS,
    etcd: ['etcd', 'new_etcd'],
    worker: NODES,
    lb: ['lb'],
    nfs: ['nfs'],
    glusterfs: ['glusterfs'],
    'glusterfs-registry': ['glusterfs_registry'],
  };
  return planHosts(cluster, draft, roles, hostDetails(draft, cluster, new NodeGroups(draft, variables)));
}

/** Those of openshift-ansible's own checks that an inventory can fail. */
function checkGroups(cluster: AnsibleCluster, variables: Variables, { paths, report }: Job): void {
  const [, second] = cluster.members('nfs');
  if (second)
    throw badSource(second.host.place, 'the group nfs has more than one host', 'openshift-ansible allows one.');
  const etcd = cluster.members('etcd');
  const waivers = ['openshift_node_bootstrap', 'openshift_master_unsupported_embedded_etcd'].map((name) =>
    variables(name),
  );
  const waiver = waivers.find(({ toggle }) => toggle);
  if (waiver) report.note('carried', waiver, 'the size of the group etcd is not checked');
  if (waiver || [1, 3, 5].includes(etcd.length)) return;
  throw badSource(
    etcd[0]?.origin.place ?? paths.join(', '),
    `the group etcd has ${etcd.length} hosts, and openshift-ansible needs 1, 3 or 5`,
    'List that many under [etcd]. They may be the masters.',
  );
}

function hostDetails(draft: Draft, cluster: AnsibleCluster, groups: NodeGroups): HostDetails {
  const masters = new Set(cluster.members(...MASTERS).map(({ host }) => host));
  const hasOtherNodes = cluster.members(...NODES).some(({ host }) => !masters.has(host));
  return (variables, plan, host) => {
    const isMaster = masters.has(host);
    const isListed = plan.roles.some(({ role }) => role === 'worker');
    const schedulable = variables('openshift_schedulable');
    const group = isMaster || isListed ? groups.find(variables('openshift_node_group_name')) : undefined;
    const roles = plan.roles.filter(({ role }) => !isMaster || role !== 'worker');
    if (isMaster) {
      const asNode = isListed ? plan.roles.find(({ role }) => role === 'worker')?.from : variables('g_nodeonmaster');
      const isNode = isListed || variables('g_nodeonmaster').toggle;
      const takesPods = schedulable.toggle ?? (isNode && (group?.takesPods || !hasOtherNodes));
      const from = schedulable.isSet ? schedulable : asNode;
      if (takesPods && from) roles.push({ role: 'worker', from });
      else if (from?.place)
        draft.report.add('carried', from, 'a master is a Node, with a taint that keeps ordinary pods off it');
    }
    const publicName = variables('openshift_public_hostname');
    return {
      roles,
      name: sourced(variables('openshift_kubelet_name_override', 'openshift_hostname')) ?? plan.name,
      ip: variables('openshift_ip', 'etcd_ip'),
      externalIp: variables('openshift_public_ip'),
      describe(at, { isNode }) {
        if (isMaster) draft.carryEach('api.extraNames', [publicName]);
        if (!isNode) return;
        group?.assign(at);
        carryLabels(draft, at, pairsOf(variables('openshift_node_labels')));
        carryKubeletFlags(draft, at, flagsOf(variables('openshift_node_kubelet_args')));
        if (isMaster) return;
        if (schedulable.toggle) draft.report.note('carried', schedulable, 'a worker is schedulable');
        if (schedulable.toggle === false)
          draft.append(
            [...at, 'taints'],
            'unschedulable=true:NoSchedule',
            schedulable,
            'the Node gets a NoSchedule taint',
          );
      },
    };
  };
}

function carryCluster(draft: Draft, variables: Variables): void {
  map.carryName(draft, variables('openshift_clusterid', 'openshift_cluster_id'));
  const release = variables('openshift_release', 'openshift_image_tag');
  const why = `the site runs upstream Kubernetes ${STARTING_KUBERNETES}, not OpenShift`;
  draft.set('versions.kubernetes', STARTING_KUBERNETES, release.isSet ? release : DEFAULT, why);
  map.carryAll(draft, {
    'api.address': variables('openshift_master_cluster_hostname'),
    'api.port': variables('openshift_master_api_port'),
    logLevel: variables('openshift_master_debug_level', 'debug_level'),
    'etcd.quota': variables('etcd_quota_backend_bytes'),
    'etcd.heartbeatMs': variables('etcd_heartbeat_interval'),
    'etcd.electionMs': variables('etcd_election_timeout'),
    'upgrade.maxUnavailable': variables('openshift_upgrade_nodes_serial'),
    'components.apiServer.args.service-node-port-range': variables('openshift_node_port_range'),
    'components.apiServer.args.max-requests-inflight': variables('openshift_master_max_requests_inflight'),
  });
  draft.carryEach('api.extraNames', [variables('openshift_master_cluster_public_hostname')]);
  draft.set('api.port', '8443', DEFAULT);
  carryFlags(draft, 'apiServer', flagsOf(variables('osm_api_server_args')));
  carryFlags(draft, 'controllerManager', flagsOf(variables('osm_controller_args')));
  map.carryProxy(draft, {
    http: variables('openshift_http_proxy'),
    https: variables('openshift_https_proxy'),
    noProxy: variables('openshift_no_proxy'),
  });
  const audit = variables('openshift_master_audit_config');
  const auditKeys = {
    path: 'auditFilePath',
    maxage: 'maximumFileRetentionDays',
    maxbackup: 'maximumRetainedFiles',
    maxsize: 'maximumFileSizeMegabytes',
  };
  if (audit.get('enabled').toggle)
    carryAuditPolicy(draft, firstSet(audit.get('policyFile'), audit.get('policyConfiguration')));
  carryAudit(draft, audit.get('enabled'), auditKeys, (key) => audit.get(key));
  const { report } = draft;
  report.note('carried', variables('openshift_generate_no_proxy_hosts'), "the cluster's own hosts are never proxied");
  report.drop(
    variables('openshift_master_default_subdomain'),
    'there are no Routes, and each Ingress names its own host',
  );
  carryIdentityProviders(draft, variables('openshift_master_identity_providers'));
  const ca = variables('openshift_master_ca_certificate');
  map.carryKeyFile(draft, ['pki', 'cluster', 'cert'], ca.get('certfile'));
  map.carryKeyFile(draft, ['pki', 'cluster', 'key'], ca.get('keyfile'));
  report.drop(variables('openshift_master_named_certificates'), map.OWN_CERTIFICATES);
}

function carryAddons(draft: Draft, variables: Variables): void {
  for (const name of ['openshift_cluster_monitoring_operator_install', 'openshift_hosted_prometheus_deploy'])
    addons.carrySwitch(draft, 'monitoring', variables(name), addons.PROMETHEUS);
  addons.carryMetricsServer(draft, variables('openshift_metrics_server_install', 'openshift_metrics_install_metrics'));
  for (const name of ['openshift_web_console_install', 'openshift_console_install'])
    addons.carrySwitch(draft, 'dashboard', variables(name), addons.HEADLAMP);
  const router = variables('openshift_hosted_manage_router');
  if (router.toggle) addons.carryIngress(draft, router, 'the router and its Routes');
  else addons.carrySwitch(draft, 'ingress', router);
  addons.carryCloudProvider(draft, variables('openshift_cloudprovider_kind'));
}

function carryNetwork(draft: Draft, variables: Variables): void {
  map.carryAll(draft, {
    'network.pods': variables('osm_cluster_network_cidr'),
    'network.services': variables('openshift_portal_net'),
    'network.mtu': variables('openshift_node_sdn_mtu'),
    'dns.domain': variables('openshift_dns_domain'),
  });
  const hostBits = variables('osm_host_subnet_length');
  if (/^\d+$/.test(hostBits.text ?? '')) draft.set('network.nodePrefix', `${32 - Number(hostBits.text)}`, hostBits);
  const ranges = { 'network.pods': '10.128.0.0/14', 'network.services': '172.30.0.0/16', 'network.nodePrefix': '23' };
  map.setAll(draft, ranges, DEFAULT);
  map.carryProxyMode(draft, variables('openshift_node_proxy_mode'));
  for (const name of ['flannel', 'calico', 'nuage', 'contiv', 'kuryr', 'nsx']) {
    const use = variables(`openshift_use_${name}`);
    if (use.toggle) map.carryPodNetwork(draft, use.part(use.path, name), { ...DEFAULT, name });
    else draft.report.note('carried', use, 'it is off here too');
  }
  draft.report.note('carried', variables('openshift_use_openshift_sdn'), 'network.driver names the pod network');
  map.carryPodNetwork(draft, variables('os_sdn_network_plugin_name'), { ...DEFAULT, name: "OpenShift's SDN" });
}

function carryRegistries(draft: Draft, variables: Variables): void {
  const [url, user] = [variables('oreg_url'), variables('oreg_auth_user')];
  const isEnterprise = variables('openshift_deployment_type', 'deployment_type').text === 'openshift-enterprise';
  const [first = '', image] = url.text?.split('/') ?? [];
  const named = image !== undefined && /[.:]/.test(first) ? first : undefined;
  if (user.isSet && !url.trouble) {
    const at = map.registryAt(named ?? (isEnterprise ? 'registry.redhat.io' : 'docker.io'));
    map.carryLogin(draft, at, user, variables('oreg_auth_password'), true);
    const replaces = variables('oreg_auth_credentials_replace');
    // OpenShift keeps a host's login unless it is told otherwise, and garboard replaces it.
    if (replaces.isSet) draft.carry([...at, 'replaceCredentials'], replaces);
    else draft.set([...at, 'replaceCredentials'], 'false', DEFAULT);
    draft.report.note('changed', url, "it gives the registry of the login; OpenShift's images are not used");
  }
  draft.report.drop(url, url.trouble ?? "OpenShift's images are not used");
  for (const login of variables('openshift_additional_registry_credentials').items()) {
    const [host, verifies] = [login.get('host'), login.get('tls_verify')];
    if (!host.text) continue;
    const at = map.registryAt(host.text);
    draft.set(at, {}, host);
    map.carryLogin(draft, at, login.get('user'), login.get('password'));
    if (verifies.toggle !== undefined) draft.set([...at, 'insecure'], `${!verifies.toggle}`, verifies);
  }
  map.carryInsecureRegistries(draft, variables('openshift_docker_insecure_registries'));
}

function carryFirewall(draft: Draft, cluster: AnsibleCluster, variables: Variables): void {
  const [enabled, firewalld] = [variables('os_firewall_enabled'), variables('os_firewall_use_firewalld')];
  if (enabled.toggle === false) draft.set('firewall.driver', 'none', enabled);
  else if (enabled.toggle) draft.report.note('carried', enabled, 'garboard opens the ports that the cluster needs');
  if (firewalld.toggle !== undefined) draft.set('firewall.driver', firewalld.toggle ? 'firewalld' : 'auto', firewalld);

  const sides = [
    { kind: 'master', roles: ['control-plane'], members: cluster.members(...MASTERS) },
    { kind: 'node', roles: ['control-plane', 'worker'], members: cluster.members(...NODES) },
  ];
  for (const { kind, roles, members } of sides) {
    const names = { allow: `openshift_${kind}_open_ports`, deny: `r_openshift_${kind}_os_firewall_deny` };
    for (const [verdict, name] of Object.entries(names)) {
      const lists = members.map(({ host }) => cluster.variables(host)(name));
      const why = lists.every(({ place }) => place === lists[0]?.place)
        ? undefined
        : 'it now applies to every host with the role';
      for (const entry of unique(lists).flatMap((list) => list.items())) {
        const [port, service, cond] = [entry.get('port'), entry.get('service'), entry.get('cond')];
        if (port.text === undefined || (cond.isSet && cond.toggle === undefined)) continue;
        const rule = { port: port.text, service: service.text, roles, ...(cond.toggle === false && { when: 'false' }) };
        draft.append(['firewall', verdict], rule, port, why);
        for (const part of [service, cond]) part.settle();
      }
    }
  }
  if ([...draft.entries.values()].some(({ path }) => path[0] === 'firewall') && enabled.toggle !== false)
    draft.set('firewall.otherPorts', 'open', DEFAULT);
}
