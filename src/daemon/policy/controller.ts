import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiAccess } from '../../cluster/daemon/api-access.ts';
import { messageOf } from '../../errors/error.ts';
import { type Attachment, isAttached, readAttachments } from '../cni/attachments.ts';
import { type Reconciler, reconciler } from '../core/reconciler.ts';
import { ask } from '../core/tool.ts';
import { Api, type ApiObject } from '../kube/api.ts';
import { type Informer, inform, keyOf } from '../kube/informer.ts';
import type { RuleSet } from '../nftables/rule-set.ts';
import { type ApiPolicy, type Labels, type Pod, type Policy, podOf, policyOf } from './objects.ts';
import { NO_POLICY_RULES, type PolicyInputs, policyRules } from './rules.ts';

const NETWORKING = '/apis/networking.k8s.io/v1';
const ADMISSION_MS = 20_000;
/** Changes are gathered for a few times as long as the rules last took, so that a busy cluster does not take a whole core. */
const GATHERING = { factor: 3, minMs: 20, maxMs: 1000 };

export type OwnNetwork = () => Pick<PolicyInputs, 'node' | 'subnets' | 'probeAddresses'> | undefined;

/** Keeps this Node's rules in step with the cluster's NetworkPolicies. Until it knows the whole state, it changes nothing. */
export class PolicyController {
  readonly loop: Reconciler = reconciler('policies', () => this.#load());
  readonly #api: Api;
  readonly #rules: RuleSet;
  readonly #own: OwnNetwork;
  readonly #policies: Informer<Policy>;
  /** Watched only from the first policy on, since that costs every Node the changes of every pod. */
  #selected: { pods: Informer<Pod>; namespaces: Informer<Labels> } | undefined;
  /** By port. Pods that are starting are not in the CNI's cache yet. */
  readonly #admitted = new Map<string, Attachment>();
  #loadedPorts = '';
  #lastMs = 0;
  #isGathering = false;

  constructor(access: ApiAccess, rules: RuleSet, own: OwnNetwork) {
    this.#api = new Api(access);
    this.#rules = rules;
    this.#own = own;
    this.#policies = inform(this.#api, `${NETWORKING}/networkpolicies`, policyOf, this.#changed);
  }

  get informers(): Informer<unknown>[] {
    return [this.#policies, ...Object.values(this.#selected ?? {})];
  }

  /** A pod that has gone tells no one, and Flannel may start one before the gate is in its configuration. */
  noticeAttachments(): void {
    if (this.#selected && portsOf(this.#attachments()) !== this.#loadedPorts) this.loop.trigger();
  }

  /** Returns once the loaded rules cover a pod that is starting, with every policy that the API had at the call. */
  async admit(attachment: Attachment): Promise<void> {
    const deadline = performance.now() + ADMISSION_MS;
    for (;;) {
      const reason = await this.#whyNotCurrent(attachment).catch(messageOf);
      if (!reason) break;
      if (performance.now() > deadline) throw new Error(reason);
      await sleep(200);
    }
    // What answers a former owner of the address would count as an answer to this pod. It fails where it finds nothing.
    for (const address of attachment.addresses) await ask('conntrack', ['--delete', '--orig-src', address]);
    this.#admitted.set(attachment.port, attachment);
    await this.loop.run();
  }

  async #whyNotCurrent({ pod: key, uid }: Attachment): Promise<string | undefined> {
    const namespace = key.replace(/\/.*/, '');
    const live: ApiPolicy[] = [];
    await this.#api.list<ApiPolicy>(`${NETWORKING}/namespaces/${namespace}/networkpolicies`, (raw) => live.push(raw));
    const known = [...this.#policies.items.values()].filter((policy) => policy.namespace === namespace);
    const agrees =
      live.length === known.length &&
      live.every((raw) => this.#policies.items.get(keyOf(raw.metadata))?.version === policyOf(raw).version);
    if (!agrees || this.informers.some(({ isSynced, error }) => !isSynced || error))
      return 'the daemon has not caught up with the API';
    if (this.#policies.items.size === 0) return undefined;
    const isKnown = this.#selected?.pods.items.get(key)?.uid === uid && this.#selected.namespaces.items.has(namespace);
    return isKnown && this.#own() ? undefined : `the API has not told this Node of the pod ${key}`;
  }

  readonly #changed = (): void => {
    if (this.#policies.items.size > 0)
      this.#selected ??= {
        pods: inform(this.#api, '/api/v1/pods?fieldSelector=spec.nodeName!=', podOf, this.#changed),
        namespaces: inform(this.#api, '/api/v1/namespaces', labelsOf, this.#changed),
      };
    const { factor, minMs, maxMs } = GATHERING;
    if (this.#isGathering) return;
    this.#isGathering = true;
    setTimeout(
      () => {
        this.#isGathering = false;
        this.loop.trigger();
      },
      Math.min(maxMs, minMs + factor * this.#lastMs),
    );
  };

  #attachments(): Attachment[] {
    for (const [port, attachment] of this.#admitted) if (!isAttached(attachment)) this.#admitted.delete(port);
    const all = [...readAttachments().filter(({ port }) => !this.#admitted.has(port)), ...this.#admitted.values()];
    // The link of a pod that has gone may outlast its address for a moment, and the newer claim is the true one.
    return all.filter(({ addresses }, index) =>
      all.slice(index + 1).every((later) => !later.addresses.some((address) => addresses.includes(address))),
    );
  }

  async #load(): Promise<void> {
    const started = performance.now();
    const attachments = this.#attachments();
    await this.#rules.load(this.#text(attachments));
    this.#loadedPorts = portsOf(attachments);
    this.#lastMs = performance.now() - started;
  }

  #text(attachments: Attachment[]): string | undefined {
    if (this.#policies.isSynced && this.#policies.items.size === 0) return NO_POLICY_RULES;
    const own = this.#own();
    if (!own || !this.#selected || !this.informers.every(({ isSynced }) => isSynced)) return undefined;
    const { pods, namespaces } = this.#selected;
    const policies = [...this.#policies.items.values()];
    return policyRules({ ...own, attachments, policies, pods: pods.items, namespaces: namespaces.items });
  }
}

const labelsOf = ({ metadata }: ApiObject): Labels => metadata.labels ?? {};

const portsOf = (attachments: Attachment[]): string => attachments.map(({ port }) => port).join();
