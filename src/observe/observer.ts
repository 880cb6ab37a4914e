import { observeAddons } from '../addons/observe.ts';
import { disksOf } from '../cluster/disks.ts';
import { isBootstrap } from '../cluster/in-progress.ts';
import { type ClusterKeys, type FoundKeys, fingerprintsOf } from '../cluster/keys.ts';
import { knownCluster } from '../cluster/known-cluster.ts';
import type { HostState, Observed } from '../cluster/observed.ts';
import type { RecordedHost } from '../cluster/record.ts';
import { wholeSite } from '../cluster/served.ts';
import type { UnitName } from '../cluster/units.ts';
import { addonsOf } from '../desired/addons/addon.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import type { EtcdClient } from '../etcd/client.ts';
import type { Host } from '../host/host.ts';
import type { KubeClient } from '../kube/client.ts';
import { runsKubeadm } from '../plan/adoption/foreign-cluster.ts';
import { holdsOurData, missedRestore } from '../plan/core/context.ts';
import { lossesOf } from '../plan/core/pod-data.ts';
import { withHostPredecessors, withProxyPredecessors } from '../plan/core/predecessors.ts';
import { candidateOf, rebuiltCluster } from '../plan/record/rebuilt-record.ts';
import { isControlPlane, isCore, isEtcd, joinsByScript } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { RELEASE } from '../util/release.ts';
import { isUpgradeAhead, readApi, readDeprecatedApis } from './api.ts';
import type { ChartGate } from './chart-gate.ts';
import { MemberComparer, type Voter } from './etcd-checks.ts';
import { askPredecessorMembers, clusterToAdopt, examine } from './foreign.ts';
import { pathsToTry } from './paths.ts';
import { failuresOf, type Keeps, keepingReports, type Reading, Readings, statesOf } from './readings.ts';
import { KEYS_NOT_FOUND } from './require-cluster.ts';
import { addScriptHosts, scriptHostsOf } from './script-hosts.ts';
import { Targets } from './targets.ts';
import type { World } from './world.ts';

interface ObserverOptions {
  /** A backup's, which are looked for where no record is found. */
  formerHosts?: RecordedHost[];
  /** Whether to find out what the add-ons' charts would change. */
  withCharts?: boolean;
  /** Is asked before a chart, or Helm, is fetched for that. */
  mayFetch?: ChartGate;
}

/**
 * `core` leaves out the workers and the API, for a check just before a step. `api` leaves out only the workers.
 * `etcd` is `core` with the test write and the comparison of etcd's members, which `all` has too.
 */
type Scope = 'all' | 'api' | 'etcd' | 'core';

interface RoundOptions {
  /** The add-ons that the caller has installed or repaired, whose drift it leaves alone. */
  settledAddons?: Set<string>;
  /** Any other host that is only a worker keeps its last report. By default, all are read. */
  workers?: Set<string>;
}

interface HostReadings {
  reports: Map<string, Reading>;
  /** From the addresses that hosts have left. */
  former: Map<string, Reading>;
  hosts: Observed['hosts'];
  known: Observed['cluster'];
}

/** Reads the hosts, etcd and the API, and afterwards knows the way to each of them. */
export class Observer {
  readonly #world: World;
  readonly #site: Site;
  readonly #targets: Targets;
  readonly #formerHosts: RecordedHost[];
  /** The script hosts that were reachable at some time in this run. */
  readonly #reached = new Set<string>();
  readonly #readings = new Readings(
    (target) => this.#world.host(target),
    (error) => this.#reasonOf(error),
  );
  readonly #withCharts: boolean;
  readonly #mayFetch: ObserverOptions['mayFetch'];
  readonly #comparer = new MemberComparer((error) => this.#reasonOf(error));
  #latest: Observed | undefined;
  #foundKeys: FoundKeys[] = [];
  #encryptionKeys: ClusterKeys['encryption'] = [];
  #keys: { keys: ClusterKeys; fingerprint: string } | undefined;

  constructor(world: World, site: Site, { formerHosts = [], withCharts = false, mayFetch }: ObserverOptions = {}) {
    this.#mayFetch = mayFetch;
    this.#withCharts = withCharts;
    this.#formerHosts = formerHosts;
    this.#world = world;
    this.#site = site;
    this.#targets = new Targets(site, () => this.#latest);
  }

  get keys(): ClusterKeys | undefined {
    return this.#keys?.keys;
  }

  /** All that the hosts and local state hold, whether or not the record names them. */
  get found(): { keys: FoundKeys[]; encryption: ClusterKeys['encryption'] } {
    return { keys: this.#foundKeys, encryption: this.#encryptionKeys };
  }

  /** With the hosts that came through `serve`, as far as the last observation knew them. */
  get site(): Site {
    return wholeSite(this.#site, this.#latest ?? {});
  }

  get latest(): Observed | undefined {
    return this.#latest;
  }

  requireKeys(): ClusterKeys {
    if (this.keys) return this.keys;
    throw new GarboardError('keys-lost', KEYS_NOT_FOUND, { fix: 'Bring a control-plane host back online.' });
  }

  host(name: string): Host {
    return this.#world.host(this.#targets.get(name));
  }

  /** The hosts that have not been read since `noteChange`. */
  get outdated(): ReadonlySet<string> {
    return this.#readings.outdated;
  }

  noteChange(): void {
    this.#readings.noteChange();
  }

  async observe(scope: Scope = 'all', { settledAddons = new Set(), workers }: RoundOptions = {}): Promise<Observed> {
    const site = this.#site;
    const keeps = workers && keepingReports([...site.hosts, ...this.#recordedHosts], workers);
    const observed = await this.#observeHosts(scope, keeps);
    this.#latest = observed;
    const record = observed.cluster?.record;
    const [readsApi, checksEtcd] = [scope === 'all' || scope === 'api', scope === 'all' || scope === 'etcd'];
    if (this.keys && record?.adopted)
      await askPredecessorMembers(
        observed.hosts,
        (name) => this.etcd(name),
        (error) => this.#reasonOf(error),
      );
    if (this.keys) await Promise.all([this.#readEtcd(observed, checksEtcd), readsApi && this.#readApi(observed)]);
    if (record?.adopted) observed.hosts = withProxyPredecessors(site, observed);
    if (scope !== 'all') return observed;
    if (this.site.serve) await this.#readScriptHosts(observed, keeps);
    this.#readings.keepOnly(observed.hosts);
    if (addonsOf(site).length > 0 || record?.addons) await this.#readAddons(observed, settledAddons);
    return observed;
  }

  /** Adds the pods with data, for a plan that turns out to evict. Listing every pod is too slow to do each time. */
  async readPods(observed: Observed, nodes: string[] | 'all'): Promise<void> {
    if (!observed.api) return;
    const pods = await this.viaApi(async (kube) =>
      nodes === 'all' ? kube.pods('all') : (await Promise.all(nodes.map((node) => kube.pods({ node })))).flat(),
    );
    observed.api.podsWithData = pods.filter((pod) => lossesOf(pod).length > 0);
  }

  /** The client of one member. */
  etcd(name: string): EtcdClient {
    return this.#world.etcd(this.#targets.get(name), this.requireKeys());
  }

  /** The client of one API server. */
  kube(name: string): KubeClient {
    return this.#world.kube(this.#targets.get(name), this.requireKeys());
  }

  async apiSocket(name: string): Promise<string> {
    return (await this.#world.apiSocket?.(this.#targets.get(name))) ?? '';
  }

  /** A login that failed stays failed, so whoever looks again after a wait calls this first. */
  async reconnectUnreachable(): Promise<void> {
    await Promise.all(Object.keys(this.#latest?.unreachable ?? {}).map((name) => this.host(name).reconnect()));
  }

  /** Tries each API server until one answers. Only for requests that may be repeated. */
  viaApi<Result>(request: (kube: KubeClient) => Promise<Result>): Promise<Result> {
    const names = this.serving('kube-apiserver', false);
    return firstAnswer(names, 'no API server is running', (name) => request(this.kube(name)));
  }

  /** The path of a kubeconfig for an API server that answers now. */
  kubeconfig(): Promise<string> {
    return firstAnswer(this.serving('kube-apiserver', false), 'no API server is running', async (name) => {
      const [target, keys] = [this.#targets.get(name), this.requireKeys()];
      await this.#world.kube(target, keys).any.text('/version');
      return (await this.#world.charts?.kubeconfig(target, keys)) ?? '';
    });
  }

  /** The hosts on which a unit is to be asked: healthy ones first, and among them those that stay. */
  serving(unit: Extract<UnitName, 'etcd' | 'kube-apiserver'>, onlyHealthy: boolean): string[] {
    const staying = this.#site.hosts.filter(unit === 'etcd' ? isEtcd : isControlPlane).map(({ name }) => name);
    const rank = (name: string, state: HostState): number =>
      Number(!state.units[unit]?.healthy) * 2 + Number(!staying.includes(name));
    return Object.entries(this.#latest?.hosts ?? {})
      .filter(([name, state]) => !missedRestore(this.#latest?.cluster?.record, name, state))
      .filter(([name, state]) => state.units[unit]?.healthy || (!onlyHealthy && staying.includes(name)))
      .sort((a, b) => rank(...a) - rank(...b))
      .map(([name]) => name);
  }

  get #recordedHosts(): RecordedHost[] {
    return this.#latest?.cluster?.record?.hosts ?? [];
  }

  /** All that is known without etcd and the API. */
  async #observeHosts(scope: Scope, keeps: Keeps | undefined): Promise<Observed> {
    const { localState, artifacts } = this.#world;
    const site = this.#site;
    const [remembered, lockedVersions] = await Promise.all([localState.read(), artifacts.lockedVersions()]);
    const rememberedUid =
      remembered.find((each) => each.site === site.name)?.keys.uid ?? (await localState.keylessUid?.(site.name));
    const { reports, former, hosts, known } = await this.#readHosts(scope, keeps, rememberedUid);
    if (scope === 'all') await this.#surveyPaths(hosts);
    this.#foundKeys = [
      ...[...reports.values()].flatMap((each) => ('keys' in each && each.keys ? { keys: each.keys } : [])),
      ...remembered,
    ];
    this.#encryptionKeys = [...reports.values()].flatMap((each) => ('state' in each && each.encryptionKeys) || []);
    const now = this.#world.now();
    const bundled = await artifacts.bundledVersions();
    const { cluster, foreign } = await this.#identify({ hosts, cluster: known, now, lockedVersions, bundled });
    for (const [name, state] of Object.entries(hosts))
      if (state.predecessors) hosts[name] = withHostPredecessors(state, cluster?.record);
    this.#chooseKeys(cluster?.record?.keys.all);
    return {
      now,
      hosts,
      unreachable: failuresOf(reports),
      formerAddresses: statesOf(former),
      unreachableAtFormerAddress: Object.keys(failuresOf(former)),
      cluster,
      foreign,
      rememberedUid,
      hasKeys: this.keys !== undefined,
      lockedVersions,
      bundled,
      nodejs: await artifacts.nodeVersion(),
      crictl: await artifacts.crictlVersion(),
      helm: await artifacts.toolVersion('helm'),
      errors: {},
    };
  }

  /** Those of the site file, and those that only a record lists. */
  async #readHosts(scope: Scope, keeps: Keeps | undefined, rememberedUid: string | undefined): Promise<HostReadings> {
    const site = this.#site;
    const wasCore = new Set(this.#recordedHosts.filter(isCore).map(({ name }) => name));
    const wanted = (host: SiteHost | RecordedHost): boolean =>
      !joinsByScript(host) && (scope === 'all' || isCore(host) || wasCore.has(host.name));
    const listed = site.hosts.filter(wanted).map(({ name }) => this.#targets.get(name));
    const reports = await (scope === 'all'
      ? this.#readings.readThoroughly(listed, keeps)
      : this.#readings.read(listed));
    const former = new Map<string, Reading>();
    // A host that only the record lists may have a newer record, which lists yet others.
    for (;;) {
      const hosts = statesOf(reports);
      const known = knownCluster(hosts, site.name, rememberedUid);
      const { departed, moved } = this.#targets.unlisted((known?.record?.hosts ?? this.#formerHosts).filter(wanted));
      const [unlisted, left] = await Promise.all([
        this.#readings.read(departed.filter(({ name }) => !reports.has(name))),
        this.#readings.read(moved.filter(({ name }) => !former.has(name))),
      ]);
      for (const [name, report] of left) former.set(name, report);
      if (unlisted.size === 0) return { reports, former, hosts, known };
      // A machine that has changed hands at an unlisted address is none of this run's business.
      for (const [name, report] of unlisted)
        reports.set(name, 'state' in report ? report : { ...report, hostKeyChanged: false });
    }
  }

  /** Where no host has a record, the cluster may be one whose record can be rebuilt, or one of kubeadm's. */
  async #identify(
    seen: Pick<Observed, 'hosts' | 'cluster' | 'now' | 'lockedVersions' | 'bundled'>,
  ): Promise<Pick<Observed, 'cluster' | 'foreign'>> {
    const site = this.#site;
    if (seen.cluster?.record) return { cluster: seen.cluster };
    const candidates = this.#foundKeys.map(({ keys }) => candidateOf(keys));
    const cluster = rebuiltCluster(site, seen, candidates, RELEASE) ?? seen.cluster;
    if (cluster?.record || !runsKubeadm(site, seen.hosts)) return { cluster };
    const { foreign, keys } = await this.#readForeign(seen.hosts);
    if (!keys) return { cluster, foreign };
    this.#foundKeys.push({ keys });
    return { cluster: clusterToAdopt(site, seen, foreign, keys), foreign };
  }

  #chooseKeys(fingerprint: string | undefined): void {
    if (fingerprint === this.#keys?.fingerprint) return;
    const keys = this.#foundKeys.find((each) => fingerprintsOf(each.keys).all === fingerprint)?.keys;
    this.#keys = keys && fingerprint ? { keys, fingerprint } : undefined;
  }

  async #readForeign(hosts: Observed['hosts']): Promise<ReturnType<typeof examine>> {
    const readings = Object.keys(hosts).map(async (name) => [name, await this.host(name).readInstallation()] as const);
    return examine(Object.fromEntries(await Promise.all(readings)), this.#world.pki);
  }

  async #readAddons(observed: Observed, settled: Set<string>): Promise<void> {
    const [record, { charts }] = [observed.cluster?.record, this.#world];
    if (!charts) return;
    const helm = this.#withCharts ? charts.helm : undefined;
    const mayFetch = async (addons: Observed['addons']): Promise<boolean> =>
      this.#mayFetch?.(this, { ...observed, addons }) ?? true;
    const options = { site: this.#site, helm, mayFetch, settled };
    try {
      if (observed.api) observed.addons = await this.viaApi(({ any: api }) => observeAddons({ ...options, api }));
      else if (isBootstrap(record)) observed.addons = await observeAddons(options);
    } catch (error) {
      // Whatever a chart has put in its release must not stop a repair.
      observed.errors.addons = error instanceof GarboardError ? this.#reasonOf(error) : messageOf(error);
      this.#world.signal.throwIfAborted();
    }
  }

  /** They come last, since the core hosts are the way to them and the API knows of more. */
  async #readScriptHosts(observed: Observed, keeps: Keeps | undefined): Promise<void> {
    const { site } = this;
    const targets = scriptHostsOf(site, observed).map((host) =>
      this.#targets.add(host, 'join' in host ? disksOf(site, host) : []),
    );
    addScriptHosts(site, observed, await this.#readings.readThoroughly(targets, keeps), this.#reached);
  }

  async #surveyPaths(hosts: Observed['hosts']): Promise<void> {
    const trials: Promise<unknown>[] = [];
    for (const host of this.#site.hosts) {
      const state = hosts[host.name];
      const paths = state && !state.record && !state.paths ? pathsToTry(this.#site, host, hosts) : [];
      if (!state || paths.length === 0) continue;
      const trial = this.host(host.name).tryPaths(paths);
      // A host that fails now will do so at its first step too, with a better message.
      trials.push(
        trial.then(
          (tried) => (state.paths = tried),
          (error: unknown) => this.#reasonOf(error),
        ),
      );
    }
    if (trials.length > 0) await Promise.all(trials);
  }

  async #readEtcd(observed: Observed, checks: boolean): Promise<void> {
    const identity = { uid: observed.cluster?.uid ?? '', record: observed.cluster?.record };
    const holders = this.serving('etcd', true).filter((name) => {
      const state = observed.hosts[name];
      return state && holdsOurData(identity, state);
    });
    try {
      observed.etcd = await firstAnswer(holders, 'no etcd member is healthy', (name) => this.etcd(name).state());
    } catch (error) {
      observed.errors.etcd = this.#reasonOf(error);
      return;
    }
    const { etcd } = observed;
    const voters = holders.flatMap((name): Voter[] => {
      const { etcdData, etcdInvocation: invocation } = observed.hosts[name] ?? {};
      const member = etcd.members.find(({ id, isLearner }) => id === etcdData?.memberId && !isLearner);
      return member ? [{ id: member.id, invocation, client: this.etcd(name) }] : [];
    });
    etcd.comparison = this.#comparer.recall(voters);
    if (!checks) return;
    // A cluster that is not garboard's is only read.
    if (!observed.foreign)
      await firstAnswer(holders, '', (name) => this.etcd(name).testWrite()).catch((error: unknown) => {
        etcd.writeError = this.#reasonOf(error);
      });
    Object.assign(etcd, await this.#comparer.compare(etcd, voters, observed.now));
  }

  async #readApi(observed: Observed): Promise<void> {
    const ready = this.serving('kube-apiserver', true);
    try {
      observed.api = await firstAnswer(ready, 'no API server is ready', async (name) => {
        const kube = this.kube(name);
        // If etcd has just lost its quorum, a read of each server would hang in turn. This fails at once.
        if (name !== ready[0]) await kube.any.text('/readyz');
        return readApi(kube, this.#site, observed);
      });
      if (isUpgradeAhead(this.#site, observed))
        observed.api.deprecatedApis = await readDeprecatedApis(ready.map((name) => this.kube(name)));
    } catch (error) {
      observed.errors.api = this.#reasonOf(error);
    }
  }

  #reasonOf(error: unknown): string {
    this.#world.signal.throwIfAborted();
    if (!(error instanceof GarboardError) || error.code === 'program-missing') throw error;
    return [messageOf(error), error.evidence].filter(Boolean).join(': ');
  }
}

async function firstAnswer<Result>(
  names: string[],
  ifNone: string,
  ask: (name: string) => Promise<Result>,
): Promise<Result> {
  let failure: GarboardError | undefined;
  for (const name of names) {
    try {
      return await ask(name);
    } catch (error) {
      if (!(error instanceof GarboardError)) throw error;
      failure ??= error;
    }
  }
  throw failure ?? new GarboardError('no-answer', ifNone);
}
