import { carryCertificateLifetime, carrySchedulerField } from '../map/values.ts';
import type { Role } from '../../schema/roles.ts';
import { badSource } from '../core/bad-source.ts';
import { type Data, dataAt, listOf } from '../core/data.ts';
import { firstSet, Setting, UNSET } from '../core/setting.ts';
import { beginAdoption, carryEndpoint, KUBEADM_DEFAULT } from '../kubeadm/cluster-configuration.ts';
import { type ControlPlanePart, carryComponentFlags } from '../kubeadm/component-flags.ts';
import { carryKubeProxy } from '../kubeadm/kube-proxy.ts';
import { carryKubeletArguments, carryKubeletConfiguration } from '../kubeadm/nodes.ts';
import { takesWorkloads } from '../kubeadm/taints.ts';
import { type Flag, flagName, flagsOf, inEffect } from '../map/flags.ts';
import { carryVersion } from '../map/settings.ts';
import { readDocuments } from '../read/documents.ts';
import type { Job } from '../read/job.ts';
import { readYaml } from '../read/yaml.ts';
import type { Draft } from '../write/draft.ts';
import { type HostPlan, sourced } from '../write/hosts.ts';

/** kubeadm's configuration files, or the ConfigMaps in which a cluster keeps them. */
export async function fromKubeadm(job: Job): Promise<HostPlan[]> {
  const { draft, report } = job;
  const documents = (await readDocuments(job, { expands: false })).flatMap((data) => unwrapped(data, job));
  const all = (kind: string): Setting[] =>
    documents
      .filter((data) => dataAt(data, 'kind')?.text === kind)
      .map((data) => report.watch(new Setting(kind, data)));
  const [cluster, second] = all('ClusterConfiguration');
  const [inits, joins] = [all('InitConfiguration'), all('JoinConfiguration')];
  if (!cluster)
    throw badSource(
      job.paths.join(', '),
      'there is no ClusterConfiguration',
      'Pass the file for kubeadm init, or the ConfigMap kubeadm-config.',
    );
  if (second?.place)
    throw badSource(second.place, 'there is a second ClusterConfiguration', 'Pass the files of one cluster.');
  for (const data of documents.filter(
    (each) =>
      !/^(Cluster|Init|Join|Kubelet|KubeProxy|KubeScheduler)Configuration$/.test(dataAt(each, 'kind')?.text ?? ''),
  ))
    if (!data.isEmpty)
      report.add('dropped', { path: dataAt(data, 'kind')?.text ?? 'a document with no kind', place: data.place });
  for (const document of [cluster, ...inits, ...joins])
    for (const key of ['apiVersion', 'kind']) document.get(key).settle();

  beginAdoption(draft, cluster);
  carryCluster(draft, cluster, inits[0] ?? UNSET);
  for (const config of all('KubeletConfiguration')) {
    const [address] = config.get('clusterDNS').items();
    if (address && !address.text?.startsWith('169.254.')) draft.carry('dns.address', address);
    carryKubeletConfiguration(draft, config, () => ['nodes'], false);
  }
  for (const [field, value] of all('KubeSchedulerConfiguration').flatMap((config) => config.entries())) {
    if (field === 'apiVersion' || field === 'kind') value.settle();
    else if (field === 'clientConnection')
      report.drop(value, 'garboard writes the kubeconfig; put the rest in scheduler.config');
    else carrySchedulerField(draft, field, value);
  }
  const withoutProxy = cluster.get('proxy', 'disabled');
  if (withoutProxy.toggle) draft.set('network.proxyMode', 'none', withoutProxy);
  else report.note('carried', withoutProxy, 'kube-proxy runs');
  carryKubeProxy(draft, all('KubeProxyConfiguration')[0] ?? UNSET, KUBEADM_DEFAULT);
  const external = cluster.get('etcd', 'external', 'endpoints').items();
  const core: Role[] = external.length > 0 ? ['control-plane'] : ['control-plane', 'etcd'];
  const nodes = [
    ...(inits.length > 0 ? inits : [UNSET]).map((init) => hostOf(draft, init, init, core, 'cp1')),
    ...joins.map((join, index) => {
      const isCore = dataAt(join.data, 'controlPlane') !== undefined;
      return hostOf(draft, join, join.get('controlPlane'), isCore ? core : ['worker'], `node${index + 1}`);
    }),
  ];
  carryEndpoint(
    draft,
    cluster.get('controlPlaneEndpoint'),
    nodes.flatMap(({ name, ip }) => [name.text, ip?.text ?? '']),
  );
  return [...nodes, ...external.flatMap((url, index) => memberOf(draft, url, index, nodes))];
}

function unwrapped(data: Data, job: Job): Data[] {
  const kind = dataAt(data, 'kind')?.text;
  if (kind === 'List') return (listOf(dataAt(data, 'items')) ?? []).flatMap((item) => unwrapped(item, job));
  if (kind !== 'ConfigMap') return [data];
  return ['ClusterConfiguration', 'kubelet', 'config.conf'].flatMap((key) => {
    const held = dataAt(data, 'data', key);
    return held ? readYaml(`${held.place.file} (${key})`, held.text, job) : [];
  });
}

/** A map in v1beta3, and a list of names and values from v1beta4 on. */
function argumentsOf(draft: Draft, args: Setting): Flag[] {
  if (!listOf(args.data)) return flagsOf(args);
  const flags = args.items().flatMap((item): Flag[] => {
    const [name, value, merge] = [item.get('name'), item.get('value'), item.get('mergeMethod')];
    for (const each of [name, value, merge]) each.settle();
    const flag = item.part(`${args.path} --${name.text}`, value.text ?? '');
    if (!merge.isSet) return [[flagName(name.text ?? ''), flag]];
    draft.report.add('dropped', flag, "it only adds to kubeadm's own value. garboard adopt HOST reads the whole");
    return [];
  });
  return inEffect(flags);
}

function carryCluster(draft: Draft, cluster: Setting, init: Setting): void {
  const networking = cluster.get('networking');
  carryVersion(draft, cluster.get('kubernetesVersion'));
  draft.carry('network.services', networking.get('serviceSubnet'));
  draft.carry('network.pods', networking.get('podSubnet'));
  if (!networking.get('podSubnet').isSet) draft.set('network.nodeRanges', 'false', KUBEADM_DEFAULT);
  draft.carry('dns.domain', networking.get('dnsDomain'));
  const withoutDns = cluster.get('dns', 'disabled');
  if (withoutDns.toggle !== undefined) draft.set('dns.managed', `${!withoutDns.toggle}`, withoutDns);
  carryCertificateLifetime(draft, cluster.get('certificateValidityPeriod'));
  draft.carry('api.port', init.get('localAPIEndpoint', 'bindPort'));
  draft.set('api.allAddresses', 'true', KUBEADM_DEFAULT);
  draft.carryEach('api.extraNames', cluster.get('apiServer', 'certSANs').items());
  const etcd = cluster.get('etcd', 'local');
  draft.carry('etcd.dataDir', etcd.get('dataDir'));
  draft.carryEach('etcd.extraNames', etcd.get('serverCertSANs').items());
  for (const [key, tag] of [
    ['etcd', etcd.get('imageTag')],
    ['coredns', cluster.get('dns', 'imageTag')],
  ] as const)
    if (tag.text) draft.set(['versions', key], tag.text.replace(/^v|-\d+$/g, ''), tag);
  const parts: [ControlPlanePart, Setting][] = [
    ['apiServer', cluster.get('apiServer')],
    ['controllerManager', cluster.get('controllerManager')],
    ['scheduler', cluster.get('scheduler')],
    ['etcd', etcd],
  ];
  for (const [part, section] of parts) {
    carryComponentFlags(draft, part, argumentsOf(draft, section.get('extraArgs')));
    draft.report.note(
      'changed',
      section.get('extraVolumes'),
      "a unit sees the host's files, so a flag must name the hostPath",
    );
  }
  const external = ['caFile', 'certFile', 'keyFile'].map((key) => cluster.get('etcd', 'external', key));
  for (const setting of [cluster.get('certificatesDir'), ...external])
    draft.report.note('carried', setting, 'an adoption reads the CAs and keys from the hosts');
  draft.report.note('changed', cluster.get('imageRepository'), 'garboard runs binaries, from artifacts.source');
}

function hostOf(draft: Draft, document: Setting, core: Setting, roles: Role[], unnamed: string): HostPlan {
  const registration = document.get('nodeRegistration');
  const flags = argumentsOf(draft, registration.get('kubeletExtraArgs'));
  const [, nodeIps = UNSET] = flags.find(([name]) => name === 'node-ip') ?? [];
  const [nodeIp = UNSET, secondaryIp = UNSET] = nodeIps.text?.includes(',') ? nodeIps.words() : [nodeIps];
  const from = { path: document.path || 'the first host', place: document.place };
  const taints = registration.get('taints');
  const listed = taints.items().map((taint) => ({ key: taint.get('key').text, effect: taint.get('effect').text }));
  // With no list, kubeadm taints a control-plane Node.
  const isWorkerToo = roles.includes('control-plane') && listOf(taints.data) && takesWorkloads(draft, listed, from);
  const socket = registration.get('criSocket');
  if (socket.text?.includes('containerd')) socket.settle();
  else draft.report.drop(socket, 'garboard runs only containerd, so such a Node cannot be adopted');
  draft.report.note('carried', taints, 'a Node keeps its taints');
  for (const key of ['bootstrapTokens', 'discovery', 'certificateKey'])
    draft.report.drop(document.get(key), 'garboard joins hosts over SSH');
  return {
    name: sourced(registration.get('name')) ?? {
      text: draft.variable(`${unnamed}_NAME`, `the name of the Node ${unnamed}`),
      from,
      why: 'kubeadm took the hostname, so it is a variable',
    },
    roles: [...roles, ...(isWorkerToo ? ['worker' as const] : [])].map((role) => ({ role, from })),
    ip: firstSet(core.get('localAPIEndpoint', 'advertiseAddress'), nodeIp),
    describe(at) {
      draft.carry([...at, 'secondaryIp'], secondaryIp);
      carryKubeletArguments(draft, flags, () => at);
    },
  };
}

/** A member at the address of a Node only adds to that host's roles. */
function memberOf(draft: Draft, url: Setting, index: number, nodes: HostPlan[]): HostPlan[] {
  const [, address = '', port = '2379'] = /^(?:\w+:\/\/)?\[?([^/]*?)]?(?::(\d+))?\/?$/.exec(url.text ?? '') ?? [];
  if (port !== '2379') draft.set('etcd.clientPort', port, url);
  const role = { role: 'etcd' as const, from: url };
  const node = nodes.find(({ ip, name }) => [ip?.text, name.text].includes(address));
  node?.roles.push(role);
  const name = { text: `etcd${index + 1}`, from: url, why: 'the files do not name the host' };
  return node ? [] : [{ name, roles: [role], reach: { text: address, from: url } }];
}
