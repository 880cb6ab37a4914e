import {
  NETWORK_RUNTIME,
  type NetworkPart,
  type NetworkSettings,
  SAVED_GUARD,
} from '../../cluster/daemon/network-daemon.ts';
import { familyOf } from '../../util/ip.ts';
import { type Reconciler, reconciler } from '../core/reconciler.ts';
import { Api } from '../kube/api.ts';
import { type Informer, inform } from '../kube/informer.ts';
import { RuleSet } from '../nftables/rule-set.ts';
import { PolicyController } from '../policy/controller.ts';
import { gateFlannel } from '../policy/flannel.ts';
import { NO_POLICY_RULES } from '../policy/rules.ts';
import { repairFirewall } from '../repair/firewall.ts';
import { repairHostPorts } from '../repair/host-ports.ts';
import { repairServices } from '../repair/kube-proxy.ts';
import { passOtherFirewalls } from '../repair/other-firewalls.ts';
import { guardRules } from './guard.ts';
import { type Node, nodeOf } from './nodes.ts';
import { setUpOwnEnd, setUpRoutes } from './pod-network.ts';
import { ProbeAddress } from './probe-address.ts';
import { peersOf } from './probe-packets.ts';
import { masqueradeRules, type Routes, routesTo } from './routes.ts';
import { ensureServiceRoutes } from './service-route.ts';

const NO_NODES: Informer<Node> = { items: new Map(), isSynced: true, error: undefined, failedAt: 0, stop() {} };

/** What follows from all Nodes. It is computed once after a change, and never while the cluster is idle. */
interface NodesView {
  guard: string;
  routes: Routes;
  peers: Node[];
}

/** The controllers of one host's network. Each part has a loop of its own, so one that fails holds up no other. */
export class NetworkControllers {
  readonly loops = new Map<NetworkPart, Reconciler>();
  readonly nodes: Informer<Node>;
  readonly policies: PolicyController | undefined;
  readonly probe = new ProbeAddress();
  /** Known once this Node's own end of the pod network is set up. */
  podMtu: number | undefined;
  readonly #settings: NetworkSettings;
  readonly #ruleSets = new Map<NetworkPart, RuleSet>();
  #tables = '';
  #view: NodesView | undefined;
  #ownSubnets = '';
  #written: Routes = new Map();

  constructor(settings: NetworkSettings, onRoutes: () => void) {
    const { name, access, podRanges, guard, routes, masquerades, policy, kubeProxy, services, firewallUnit } = settings;
    const families = podRanges.map(familyOf);
    this.#settings = settings;
    this.nodes = access ? inform(new Api(access), '/api/v1/nodes', nodeOf, () => this.#onNodesChanged()) : NO_NODES;

    this.#keep('guard', SAVED_GUARD, () => (this.nodes.isSynced ? this.#viewOfNodes().guard : undefined));
    const savedPolicies = `${NETWORK_RUNTIME}/policies.nft`;
    if (policy?.access) {
      const rules = new RuleSet('policies', savedPolicies);
      this.policies = new PolicyController(policy.access, rules, () => {
        const subnets = this.#subnets();
        return subnets.length > 0 ? { node: name, subnets, probeAddresses: this.probe.addresses } : undefined;
      });
      this.#ruleSets.set('policies', rules);
      this.loops.set('policies', this.policies.loop);
    } else if (policy) {
      this.#keep('policies', savedPolicies, () => NO_POLICY_RULES);
    }
    if (masquerades)
      this.#keep('masquerading', `${NETWORK_RUNTIME}/masquerading.nft`, () => masqueradeRules(podRanges));
    if (routes) {
      this.#loop('routes', () => this.#setUpPodNetwork().finally(onRoutes));
      this.#loop('probe', () => this.#openProbe());
    } else if (policy) {
      this.#loop('routes', () => gateFlannel(policy.access !== undefined));
    }
    if (kubeProxy) this.#loop('services', () => repairServices(kubeProxy, families));
    if (services) this.#loop('service-route', () => ensureServiceRoutes(services));
    if (guard.passes) this.#loop('other-firewalls', () => passOtherFirewalls(families, this.#tables));
    this.#loop('host-ports', repairHostPorts);
    this.#loop('firewall', () => repairFirewall(firewallUnit));
  }

  trigger(...parts: NetworkPart[]): void {
    for (const part of parts) this.loops.get(part)?.trigger();
  }

  /** The Nodes that this one probes. */
  get peers(): Node[] {
    return this.#viewOfNodes().peers;
  }

  /** Also those that seem to be in place: the list of routes does not show the tunnel's entries. */
  rewriteRoutes(): void {
    this.#written = new Map();
    this.trigger('routes');
  }

  /** Looks at all rules, and loads those again that are gone. `tables` is what `nft list tables` prints now. */
  async repair(tables: string): Promise<void> {
    this.#tables = tables;
    const parts: NetworkPart[] = ['firewall', 'services', 'service-route', 'host-ports', 'other-firewalls'];
    const repairs = [
      ...[...this.#ruleSets].map(async ([part, rules]) => (await rules.isIntact()) || this.loops.get(part)?.run()),
      ...parts.map(async (part) => this.loops.get(part)?.run()),
    ];
    await Promise.allSettled(repairs);
  }

  #loop(part: NetworkPart, work: () => Promise<void>): void {
    this.loops.set(part, reconciler(part, work));
  }

  #keep(part: NetworkPart, saved: string, text: () => string | undefined): void {
    const rules = new RuleSet(part, saved);
    this.#ruleSets.set(part, rules);
    this.#loop(part, () => rules.load(text()));
    queueMicrotask(() => this.trigger(part));
  }

  #onNodesChanged(): void {
    this.#view = undefined;
    this.trigger('guard', 'routes');
    const subnets = this.#subnets().join();
    if (subnets !== this.#ownSubnets) this.trigger('policies');
    this.#ownSubnets = subnets;
  }

  #viewOfNodes(): NodesView {
    if (this.#view) return this.#view;
    const { name, routes } = this.#settings;
    const all = [...this.nodes.items.values()];
    const others = all.filter((node) => node.name !== name);
    return (this.#view = {
      guard: guardRules(this.#settings, all),
      routes: routes ? routesTo(routes, others) : new Map(),
      peers: peersOf(name, all),
    });
  }

  #subnets(): string[] {
    return this.nodes.items.get(this.#settings.name)?.subnets ?? [];
  }

  async #setUpPodNetwork(): Promise<void> {
    const { routes, podRanges, policy } = this.#settings;
    if (!routes || this.#subnets().length === 0) return;
    // The tunnel must not come up before the rule that closes it.
    await Promise.all([this.loops.get('guard')?.run(), this.loops.get('masquerading')?.run()]);
    const mtu = await setUpOwnEnd(routes, this.#subnets(), policy?.access !== undefined);
    const [written, wanted] = [this.#written, this.#viewOfNodes().routes];
    this.#written = wanted;
    try {
      await setUpRoutes(routes, podRanges, wanted, written);
    } catch (error) {
      // It is not known which line failed.
      this.#written = new Map();
      throw error;
    } finally {
      // A route that cannot be set is a fault to report, and does not keep the daemon from starting.
      this.podMtu = mtu;
      this.trigger('probe');
    }
  }

  async #openProbe(): Promise<void> {
    const before = this.probe.addresses.join();
    if (this.podMtu && this.#subnets().length > 0) await this.probe.open(this.#subnets(), this.podMtu);
    if (this.probe.addresses.join() !== before) this.trigger('policies');
  }
}
