import type { Installation, OtherManifest, Program } from '../../cluster/adoption.ts';
import type { UnitName } from '../../cluster/units.ts';
import { servingNames } from '../../cluster/upkeep/certificates.ts';
import { yamlOf } from '../../util/yaml.ts';
import { repetitionOf } from '../../plan/adoption/repeated-flags.ts';
import { plainName } from '../../plan/adoption/sameness.ts';
import { CONTROL_PLANE_TAINT } from '../../render/node.ts';
import type { Role } from '../../schema/roles.ts';
import type { SshTarget } from '../../ssh/target.ts';
import { isMap } from '../../util/json.ts';
import { compact, unique } from '../../util/lists.ts';
import { dataOf, plainOf } from '../core/data.ts';
import { firstSet, Setting } from '../core/setting.ts';
import type { Flag } from '../map/flags.ts';
import { carryProxy } from '../map/settings.ts';
import type { Draft, Key, Plain } from '../write/draft.ts';
import type { HostPlan } from '../write/hosts.ts';
import { beginAdoption, carryEndpoint, KUBEADM_DEFAULT } from './cluster-configuration.ts';
import { type ControlPlanePart, carryComponentFlags } from './component-flags.ts';
import { addressesOf, type FoundCluster, type FoundHost } from './discover.ts';
import { carryKubeProxy } from './kube-proxy.ts';
import { carryContainerd, carryKubeletArguments, carryKubeletConfiguration, type Placing } from './nodes.ts';
import { carryDns } from './running-dns.ts';
import { carryVersions } from './running-versions.ts';
import { takesWorkloads } from './taints.ts';

const PARTS: [ControlPlanePart, UnitName][] = [
  ['apiServer', 'kube-apiserver'],
  ['controllerManager', 'kube-controller-manager'],
  ['scheduler', 'kube-scheduler'],
  ['etcd', 'etcd'],
];

const programsOf = ({ reading }: FoundHost): Installation['programs'] => reading?.installation.programs ?? {};

/** The report lists whatever of it is not read. `where` has no line. */
const settingOf = (draft: Draft, path: string, value: unknown, where: string): Setting =>
  draft.report.watch(new Setting(path, dataOf(value, { file: where, line: 0, column: 0 })));

/** A flag that is repeated and is no list blocks the adoption, and its joined values would be wrong in the site file. */
const flagsOn = (draft: Draft, host: FoundHost, unit: UnitName, { flags, repeated, source }: Program): Flag[] =>
  Object.entries(flags).flatMap(([name, value]): Flag[] => {
    const setting = settingOf(draft, `${unit} --${name}`, value, `${host.name}:${source}`);
    if (!repeated.includes(name) || repetitionOf(name) === 'list') return [[name, setting]];
    draft.report.drop(setting, 'it is given more than once');
    return [];
  });

/** Puts all that the cluster runs with in the draft, and returns its hosts. */
export function describeCluster(draft: Draft, found: FoundCluster, { address: _first, ...ssh }: SshTarget): HostPlan[] {
  const { hosts, configMaps, daemonSets } = found;
  const configured = (name: string, key: string): unknown =>
    yamlOf(configMaps.find(({ metadata }) => metadata.name === name)?.data[key]);
  // The manifests say what runs. Only these two are nowhere else.
  const { clusterName, controlPlaneEndpoint } = (configured('kubeadm-config', 'ClusterConfiguration') ?? {}) as Record<
    string,
    unknown
  >;
  const cluster = settingOf(draft, '', { clusterName, controlPlaneEndpoint }, 'ConfigMap kubeadm-config');
  beginAdoption(draft, cluster);
  for (const [key, value] of Object.entries(ssh))
    draft.set(['ssh', key], String(value as string), { path: 'the command line' });
  carryVersions(draft, found);
  carryDns(draft, found);
  const domain = compact(hosts.map((host) => programsOf(host).kubelet?.config?.clusterDomain))[0];
  if (typeof domain === 'string' && domain !== 'cluster.local')
    draft.set('dns.domain', domain, { path: 'kubelet.clusterDomain' });

  for (const host of hosts) {
    carryControlPlane(draft, host);
    reportLimits(draft, host);
  }
  carryEndpoint(
    draft,
    cluster.get('controlPlaneEndpoint'),
    hosts.map(({ ip }) => ip),
  );
  carryApiNames(draft, hosts);
  carryEtcdNames(draft, hosts);
  const proxies = daemonSets.find(({ metadata }) => metadata.name === 'kube-proxy')?.status?.desiredNumberScheduled;
  if (proxies && proxies >= hosts.filter(({ node }) => node).length)
    carryKubeProxy(
      draft,
      settingOf(draft, 'kube-proxy', configured('kube-proxy', 'config.conf'), 'ConfigMap kube-proxy'),
      KUBEADM_DEFAULT,
    );
  else draft.set('network.proxyMode', 'none', { path: 'no DaemonSet kube-proxy on every Node' });
  const nodes = hosts.filter((host) => host.node && host.reading);
  return hosts.map((host) => hostOf(draft, host, nodes));
}

function carryControlPlane(draft: Draft, host: FoundHost): void {
  const programs = programsOf(host);
  const { 'kube-apiserver': api, 'kube-controller-manager': manager } = programs;
  if (api && api.flags['bind-address'] !== host.ip)
    draft.set('api.allAddresses', 'true', { path: 'kube-apiserver --bind-address' });
  if (api && !api.flags['enable-admission-plugins']?.includes('NodeRestriction'))
    draft.report.add('changed', { path: 'NodeRestriction' }, 'garboard always enables this admission plugin');
  if (manager && manager.flags['allocate-node-cidrs'] !== 'true')
    draft.set('network.nodeRanges', 'false', { path: 'kube-controller-manager --allocate-node-cidrs' });
  for (const [part, unit] of PARTS) {
    const program = programs[unit];
    if (!program) continue;
    const flags = flagsOn(draft, host, unit, program);
    const [, file] = flags.find(([name]) => name === 'config' && program.config) ?? [];
    if (file) draft.set('scheduler.config', schedulerConfigOf(program), file);
    carryComponentFlags(
      draft,
      part,
      flags.filter(([, value]) => value !== file),
    );
    for (const name of Object.keys(program.environment))
      draft.report.add(
        'dropped',
        { path: `the variable ${name} of ${unit}` },
        'set it in a systemd drop-in, if it is still needed',
      );
  }
}

function schedulerConfigOf({ config = {} }: Program): Plain {
  const { apiVersion: _version, kind: _kind, clientConnection, ...rest } = config;
  const { kubeconfig: _file, ...connection } = isMap(clientConnection) ? clientConnection : {};
  const kept = { ...rest, ...(Object.keys(connection).length > 0 && { clientConnection: connection }) };
  return plainOf(dataOf(kept, { file: '', line: 0, column: 0 }), true) as Plain;
}

function carryApiNames(draft: Draft, hosts: FoundHost[]): void {
  const [services = '10.96.0.0/12', domain = 'cluster.local'] = [
    draft.textAt('network.services'),
    draft.textAt('dns.domain'),
  ];
  const settings = {
    api: { address: draft.textAt('api.address'), extraNames: [] },
    dns: { domain },
    network: { services },
  };
  const known = new Set(hosts.flatMap((host) => servingNames(settings, host)).map(plainName));
  const names = unique(hosts.flatMap(({ reading }) => reading?.installation.apiNames ?? []).map(plainName));
  for (const name of names.filter((each) => !known.has(each)))
    draft.append('api.extraNames', name, { path: "the names in the API's certificate" });
}

function carryEtcdNames(draft: Draft, hosts: FoundHost[]): void {
  const known = ['localhost', '127.0.0.1', '::1', ...hosts.flatMap(({ name, ip }) => [name, ip])].map(plainName);
  const names = unique(hosts.flatMap(({ reading }) => reading?.installation.etcdNames ?? []).map(plainName));
  for (const name of names.filter((each) => !known.includes(each)))
    draft.append('etcd.extraNames', name, { path: "the names in etcd's certificate" });
}

/** A drop-in stays in effect, but the unit file is replaced. */
function reportLimits(draft: Draft, host: FoundHost): void {
  for (const { source, limits = [] } of compact(Object.values(programsOf(host))))
    for (const line of limits)
      draft.report.add('dropped', { path: `${line} of ${source}` }, 'to keep it, put it in a systemd drop-in');
}

function hostOf(draft: Draft, host: FoundHost, nodes: FoundHost[]): HostPlan {
  const { name, ip, address, node, reading } = host;
  const programs = programsOf(host);
  const isCore = reading ? 'kube-apiserver' in programs : CONTROL_PLANE_TAINT.key in (node?.metadata.labels ?? {});
  const roles = compact<Role>([
    isCore && 'control-plane',
    (programs.etcd !== undefined || !node) && 'etcd',
    node && (!isCore || takesWorkloads(draft, node.spec.taints, { path: `the taints of ${name}` })) && 'worker',
  ]);
  const from = { path: node ? 'Nodes' : 'kube-apiserver --etcd-servers' };
  return {
    name: { text: name, from },
    roles: roles.map((role) => ({ role, from })),
    ip: new Setting(from.path, dataOf(ip, { file: 'the API', line: 0, column: 0 })),
    reach: { text: address, from: { path: 'the way over SSH' } },
    describe(at) {
      const [, second] = node ? addressesOf(node, 'InternalIP') : [];
      if (second && draft.textAt('network.services')?.includes(',')) draft.set([...at, 'secondaryIp'], second, from);
      if (node) carryNode(draft, host, at, nodes);
    },
  };
}

function carryNode(draft: Draft, host: FoundHost, at: Key[], nodes: FoundHost[]): void {
  const { kubelet, containerd } = programsOf(host);
  const manifests = (each: FoundHost): OtherManifest[] => each.reading?.installation.otherManifests ?? [];
  const placing =
    (read: (each: FoundHost, name: string) => unknown): Placing =>
    (name) =>
      nodes.every((each) => JSON.stringify(read(each, name)) === JSON.stringify(read(host, name))) ? ['nodes'] : at;
  for (const { path, usesSuperAdmin } of manifests(host))
    if (usesSuperAdmin)
      draft.report.add('changed', { path }, 'nothing will renew the super-admin.conf that it uses. Give it admin.conf');
    else draft.report.add('carried', { path }, 'the static pod keeps running, and stays yours to maintain');
  if (kubelet) {
    const config = settingOf(draft, 'kubelet', kubelet.config, `${host.name}:${kubelet.flags.config}`);
    const field = placing((each, name) =>
      name === 'staticPodPath' ? manifests(each).length > 0 : programsOf(each).kubelet?.config?.[name],
    );
    carryKubeletConfiguration(draft, config, field, manifests(host).length > 0);
    carryKubeletArguments(
      draft,
      flagsOn(draft, host, 'kubelet', kubelet),
      placing((each, name) => programsOf(each).kubelet?.flags[name]),
    );
  }
  if (!containerd) return;
  const where = `${host.name}:${containerd.source}`;
  carryContainerd(
    draft,
    settingOf(draft, 'containerd', containerd.config, where),
    placing((each) => programsOf(each).containerd?.config),
  );
  for (const [name, value] of flagsOn(draft, host, 'containerd', containerd))
    if (/^(c|config)$/.test(name)) value.settle();
    else draft.carry(['components', 'containerd', 'args', name], value);
  const variables = settingOf(draft, "containerd's environment", containerd.environment, where);
  const either = (name: string): Setting => firstSet(variables.get(name), variables.get(name.toLowerCase()));
  carryProxy(draft, { http: either('HTTP_PROXY'), https: either('HTTPS_PROXY'), noProxy: either('NO_PROXY') });
  variables.settle();
}
