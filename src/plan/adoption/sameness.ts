import ipaddr from 'ipaddr.js';
import { parse } from 'yaml';
import { httpsUrl } from '../../cluster/addresses.ts';
import type { ForeignCluster } from '../../cluster/adoption.ts';
import { groupsPrefixOf, oidcProvidersOf, prefixesOfFlags } from '../../cluster/oidc.ts';
import { MANIFESTS } from '../../cluster/paths.ts';
import type { UnitName } from '../../cluster/units.ts';
import { CERTIFICATES, servingNames } from '../../cluster/upkeep/certificates.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import type { DesiredHost } from '../../render/desired.ts';
import { flagsIn, unitPath } from '../../render/unit-file.ts';
import { KUBELET_DATA } from '../../schema/default-folders.ts';
import { isControlPlane, isEtcd } from '../../schema/roles.ts';
import { compact, unique } from '../../util/lists.ts';
import { compareMinors } from '../../versions/upgrade-path.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import { kubeletSetting } from './obstacles.ts';
import { versionsOf } from './versions.ts';

// A site file may be written by hand, or be out of date. These are the ways in which it would make another cluster.

type Config = NonNullable<ForeignCluster['programs'][string]['etcd']>;

interface Identity {
  unit: UnitName;
  flag: string;
  /** In the kubelet's configuration. */
  field?: string;
  unset?: string;
  /** The key of the site file. By default, the flag under `components`. */
  key?: string;
  /** What counts of its value. */
  read?: (value: string, config: Config) => string;
}

const portOf = (urls: string): string => /:(\d+)\/?(,|$)/.exec(urls)?.[1] ?? urls;
const ifAllocating = (value: string, { flags }: Config): string =>
  flags['allocate-node-cidrs'] === 'true' ? value : '';
const API = 'kube-apiserver';
const MANAGER = 'kube-controller-manager';

const IDENTITIES: Identity[] = [
  { unit: API, flag: 'service-cluster-ip-range', key: 'network.services' },
  { unit: API, flag: 'secure-port', unset: '6443', key: 'api.port' },
  { unit: API, flag: 'advertise-address', key: "the host's ip" },
  { unit: API, flag: 'service-account-issuer' },
  { unit: API, flag: 'api-audiences' },
  { unit: API, flag: 'etcd-prefix', unset: '/registry' },
  { unit: API, flag: 'authorization-mode' },
  { unit: API, flag: 'authorization-config' },
  { unit: API, flag: 'admission-control-config-file' },
  { unit: API, flag: 'runtime-config' },
  { unit: MANAGER, flag: 'allocate-node-cidrs', unset: 'false', key: 'network.nodeRanges' },
  { unit: MANAGER, flag: 'cluster-cidr', key: 'network.pods', read: ifAllocating },
  { unit: 'etcd', flag: 'data-dir', key: 'etcd.dataDir', read: (path) => path.replace(/\/$/, '') },
  { unit: 'etcd', flag: 'advertise-client-urls', key: 'etcd.clientPort', read: portOf },
  { unit: 'etcd', flag: 'initial-advertise-peer-urls', key: "the host's ip and etcd.peerPort" },
  { unit: 'kubelet', flag: 'root-dir', unset: KUBELET_DATA, key: 'nodes.kubeletDir' },
  { unit: 'kubelet', flag: 'cloud-provider', key: 'cloudProvider' },
  { unit: 'kubelet', flag: 'cluster-dns', field: 'clusterDNS', key: 'dns.address' },
  { unit: 'kubelet', flag: 'cluster-domain', field: 'clusterDomain', key: 'dns.domain' },
  { unit: 'kubelet', flag: 'cgroup-root', field: 'cgroupRoot', unset: '/', key: 'the edit cgroupRoot' },
  {
    unit: 'kubelet',
    flag: 'cpu-manager-policy',
    field: 'cpuManagerPolicy',
    unset: 'none',
    key: 'the edit cpuManagerPolicy',
  },
  {
    unit: 'kubelet',
    flag: 'memory-manager-policy',
    field: 'memoryManagerPolicy',
    unset: 'None',
    key: 'the edit memoryManagerPolicy',
  },
];

function renderedConfig({ files }: DesiredHost, unit: UnitName): Config | undefined {
  const textAt = (path = ''): string | undefined => {
    const content = files.get(path)?.content;
    return content?.kind === 'text' ? content.text : undefined;
  };
  const text = textAt(unitPath(unit));
  const flags = flagsIn(text ?? '');
  return text === undefined ? undefined : { flags, config: parse(textAt(flags.config) ?? '{}') };
}

function valueOf({ flag, field, unset = '', read = (value) => value }: Identity, config: Config): string {
  return read(kubeletSetting(config, flag, field ?? '') || unset, config);
}

export function differencesFrom(context: PlanContext, foreign: ForeignCluster): Diagnostic[] {
  const all = [
    ...versionDifferences(context, foreign),
    ...context.live.flatMap((host) => hostDifferences(context, host, foreign)),
    context.site.network.driver !== 'none' &&
      new Diagnostic("the site file would replace the cluster's own pod network", 'Set network.driver to none.'),
  ];
  return [...new Map(compact(all).map((each) => [each.fix, each])).values()];
}

function versionDifferences({ versions }: PlanContext, foreign: ForeignCluster): Diagnostic[] {
  const hosts = Object.values(foreign.programs);
  const same = [['kubernetes', API] as const, ['etcd', 'etcd'] as const].flatMap(([component, unit]) => {
    const newest = versionsOf(hosts, unit).at(-1);
    return newest === undefined || newest === versions[component] ? [] : [[component, newest] as const];
  });
  const containerd = versionsOf(hosts, 'containerd').at(-1) ?? versions.containerd;
  const isApart = containerd[0] !== versions.containerd[0] || compareMinors(versions.containerd, containerd) < 0;
  return [...same, ...(isApart ? [['containerd', containerd] as const] : [])].map(
    ([component, running]) =>
      new Diagnostic(
        `the cluster runs ${component} ${running}, and the site file gives ${versions[component]}`,
        `Set versions.${component} to ${running}, and upgrade after the adoption.`,
      ),
  );
}

function hostDifferences(context: PlanContext, host: LiveHost, foreign: ForeignCluster): (Diagnostic | false)[] {
  const desired = desiredStateOf(context)(host);
  const programs = foreign.programs[host.name] ?? {};
  const settings = IDENTITIES.map((identity) => {
    const { unit, flag, key } = identity;
    const [running, wanted] = [programs[unit], renderedConfig(desired, unit)];
    const [was, now] = [running && valueOf(identity, running), wanted && valueOf(identity, wanted)];
    return (
      was !== undefined &&
      now !== undefined &&
      was !== now &&
      new Diagnostic(
        `${unit} on ${host.name} runs with --${flag} ${was || 'unset'}, and the site file gives ${now || 'none'}`,
        `Set ${key ?? `components.apiServer.args.${flag}`} to match ${was || 'that'}.`,
      )
    );
  });
  const api = isControlPlane(host) && programs[API];
  const folderOf = (kubelet?: Config): string | undefined =>
    kubelet && kubeletSetting(kubelet, 'pod-manifest-path', 'staticPodPath');
  const [folder, wanted] = [folderOf(programs.kubelet), renderedConfig(desired, 'kubelet')];
  const pods = (foreign.otherManifests[host.name] ?? []).map(({ path }) => path);
  return [
    ...settings,
    pods.length > 0 &&
      wanted !== undefined &&
      folder !== undefined &&
      folderOf(wanted) !== folder &&
      new Diagnostic(
        `the kubelet on ${host.name} would stop the static pods of ${pods.join(', ')}`,
        `Give ${host.name} the edit { key: staticPodPath, value: ${folder} }.`,
      ),
    ...(api ? apiDifferences(context, host, api, foreign.apiNames[host.name] ?? []) : []),
    ...(api ? etcdNameDifferences(context, host, api) : []),
  ];
}

/** Every member moves before the first API server does. */
function etcdNameDifferences({ site }: PlanContext, host: LiveHost, { flags }: Config): Diagnostic[] {
  const kept = site.hosts
    .filter(isEtcd)
    .flatMap((member) => CERTIFICATES['etcd/server'].spec(member, site).names ?? []);
  const lost = hostsOfUrls(flags['etcd-servers']).filter(
    (name) => name === '::1' || !kept.map(plainName).includes(name),
  );
  const own = httpsUrl(host.ip, site.etcd.clientPort);
  // kubeadm's default on IPv6. Its member listens on the host's address too, and has that in its certificate.
  const useOwn = `In ${MANIFESTS}/${API}.yaml on ${host.name}, set --etcd-servers=${own}. That restarts the API server, so change one host at a time.`;
  return lost.map(
    (name) =>
      new Diagnostic(
        `the API server on ${host.name} reaches etcd at ${name}, where garboard's members would not answer`,
        name === '::1' ? useOwn : `Add ${name} to etcd.extraNames.`,
      ),
  );
}

export const hostsOfUrls = (urls = ''): string[] =>
  urls.split(',').flatMap((url) => (URL.canParse(url) ? new URL(url).hostname.replace(/[[\]]/g, '') : []));

export const plainName = (name: string): string => (ipaddr.isValid(name) ? ipaddr.parse(name).toString() : name);

function apiDifferences(
  { site }: PlanContext,
  host: LiveHost,
  { flags }: Config,
  names: string[],
): (Diagnostic | false)[] {
  const kept = [...servingNames(site, host), ...site.hosts.flatMap(({ name, ip }) => [name, ip])].map(plainName);
  const lost = unique(names.map(plainName)).filter((name) => !kept.includes(name));
  const issuer = flags['oidc-issuer-url'];
  const oidc = oidcProvidersOf(site.apiServer).find(({ issuerUrl }) => issuerUrl === issuer);
  const { prefix, groupsPrefix } = prefixesOfFlags(flags);
  const isSame =
    oidc?.prefix === prefix &&
    oidc.usernameClaim === (flags['oidc-username-claim'] ?? 'sub') &&
    oidc.groupsClaim === flags['oidc-groups-claim'] &&
    (!oidc.groupsClaim || groupsPrefixOf(oidc) === groupsPrefix);
  return [
    lost.length > 0 &&
      new Diagnostic(
        `the API's certificate on ${host.name} would lose ${lost.join(', ')}`,
        `Add ${lost.join(', ')} to api.extraNames.`,
      ),
    flags['bind-address'] !== host.ip &&
      !site.api.allAddresses &&
      new Diagnostic(
        `the API server on ${host.name} would stop listening on its other addresses`,
        'Set api.allAddresses to true. You can remove it after the adoption.',
      ),
    issuer !== undefined &&
      !isSame &&
      new Diagnostic(
        `the users of ${issuer} would lose access, or get other names`,
        `Give apiServer.oidc the same claims, the prefix ${prefix} and the groupsPrefix ${groupsPrefix}.`,
      ),
    flags['oidc-ca-file'] !== undefined &&
      !oidc?.ca &&
      new Diagnostic(
        "the OIDC provider's CA is not in the site file",
        `Copy ${flags['oidc-ca-file']} beside it, and set apiServer.oidc.ca.`,
      ),
  ];
}
