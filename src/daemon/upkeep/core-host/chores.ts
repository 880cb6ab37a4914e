import { fits } from '../../../cluster/upkeep/quota.ts';
import type { HostAddress } from '../../../cluster/upkeep/settings.ts';
import { messageOf } from '../../../errors/error.ts';
import { byName, namesOf } from '../../../util/compare.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../util/time.ts';
import {
  type Defragmentation,
  defragmentationFor,
  memberIdOf,
  mustRestartApiServer,
  whyNotPause,
} from './chore-rules.ts';
import { type ClusterLock, withClusterLock } from './cluster-lock.ts';
import type { Journal } from './journal.ts';
import type { Lookout } from './lookout.ts';
import type { Surroundings } from './surroundings.ts';
import type { View } from './view.ts';

/** Time for watchers to read the history that is about to go, and for the alarm to be told. */
const ALARM_WAIT_MS = 30_000;
const RETRY_MS = 5 * MINUTE_MS;
const RETURN_MS = 3 * MINUTE_MS;

interface Attempt {
  at: number;
  members: string;
  isDone: boolean;
  /** The revision whose data still filled the quota. */
  tooLarge?: number;
}

/** In name order, since the leader changes with each attempt. */
const membersIn = ({ members }: Defragmentation): string => namesOf(members.toSorted(byName));

/** The two things that a daemon changes in the control plane, under the lock. */
export class Chores {
  readonly #around: Surroundings;
  readonly #lookout: Lookout;
  readonly #journal: Journal;
  #fullSince: number | undefined;
  /** When NOSPACE was last seen, and how often this host has cleared it since it last stayed away. */
  readonly #alarm = { seenAt: 0, clearings: 0 };
  #lastDefragmentation: Attempt | undefined;
  #lastRestart = Number.NEGATIVE_INFINITY;

  constructor(around: Surroundings, lookout: Lookout, journal: Journal) {
    this.#around = around;
    this.#lookout = lookout;
    this.#journal = journal;
  }

  async pass(view: View): Promise<void> {
    const around = this.#around;
    const work = defragmentationFor(view, around.settings().etcd);
    this.#fullSince = work?.isFull ? (this.#fullSince ?? view.at) : undefined;
    if (Object.values(view.members).some(({ alarms }) => alarms.includes('NOSPACE'))) this.#alarm.seenAt = view.at;
    if (view.at - this.#alarm.seenAt > RETRY_MS) this.#alarm.clearings = 0;
    if (work && this.#isTimeFor(work, view.at))
      return withClusterLock(around, view.record, 'defragment etcd', (lock) => this.#defragment(lock, view));
    if (mustRestartApiServer(view, around.settings()) && view.at - this.#lastRestart > HOUR_MS)
      return withClusterLock(around, view.record, 'restart its API server', (lock) => this.#restart(lock, view));
  }

  /** An alarm that was not cured stays so until something is deleted, or another member can be defragmented. */
  #isTimeFor(work: Defragmentation, at: number): boolean {
    if (work.isFull && at - (this.#fullSince ?? at) < ALARM_WAIT_MS) return false;
    const last = this.#lastDefragmentation;
    if (!last) return true;
    if (!last.isDone) return at - last.at >= RETRY_MS;
    if (!work.isFull) return at - last.at >= HOUR_MS;
    if (last.members !== membersIn(work)) return at - last.at >= MINUTE_MS;
    if (last.tooLarge === work.revision) return at - last.at >= DAY_MS;
    // A full member that this host cannot reach raises the alarm again as soon as it is cleared.
    return at - last.at >= Math.min(HOUR_MS, MINUTE_MS * 4 ** this.#alarm.clearings);
  }

  /** What was seen before the lock may have been half way through a run. */
  async #lookAgain(before: View): Promise<View | undefined> {
    const view = await this.#lookout.look();
    return view?.record.serial === before.record.serial && view.record.epoch === before.record.epoch ? view : undefined;
  }

  async #defragment(lock: ClusterLock, before: View): Promise<void> {
    const { etcd: settings } = this.#around.settings();
    const view = await this.#lookAgain(before);
    const work = view && defragmentationFor(view, settings);
    if (!work) return;
    const command = `defragment etcd on ${namesOf(work.members)}${work.isFull ? ', and clear its alarm NOSPACE' : ''}`;
    const outcome: Omit<Attempt, 'at'> = { members: membersIn(work), isDone: false };
    await this.#noting(command, async () => {
      const own = this.#around.etcd(view.record.voters.find(({ name }) => name === view.self)?.ip ?? '');
      if (work.isFull && settings.mayCompact) await own.compact(work.revision);
      for (const member of work.members) await this.#defragmentOne(lock, view, member);
      outcome.isDone = true;
      if (!work.isFull) return;
      const states = Object.values(await this.#lookout.readMembers(view.record));
      if (states.length === 0) throw new Error('etcd has lost its quorum meanwhile');
      if (!states.every(({ dbBytes }) => fits(dbBytes, settings.quota ?? Number.POSITIVE_INFINITY))) {
        outcome.tooLarge = work.revision;
        throw new Error('the data still fills the quota: delete some, or raise etcd.quota');
      }
      lock.require();
      await own.clearAlarm('NOSPACE');
      this.#alarm.clearings++;
    });
    this.#lastDefragmentation = { at: this.#around.uptime(), ...outcome };
  }

  async #defragmentOne(lock: ClusterLock, { record }: View, member: HostAddress): Promise<void> {
    const members = await this.#lookout.readMembers(record);
    const objection = whyNotPause(record, members, member.name);
    if (objection) throw new Error(objection);
    lock.require();
    const [client, state] = [this.#around.etcd(member.ip), members[member.name]];
    const successor = record.voters.find(({ name }) => name !== member.name && members[name]);
    if (state && successor && memberIdOf(state, member) === state.leaderId)
      await client.moveLeader(memberIdOf(state, successor) ?? '');
    await client.defragment();
    await this.#await(`the member on ${member.name}`, () => client.state().then(Boolean));
  }

  async #restart(lock: ClusterLock, before: View): Promise<void> {
    const around = this.#around;
    const view = await this.#lookAgain(before);
    if (!view || !mustRestartApiServer(view, around.settings())) return;
    await this.#noting(`restart the API server on ${around.self}, to renew the certificate in its memory`, async () => {
      lock.require();
      await around.restartApiServer(lock.runId);
      await this.#await('the API server', async () => (await around.readOwnFacts()).apiServer?.isReady === true);
    });
    this.#lastRestart = around.uptime();
  }

  async #await(what: string, isBack: () => Promise<boolean>): Promise<void> {
    const end = this.#around.uptime() + RETURN_MS;
    while (!(await isBack().catch(() => false))) {
      if (this.#around.uptime() > end) throw new Error(`${what} did not come back`);
      await this.#around.sleep(1000);
    }
  }

  async #noting(command: string, work: () => Promise<void>): Promise<void> {
    const now = (): number => this.#lookout.now() ?? this.#around.clock();
    const started = now();
    const error = await work().then(() => undefined, messageOf);
    this.#journal.note({ command, started, ended: now(), error });
  }
}
