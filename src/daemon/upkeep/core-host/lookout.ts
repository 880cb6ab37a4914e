import { unfinishedOperations } from '../../../cluster/in-progress.ts';
import type { EtcdState } from '../../../cluster/observed.ts';
import type { ClusterRecord } from '../../../cluster/record.ts';
import { isCore } from '../../../schema/roles.ts';
import { checkInIntervalOf } from '../renewal/protocol.ts';
import { checksIn } from './admission.ts';
import { type Agreement, agreedTime, toleranceOf } from './clock.ts';
import type { OwnFacts, PeerReport, Stranger, Surroundings } from './surroundings.ts';
import { compareRecords, lifetimeIn, type View } from './view.ts';

/** A host's check-in may come this much after its interval. */
const CHECK_IN_SLACK_MS = 15_000;

type Contribution = Pick<PeerReport, 'overdue' | 'told' | 'canTell'>;

/** Asks the other core hosts and etcd's members, and answers for this host. */
export class Lookout {
  readonly #around: Surroundings;
  readonly #contribution: () => Contribution;
  readonly #startedAt: number;
  /** By host: how far its clock was ahead of this host's uptime, and the uptime then. */
  readonly #clocks = new Map<string, { lead: number; at: number }>();
  /** The same for this host's clock, when the cluster last agreed with it. */
  #ownLead: number;
  #own: { facts: OwnFacts; record: ClusterRecord } | undefined;
  view: View | undefined;

  constructor(around: Surroundings, contribution: () => Contribution) {
    this.#around = around;
    this.#contribution = contribution;
    this.#startedAt = around.uptime();
    this.#ownLead = around.clock() - around.uptime();
  }

  /** The cluster's time. */
  now(): number | undefined {
    const { now, at = 0 } = this.view ?? {};
    return now === undefined ? undefined : now + this.#around.uptime() - at;
  }

  noteClock(host: string, clock: number): void {
    const at = this.#around.uptime();
    this.#clocks.set(host, { lead: clock - at, at });
  }

  report(): PeerReport | undefined {
    if (!this.#own) return undefined;
    const { facts, record } = this.#own;
    const clock = this.#around.clock();
    return {
      ...facts,
      ...this.#contribution(),
      version: { epoch: record.epoch, serial: record.serial },
      isBusy: unfinishedOperations({ cluster: { uid: '', name: '', record }, hosts: {} }).length > 0,
      held: record.held ?? [],
      clock,
      isSteady: Math.abs(clock - this.#around.uptime() - this.#ownLead) <= toleranceOf(lifetimeIn(record)),
      membersUp: Object.keys(this.view?.members ?? {}),
    };
  }

  async look(): Promise<View | undefined> {
    const [record, facts] = await Promise.all([this.#around.readRecord(), this.#around.readOwnFacts()]);
    this.#own = record && { record, facts };
    this.view = record && (await this.#gather(record));
    return this.view;
  }

  /** Those that do not reach a quorum are left out. */
  async readMembers({ voters }: ClusterRecord): Promise<Record<string, EtcdState>> {
    return Object.fromEntries(await answersOf(voters, ({ ip }) => this.#around.etcd(ip).state()));
  }

  async #gather(record: ClusterRecord): Promise<View> {
    const { self, uptime, askPeer } = this.#around;
    const peers = record.hosts.filter((host) => isCore(host) && host.name !== self);
    const [answers, members] = await Promise.all([
      answersOf(peers, async (peer) => ({ answer: await askPeer(peer), heardAt: uptime() })),
      this.readMembers(record),
    ]);
    const at = uptime();
    const own = this.report();
    const reports: View['reports'] = own ? { [self]: { ...own, membersUp: Object.keys(members) } } : {};
    for (const [name, { answer, heardAt }] of answers)
      if (!isStranger(answer)) reports[name] = { ...answer, clock: answer.clock + at - heardAt };
    const isRemoved = answers.some(
      ([, { answer }]) => isStranger(answer) && compareRecords(answer.unlistedAt, record) > 0,
    );
    const { now, isCertain } = this.#agree(record, reports, at) ?? {};
    const hasListened = at - this.#startedAt > checkInIntervalOf(lifetimeIn(record)) + CHECK_IN_SLACK_MS;
    return { self, record, at, now, awaitsClocks: !isCertain && !hasListened, reports, members, isRemoved };
  }

  #agree(record: ClusterRecord, reports: View['reports'], at: number): Agreement | undefined {
    const lifetimeMs = lifetimeIn(record);
    const others = [...this.#clocks]
      .filter(([name, heard]) => !reports[name] && at - heard.at < 3 * checkInIntervalOf(lifetimeMs))
      .map(([, { lead }]) => at + lead);
    const listed = { core: record.hosts.filter(isCore).length, all: record.hosts.filter(checksIn).length };
    const agreed = agreedTime({ core: Object.values(reports), others, listed }, toleranceOf(lifetimeMs));
    if (agreed && agreed.now === reports[this.#around.self]?.clock) this.#ownLead = agreed.now - at;
    return agreed;
  }
}

const isStranger = (answer: PeerReport | Stranger): answer is Stranger => 'unlistedAt' in answer;

async function answersOf<Host extends { name: string }, Answer>(
  hosts: Host[],
  ask: (host: Host) => Promise<Answer>,
): Promise<[name: string, answer: Answer][]> {
  const settled = await Promise.allSettled(
    hosts.map(async (host): Promise<[string, Answer]> => [host.name, await ask(host)]),
  );
  return settled.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
}
