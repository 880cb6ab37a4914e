import { adoptionIn } from '../../cluster/in-progress.ts';
import type { HostState } from '../../cluster/observed.ts';
import { CNI_BIN, CRICTL } from '../../cluster/paths.ts';
import { settingsOf } from '../../cluster/settings.ts';
import { whyNotStop } from '../../cluster/upkeep/quorum.ts';
import {
  FIREWALL_UNIT,
  HOSTS_FOLDER,
  memoryClassOf,
  NAMES_CORRUPTION_CHECK,
  opensUfw,
} from '../../components/index.ts';
import { IDENTITY_KEYS, renderHost, type SharedParts } from '../../desired/host.ts';
import { servedSiteText } from '../../desired/served-site.ts';
import type { Backend, ClusterSpec, DesiredHost, HostSpec } from '../../render/desired.ts';
import { versionAt } from '../../render/files.ts';
import { unitPath } from '../../render/unit-file.ts';
import { isControlPlane, isCore, isLoadBalancer, isNode, isStorage } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { byName, same } from '../../util/compare.ts';
import { digestOf } from '../../util/digest.ts';
import { indexByName, unique } from '../../util/lists.ts';
import { lastPerObject, memoized, perObject, remembered } from '../../util/memo.ts';
import { secretsIn } from '../../util/secret.ts';
import { needsSystemRunc } from '../../versions/glibc.ts';
import { type BundledVersions, NODEJS_VERSION } from '../../versions/software.ts';
import { addressesOf } from '../core/addresses.ts';
import { type LiveHost, type PlanContext, servesApi } from '../core/context.ts';
import { narrowedMtuOf } from '../core/host-network.ts';
import { votersOf } from '../core/members.ts';
import { storageSpecOf } from '../storage/host-storage.ts';
import { keptLoginsOf, whyNotOwnCertificate } from './own-credentials.ts';
import { defersPolicies } from './policy-consent.ts';

export type DesiredState = (host: LiveHost) => DesiredHost;

/** By all that hosts of a kind have in common, and then by each one's identity. */
type Table = Map<string, { parts: SharedParts; hosts: Map<string, DesiredHost> }>;
type PlaceSpec = Pick<
  HostSpec,
  'etcdServers' | 'defersCorruptionChecks' | 'service' | 'joinAddresses' | 'etcdCertificate' | 'storage'
>;
type FactsSpec = Omit<HostSpec, keyof SiteHost | keyof PlaceSpec>;

// Rendering is most of a plan's cost. The innermost table is unbounded, so that a site of any size fits in it.
const tablesFor = memoized((_settings: string) => memoized((_clusterState: object): Table => new Map()));

const fingerprintOf = (value: object): string =>
  JSON.stringify([value, secretsIn(value).map(([, secret]) => secret.reveal())]);

const tablesOf = perObject((site: Site) => tablesFor(fingerprintOf(settingsOf(site))));
const servedSiteOf = perObject(servedSiteText);
const fingerprintsOf = perObject((host: SiteHost) => ({
  kind: fingerprintOf(Object.entries(host).filter(([key]) => !IDENTITY_KEYS.some((each) => each === key))),
  identity: JSON.stringify(IDENTITY_KEYS.map((key) => host[key])),
}));

// Equal lists are one object, so that no host pays for the length of a list of all hosts.
const interned = memoized((addresses: string[]) => addresses);
const allAddressesOf = perObject((context: PlanContext) => interned(addressesOf(context, () => true)));
const digestOfList = perObject((addresses: string[]) => digestOf(addresses.join()));

/** `round` stands for the context that last asked, without keeping it in memory. */
const lastRendered = new WeakMap<
  LiveHost,
  { round: object; table: Table; facts: FactsSpec; place: PlaceSpec; desired: DesiredHost }
>();

/** What each host should have in this round, which differs from the final state while hosts come and go. */
export const desiredStateOf = perObject((context: PlanContext): DesiredState => {
  const { site, record, versions, keys, members } = context;
  const clusterState = {
    certificateSerial: record?.certificateSerial,
    versions,
    release: context.release,
    nodejs: context.observed.nodejs ?? NODEJS_VERSION,
    keys,
    apiServers: apiServersOf(context),
    etcdVoters: site.etcd.frontend ? votersOf(members).map(backendOf).sort(byName) : [],
    loadBalancers: addressesOf(context, isLoadBalancer),
    etcdClients: etcdClientsOf(context),
    otherHosts: addressesOf(context, (host) => !isNode(host)),
    storageHosts: storageHostsOf(context),
    defersPolicies: defersPolicies(context) || undefined,
    hasStrictDefaults: !record || record.bootstrappedBy ? (true as const) : undefined,
    wasAdopted: record?.adopted,
    isAdopting: adoptionIn(record) && (true as const),
    addonImages: context.observed.bundled?.images,
  };
  const table = tablesOf(site)(clusterState);
  // Not spread: Node 20 would give each result a shape of its own, which slows every renderer.
  const cluster = Object.assign(settingsOf(site), clusterState);
  const render = (host: LiveHost, facts: FactsSpec, place: PlaceSpec): DesiredHost => {
    const { kind, identity } = fingerprintsOf(indexByName(site.hosts).get(host.name) ?? host);
    const listed = facts.ufwPeers ? { ...facts, ufwPeers: digestOfList(facts.ufwPeers) } : facts;
    const key = kind + JSON.stringify([listed, place]);
    const { parts, hosts } = remembered(table, key, () => ({ parts: new Map(), hosts: new Map() }));
    // The only host of its kind has nothing to share.
    const shared = hosts.size > 0 ? parts : undefined;
    return remembered(hosts, identity, () => renderHost(cluster, Object.assign({}, host, facts, place), shared));
  };
  const round = {};
  return (host) => {
    const last = lastRendered.get(host);
    if (last?.round === round) return last.desired;
    const facts = factsSpecOf(context, host);
    const place = placeSpecOf(context, host, clusterState.apiServers);
    if (last?.table === table && last.facts === facts && same(last.place, place)) {
      last.round = round;
      return last.desired;
    }
    const desired = render(host, facts, place);
    lastRendered.set(host, { round, table, facts, place, desired });
    return desired;
  };
});

/** Every unit has been healthy with the files that it should have now. */
export const runsCurrentFiles = (context: PlanContext, host: LiveHost): boolean =>
  desiredStateOf(context)(host).units.every(({ name, digest }) => host.state.units[name]?.healthyWith === digest);

// What a host's entry in the site file does not settle is in two parts.

/** The part that follows from the host's own state. It stays the same object while no round touches the host. */
function factsSpecOf(context: PlanContext, host: LiveHost): FactsSpec {
  const { site, observed, record } = context;
  const ufwPeers = opensUfw(site, host, host.state.facts) ? allAddressesOf(context) : undefined;
  const narrowedMtu = narrowedMtuOf(context, host);
  return specOfFacts(host, site, observed.crictl, observed.bundled, record?.adopted, narrowedMtu, ufwPeers);
}

const specOfFacts = lastPerObject(
  (
    host: LiveHost,
    site: Site,
    crictl: string | undefined,
    bundled: BundledVersions | undefined,
    wasAdopted: true | undefined,
    narrowedMtu: number | undefined,
    ufwPeers: string[] | undefined,
  ): FactsSpec => {
    const { state } = host;
    const { arch = 'amd64', cgroupV2, inContainer, resolvConf, hasFirewalld, hasAppArmor, sshPort } = state.facts;
    return {
      arch,
      cgroupV2,
      inContainer,
      resolvConf,
      hasFirewalld,
      hasAppArmor,
      raInterfaces: state.facts.raInterfaces,
      hasClosedEtcdPath: state.facts.hasClosedEtcdPath,
      managers: state.facts.managers,
      ufwPeers,
      crictl: crictl ?? keptCrictlOf(site, state),
      memoryClass: state.survey && memoryClassOf(state.survey.memory),
      narrowedMtu,
      usesSystemRunc: needsSystemRunc(site, state.facts, bundled) || undefined,
      sshPorts: site.firewall ? unique([22, sshPort ?? host.ssh.port ?? site.ssh.port ?? 22]) : [],
      foreignFiles: wasAdopted && foreignFilesOf(state),
      keptLogins: keptLoginsOf(site, state),
    };
  },
);

/** The part that follows from the host's place in the cluster. */
function placeSpecOf(context: PlanContext, host: LiveHost, apiServers: Backend[]): PlaceSpec {
  const { site } = context;
  const isShutOut = (ip: string): boolean =>
    controlPlaneIpsOf(site).has(ip) && !apiServers.some((each) => each.ip === ip);
  return {
    etcdServers: isControlPlane(host) ? etcdServersOf(context, host) : NONE,
    defersCorruptionChecks: (lacksCorruptionChecks(host.state) && !canSpareMember(context)) || undefined,
    service: site.serve && isControlPlane(host) ? serviceOf(context) : undefined,
    joinAddresses: host.joinAddresses?.filter((ip) => !isShutOut(ip)),
    etcdCertificate: whyNotOwnCertificate(context, host) ? undefined : host.etcdCertificate,
    ...storageSpecOf(context, host),
  };
}

const NONE: string[] = [];
const controlPlaneIpsOf = perObject((site: Site) => new Set(site.hosts.filter(isControlPlane).map(({ ip }) => ip)));

const foreignFilesOf = ({ occupied, files, unlistedFiles }: HostState): string[] =>
  occupied.filter(
    (path) =>
      [CNI_BIN, HOSTS_FOLDER].some((folder) => path.startsWith(folder)) && !files[path] && !unlistedFiles?.[path],
  );

/** One that cannot be downloaded just now stays. */
function keptCrictlOf({ artifacts }: Site, { files }: HostState): string | undefined {
  const { text: binary = '' } = files[CRICTL] ?? {};
  return artifacts.source === 'upstream' && files[binary]?.condition === 'intact' ? versionAt(binary) : undefined;
}

const ETCD_UNIT = unitPath('etcd');

export function lacksCorruptionChecks({ files }: HostState): boolean {
  const { text = '', condition } = files[ETCD_UNIT] ?? {};
  return condition === 'intact' && !NAMES_CORRUPTION_CHECK.test(text);
}

function canSpareMember({ members }: PlanContext): boolean {
  const voters = votersOf(members);
  return voters.every((voter) => voter.healthy && !whyNotStop(voters, voter));
}

const serviceOf = ({ declared, observed }: PlanContext): HostSpec['service'] => ({
  site: servedSiteOf(declared),
  systems: observed.bundled?.systems ?? [],
});

/** One that is on its way out still has data, and peers that copy it. */
function storageHostsOf({ site, record }: PlanContext): ClusterSpec['storageHosts'] {
  const hosts = [...(record?.hosts ?? []), ...site.hosts].filter(isStorage);
  const byIp = new Map(
    hosts.map(({ name, ip, roles }) => [ip, { name, ip, roles: roles.filter((role) => isStorage({ roles: [role] })) }]),
  );
  return [...byIp.values()].sort(byName);
}

const backendOf = ({ name, ip }: Backend): Backend => ({ name, ip });

/**
 * A departing API server stays listed until one that stays can take over, and while `--limit` keeps it from leaving.
 * One that missed a restore is not.
 */
function apiServersOf({ site, live, departures, record, observed, inScope }: PlanContext): Backend[] {
  const takenOver = live.some((host) => isControlPlane(host) && host.state.units['kube-apiserver']?.healthyWith);
  const departing = departures.filter(
    ({ host, lostRoles, state }) =>
      lostRoles.includes('control-plane') && (!inScope(host) || (!takenOver && servesApi(state))),
  );
  return [...site.hosts.filter(isControlPlane), ...departing.map(({ host }) => host)]
    .filter(({ name }) => !(record?.fenced?.includes(name) && !observed.hosts[name]))
    .map(backendOf)
    .sort(byName);
}

/** Empty where no firewall could read it, since a list that changes has every host rendered again. */
export function etcdClientsOf(context: PlanContext): string[] {
  const { site, observed, members } = context;
  const hasFirewall = ({ facts, units }: LiveHost['state']): unknown =>
    facts.hasFirewalld || facts.managers?.includes('ufw') || units[FIREWALL_UNIT];
  if (!site.firewall && !Object.values(observed.hosts).some(hasFirewall)) return [];
  const hosts = addressesOf(context, (host) => isCore(host) || (site.etcd.frontend && isLoadBalancer(host)));
  return unique([...hosts, ...members.map(({ ip }) => ip)]).sort();
}

/**
 * An API server beside a voter uses only that one: a dead remote member would stall a share of its requests, whereas
 * a dead local one just takes it out of the load balancers. Learners serve no requests, and are never listed.
 */
function etcdServersOf({ members, inScope }: PlanContext, host: LiveHost): string[] {
  const voters = votersOf(members);
  const staying = voters.filter((voter) => voter.fate !== 'leaves' || !inScope(voter));
  if (staying.some(({ ip }) => ip === host.ip)) return [host.ip];
  return (staying.length > 0 ? staying : voters).map(({ ip }) => ip).sort();
}
