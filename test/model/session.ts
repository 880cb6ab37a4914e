import type { HostFiles } from '../../src/artifacts/store/own-files.ts';
import type { ClusterKeys } from '../../src/cluster/keys.ts';
import { GarboardError } from '../../src/errors/error.ts';
import type { Host, HostTarget } from '../../src/host/host.ts';
import type { World } from '../../src/observe/world.ts';
import type { Pki } from '../../src/pki/pki.ts';
import { explainFailure, Unreachable } from '../../src/ssh/failures.ts';
import type { LocalState } from '../../src/state/local-state.ts';
import { modelCharts } from './addons/helm.ts';
import { modelEtcd, modelKube } from './clients.ts';
import type { Datacenter } from './datacenter.ts';
import { fakePki } from './fake-pki.ts';
import { modelHost } from './host.ts';
import { answers, type Machine, running } from './machine.ts';
import { type Intent, Invariants } from './rules/invariants.ts';
import { serviceAdmits } from './tls.ts';

export const KILLED = new Error('killed');

export type Mishap = 'kill-before' | 'kill-after' | 'lose-request' | 'lose-reply';

/** Decides the fate of a changing call, such as `cp1: restart etcd`. They are numbered from 0. */
export type Saboteur = (call: string, index: number) => Mishap | undefined | false;

const ARTIFACT = { path: '/cache/file', size: 1, sha256: '0' };
const NEVER_ABORTED = new AbortController().signal;

/** A version of crictl whose download fails. */
export const UNAVAILABLE = '0.0.0';

/** One command's way to the datacenter. */
export class Session implements World {
  readonly datacenter: Datacenter;
  readonly invariants: Invariants;
  readonly pki: Pki;
  readonly signal = NEVER_ABORTED;
  /** Every changing call that was made. */
  readonly calls: string[] = [];
  /** The host of each inspection that was answered. */
  readonly inspections: string[] = [];
  /** Changes take a while on this host, so that parallel steps finish in another order. */
  slowHost: string | undefined;
  saboteur: Saboteur | undefined;
  /** For the join service: the host that has called in, and so needs no agent. */
  joiner: string | undefined;
  killed = false;
  readonly #runId: string;
  readonly #hosts = new Map<string, Host>();
  readonly #boots = new Map<Machine, string>();

  constructor(datacenter: Datacenter, runId: string, intent: Intent = {}) {
    this.datacenter = datacenter;
    this.invariants = new Invariants(datacenter, intent);
    this.pki = fakePki(datacenter);
    this.#runId = runId;
  }

  readonly artifacts: HostFiles = {
    lockedVersions: async () => ({}),
    bundledVersions: async () => undefined,
    nodeVersion: async () => this.datacenter.nodejs,
    toolVersion: async () => undefined,
    crictlVersion: async () => this.datacenter.crictl,
    osPackages: async () => undefined,
    fetch: async ({ version }) => {
      if (version !== UNAVAILABLE) return ARTIFACT;
      this.datacenter.crictl = undefined;
      throw new GarboardError('download-failed', 'the release site is down');
    },
    fetchExtra: async () => ARTIFACT,
    verify: async () => true,
  };

  readonly charts = modelCharts(this);

  readonly localState: LocalState = {
    read: async () => this.datacenter.localState,
    remember: async (site, keys) => {
      const others = this.datacenter.localState.filter((each) => each.keys.uid !== keys.uid);
      if (this.datacenter.localState.some((each) => each.site === site && each.keys === keys)) return;
      this.#attempt(
        'local: remember',
        () => (this.datacenter.localState = [...others, { site, keys, since: this.now() }]),
      );
    },
    archive: async (uid) => {
      const others = this.datacenter.localState.filter(({ keys }) => keys.uid !== uid);
      if (others.length === this.datacenter.localState.length) throw new Error(`ENOENT: no local state for ${uid}`);
      this.#attempt('local: archive', () => (this.datacenter.localState = others));
    },
  };

  host(target: HostTarget): Host {
    const key = target.name + target.ssh.address;
    const host = this.#hosts.get(key) ?? modelHost(this, target);
    this.#hosts.set(key, host);
    return host;
  }

  etcd = (target: HostTarget, keys: ClusterKeys) => modelEtcd(this, target, keys);
  kube = (target: HostTarget, keys: ClusterKeys) => modelKube(this, target, keys);
  now = () => this.datacenter.clock.now;

  async sleep(ms: number): Promise<void> {
    await this.datacenter.clock.sleep(ms);
    if (this.killed) throw KILLED;
  }

  /** No further call reaches the datacenter, and the leases drop. */
  kill(): void {
    this.killed = true;
    for (const machine of this.datacenter.machines) if (machine.lock?.runId === this.#runId) machine.lock = undefined;
  }

  reconnect({ ssh }: HostTarget): void {
    const machine = this.datacenter.at(ssh.address);
    if (machine) this.#boots.delete(machine);
  }

  async read<Result>(target: HostTarget, work: (machine: Machine) => Result): Promise<Result> {
    return work(this.#reach(target));
  }

  async change<Result>(target: HostTarget, call: string, work: (machine: Machine) => Result): Promise<Result> {
    if (target.name === this.slowHost) await this.sleep(10);
    const machine = this.#reach(target);
    const name = `${target.name}: ${call}`;
    return this.#attempt(name, () => this.invariants.across(name, () => work(machine), machine));
  }

  #attempt<Result>(call: string, work: () => Result): Result {
    if (this.killed) throw KILLED;
    const mishap = this.saboteur?.(call, this.calls.length);
    this.calls.push(call);
    if (!mishap) return work();
    try {
      if (mishap === 'lose-reply' || mishap === 'kill-after') work();
    } catch (error) {
      if (!(error instanceof GarboardError)) throw error;
    }
    if (mishap.startsWith('kill')) this.kill();
    if (this.killed) throw KILLED;
    throw / (etcd|api) /.test(call)
      ? new GarboardError('no-answer', `${call} timed out`)
      : new Unreachable('connection reset');
  }

  #reach(target: HostTarget): Machine {
    try {
      return this.#connect(target);
    } catch (error) {
      this.invariants.unanswered.add(target.name);
      throw error;
    }
  }

  #connect({ name, ssh, via }: HostTarget): Machine {
    if (this.killed) throw KILLED;
    this.datacenter.catchUp();
    const machine = this.datacenter.at(ssh.address);
    if (!machine || !answers(machine)) throw TIMED_OUT;
    if (via && name !== this.joiner && !this.#isRelayed(machine, via())) throw NO_AGENT;
    // The one SSH connection of a run does not outlive a reboot.
    if ((this.#boots.get(machine) ?? machine.bootId) !== machine.bootId) throw TIMED_OUT;
    this.#boots.set(machine, machine.bootId);
    if (machine.hostKeyChanged) throw new Unreachable('its host key has changed', true);
    if (machine.refusesLogin) throw explainFailure(ssh.address, 'ops@host: Permission denied (publickey).');
    return machine;
  }

  #isRelayed(machine: Machine, relays: HostTarget[]): boolean {
    const agent = machine.units['garboard-agent']?.process;
    return relays.some(({ ip }) => {
      const relay = this.datacenter.at(ip);
      const service = relay && answers(relay) && running(relay, 'garboard-serve', this.now());
      return agent && !agent.hung && service && serviceAdmits(relay, service, machine, this.now());
    });
  }
}

const NO_AGENT = new Unreachable('its agent is not connected');
const TIMED_OUT = new Unreachable('connection timed out');
