import type { Role } from '../../schema/roles.ts';
import { listed, quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { dataAt, listOf } from '../core/data.ts';
import { hasVariable } from '../core/placeholders.ts';
import { firstSet, Setting } from '../core/setting.ts';
import { carryCertificateLifetime } from '../map/values.ts';
import { carryAddons } from './k0sctl-addons.ts';
import { carryFeatureGates } from './k0sctl-gates.ts';
import { carryFlags, flagsOf, joined, writtenFlagsOf } from '../map/flags.ts';
import { carryKubeletConfig, carryKubeletFlags } from '../map/kubelet.ts';
import { carryLabels, pairsOf } from '../map/labels.ts';
import * as map from '../map/settings.ts';
import { readDocuments } from '../read/documents.ts';
import type { Job } from '../read/job.ts';
import { type Draft, defaultOf, type Key } from '../write/draft.ts';
import { type HostPlan, nearestName, sourced } from '../write/hosts.ts';

const DEFAULT = defaultOf('k0sctl');
/** What k0s puts on a controller that is also a worker. */
const CONTROLLER_TAINT = 'node-role.kubernetes.io/master:NoSchedule';
const MAX_CONFIGS = 16;
const CORE: Role[] = ['control-plane', 'etcd'];
const ROLES = new Map<string, Role[]>([
  ['controller', CORE],
  ['controller+worker', [...CORE, 'worker']],
  ['single', [...CORE, 'worker']],
  ['worker', ['worker']],
]);

export async function fromK0sctl(job: Job): Promise<HostPlan[]> {
  const { draft, report } = job;
  const documents = await readDocuments(job, { expands: true });
  const ofGroup = (group: string): Setting[] =>
    documents
      .filter((data) => dataAt(data, 'apiVersion')?.text.toLowerCase().startsWith(`${group}.k0sproject.io/`))
      .map((data) => report.watch(new Setting('', data)));
  const [[root, other], configs] = [ofGroup('k0sctl'), ofGroup('k0s')];
  const second = other ?? configs[MAX_CONFIGS];
  const fix = 'Pass the k0sctl.yaml of one cluster.';
  if (!root) throw badSource(job.paths.join(', '), 'no document has apiVersion: k0sctl.k0sproject.io/v1beta1', fix);
  if (second?.place) throw badSource(second.place, 'another cluster starts here', fix);
  for (const data of documents.filter((each) => ![root, ...configs].some((known) => known.data === each)))
    report.add('dropped', { path: dataAt(data, 'kind')?.text ?? 'a document', place: data.place }, map.WORKLOAD);

  const all = [root.get('spec', 'k0s', 'config'), ...configs];
  for (const document of [root, ...all]) for (const key of ['apiVersion', 'kind']) document.get(key).settle();
  const specs = all.map((config) => config.get('spec'));
  const spec = (...keys: string[]): Setting => firstSet(...specs.map((each) => each.get(...keys)));
  map.carryName(draft, firstSet(...[root, ...all].map((each) => each.get('metadata', 'name'))));
  map.carryVersion(draft, root.get('spec', 'k0s', 'version'));
  // Extra flags win over what k0s derives from its network settings.
  const holdsAddress = carryControlPlane(draft, spec);
  carryAddons(draft, spec('extensions'), root.get('spec', 'hosts').items());
  carryNetwork(draft, spec('network'));
  carryFeatureGates(draft, spec('featureGates'));
  const options = root.get('spec', 'options');
  draft.carry('upgrade.deleteEmptyDirData', options.get('drain', 'deleteEmptyDirData'));
  const share = options.get('concurrency', 'workerDisruptionPercent');
  if (share.text) draft.set('upgrade.maxUnavailable', `${share.text}%`, share);

  const hosts = root.get('spec', 'hosts');
  if (!listOf(hosts.data)?.length) throw badSource(root.place ?? '', 'spec.hosts lists no hosts', fix);
  const profiles = new Map(
    spec('workerProfiles')
      .items()
      .map((profile) => [profile.get('name').text, profile]),
  );
  const counts = new Map<string, number>();
  return hosts.items().flatMap((host) => planHost(draft, host, { holdsAddress, profiles, counts }));
}

interface Shared {
  holdsAddress: boolean;
  profiles: Map<string | undefined, Setting>;
  /** Of the hosts so far, by the stem of their names. */
  counts: Map<string, number>;
}

function planHost(draft: Draft, host: Setting, { holdsAddress, profiles, counts }: Shared): HostPlan[] {
  const { report } = draft;
  const role = host.get('role');
  const kind = role.text?.toLowerCase() ?? '';
  const given = ROLES.get(kind);
  if (!given) {
    const message = role.text ? `${quoted(role.text)} is not a role of k0sctl` : 'this host has no role';
    throw badSource(role.place ?? host.place ?? '', message, `Use ${listed([...ROLES.keys()], 'or')}.`);
  }
  const absence = host.get('reset').toggle ? 'it is marked for reset' : isWindows(host) && 'it runs Windows';
  if (absence) {
    report.add('dropped', host, `a host is left out, since ${absence}`);
    return [];
  }
  const flags = new Map(writtenFlagsOf(host.get('installFlags')));
  const flag = (name: string): Setting => firstSet(...[flags.get(name) ?? []].flat());
  const roles: HostPlan['roles'] = given.map((each) => ({ role: each, from: role }));
  const untainted = [host.get('noTaints'), flag('no-taints'), flag('single')].find(({ toggle }) => toggle);
  const enabling = [flag('enable-worker'), flag('single')].find(({ toggle }) => toggle);
  if (enabling) roles.push({ role: 'worker', from: enabling });
  const isTainted = (kind === 'controller+worker' || (kind === 'controller' && enabling)) && !untainted;
  if (untainted) report.note('carried', untainted, 'a worker has no taint');
  if (holdsAddress && kind !== 'worker') roles.push({ role: 'lb', from: role });

  const stem = kind === 'worker' ? kind : 'controller';
  counts.set(stem, (counts.get(stem) ?? 0) + 1);
  const numbered = { text: `${stem}-${counts.get(stem)}`, from: { path: "a host's name", place: host.place } };
  const ssh = firstSet(host.get('ssh'), host.get('openSSH'), host.get('openssh'));
  const [address, ip] = [ssh.get('address'), host.get('privateAddress')];
  report.note('changed', host.get('localhost'), 'garboard reaches every host by SSH');
  const plan: HostPlan = {
    name: sourced(host.get('hostname')) ?? {
      ...numbered,
      why: 'the source gives no hostname, so the hosts are numbered',
    },
    roles,
    ip: !ip.isSet && hasVariable(address.text ?? '') && !host.get('privateInterface').isSet ? address : ip,
    reach: sourced(address),
    doubt: ip.isSet ? undefined : 'k0sctl detects a private address on the host; check that this is the same address',
    describe(at) {
      carrySsh(draft, at, ssh, host.get('ssh').isSet);
      carryLabels(draft, at, pairsOf(flag('labels')), 'staticLabels');
      if (isTainted) draft.append([...at, 'taints'], CONTROLLER_TAINT, DEFAULT);
      draft.carryEach([...at, 'taints'], flag('taints').words());
      carryKubeletFlags(draft, at, flagsOf(flag('kubelet-extra-args')));
      carryProfile(draft, at, flag('profile'), profiles);
      if (flag('enable-cloud-provider').toggle) draft.set('cloudProvider', {}, flag('enable-cloud-provider'));
      report.drop(host.get('files'), 'name each file, with its path on the host, in hosts[].files');
      const variable = (name: string): Setting =>
        firstSet(host.get('environment', name), host.get('environment', name.toLowerCase()));
      map.carryProxy(draft, {
        http: variable('HTTP_PROXY'),
        https: variable('HTTPS_PROXY'),
        noProxy: variable('NO_PROXY'),
      });
    },
  };
  return [plan];
}

const isWindows = (host: Setting): boolean =>
  host.get('winRM').isSet || host.get('winrm').isSet || host.get('os').text === 'windows';

function carrySsh(draft: Draft, at: Key[], ssh: Setting, isBuiltIn: boolean): void {
  draft.carry([...at, 'ssh', 'user'], ssh.get('user'));
  if (isBuiltIn) draft.set([...at, 'ssh', 'user'], 'root', DEFAULT);
  draft.carry([...at, 'ssh', 'port'], ssh.get('port'));
  map.carryKeyFile(draft, [...at, 'ssh', 'identityFile'], ssh.get('keyPath'));
  map.carryKeyFile(draft, [...at, 'ssh', 'configFile'], ssh.get('configPath'));
  const bastion = ssh.get('bastion');
  const user = bastion.get('user').isSet ? bastion.get('user') : bastion.part(DEFAULT.path, 'root');
  map.carryBastion(draft, at, bastion.get('address'), user, bastion.get('port'));
  for (const rest of [bastion, ssh.get('options')]) draft.report.drop(rest, "put it in OpenSSH's configuration");
}

/** A worker profile becomes a group. One that is named `default` is for the hosts that name none. */
function carryProfile(draft: Draft, at: Key[], named: Setting, profiles: Shared['profiles']): void {
  const profile = profiles.get(named.text ?? 'default');
  if (!profile) return;
  const name = profile.get('name');
  const group = ['groups', nearestName(name.text ?? '')];
  if (!draft.entryAt(group)) {
    draft.set(group, {}, name);
    carryKubeletConfig(draft, group, profile.get('values'));
  }
  draft.set([...at, 'group'], group[1] ?? '', named.isSet ? named : name);
}

function carryNetwork(draft: Draft, network: Setting): void {
  const dual = network.get('dualStack');
  if (dual.get('enabled').toggle) {
    const ranges = [
      ['network.pods', network.get('podCIDR'), dual.get('IPv6podCIDR'), '10.244.0.0/16'],
      ['network.services', network.get('serviceCIDR'), dual.get('IPv6serviceCIDR'), '10.96.0.0/12'],
    ] as const;
    for (const [key, four, six, usual] of ranges.filter(([, , { text }]) => text))
      for (const from of [six, four].filter(({ isSet }) => isSet))
        draft.set(key, `${four.text ?? usual},${six.text}`, from);
    // What k0s gives its controller manager.
    draft.set('network.nodePrefix6', '117', dual.get('enabled'));
  } else {
    map.carryAll(draft, { 'network.pods': network.get('podCIDR'), 'network.services': network.get('serviceCIDR') });
  }
  draft.carry('dns.domain', network.get('clusterDomain'));
  map.carryPodNetwork(draft, network.get('provider'), { ...DEFAULT, name: 'kube-router' });
  const proxy = network.get('kubeProxy');
  if (proxy.get('disabled').toggle) draft.set('network.proxyMode', 'none', proxy.get('disabled'));
  else draft.report.note('carried', proxy.get('disabled'), 'every Node runs kube-proxy');
  map.carryProxyMode(draft, proxy.get('mode'));
  carryFlags(draft, 'kubeProxy', [
    ...flagsOf(proxy.get('extraArgs')),
    ['nodeport-addresses', joined(proxy.get('nodePortAddresses'))],
    ['metrics-bind-address', proxy.get('metricsBindAddress')],
  ]);
  const mtu = network.get(network.get('provider').text === 'calico' ? 'calico' : 'kuberouter', 'mtu');
  if (mtu.text === '0') draft.report.note('carried', mtu, "the MTU is derived from the host's MTU");
  else draft.carry('network.mtu', mtu);
  draft.report.note(
    'carried',
    network.get('nodeLocalLoadBalancing'),
    'every Node has its own local load balancer for the API',
  );
}

/** Returns whether the controllers hold the API's address. */
function carryControlPlane(draft: Draft, spec: (...keys: string[]) => Setting): boolean {
  const balancing = spec('network', 'controlPlaneLoadBalancing');
  const [instance] = balancing.get('enabled').toggle ? balancing.get('keepalived', 'vrrpInstances').items() : [];
  const [virtual] = instance?.get('virtualIPs').items() ?? [];
  if (instance && virtual?.text) {
    for (const from of [virtual, balancing.get('enabled')])
      draft.set('api.address', virtual.text.split('/')[0] ?? '', from);
    draft.carry('api.routerId', instance.get('virtualRouterID'));
    draft.carryEach('api.extraNames', [spec('api', 'externalAddress')]);
  } else {
    draft.carry('api.address', spec('api', 'externalAddress'));
  }
  carryCertificateLifetime(draft, spec('api', 'ca', 'certificatesExpireAfter'));
  draft.carry('api.port', spec('api', 'port'));
  draft.carryEach('api.extraNames', spec('api', 'sans').items());
  carryFlags(draft, 'apiServer', flagsOf(spec('api', 'extraArgs')));
  carryFlags(draft, 'controllerManager', flagsOf(spec('controllerManager', 'extraArgs')));
  carryFlags(draft, 'scheduler', flagsOf(spec('scheduler', 'extraArgs')));
  carryFlags(draft, 'etcd', flagsOf(spec('storage', 'etcd', 'extraArgs')));
  const [type, external] = [spec('storage', 'type'), spec('storage', 'etcd', 'externalCluster')];
  draft.report.note(type.text === 'etcd' ? 'carried' : 'changed', type, 'the controllers run etcd');
  draft.report.note('changed', external, 'the controllers run etcd');
  return virtual?.text !== undefined;
}
