import { HOUR_MS } from '../../../util/time.ts';
import { hasLiveMembership } from './chore-rules.ts';
import { withClusterLock } from './cluster-lock.ts';
import type { Journal } from './journal.ts';
import type { Lookout } from './lookout.ts';
import type { Surroundings } from './surroundings.ts';
import { lifetimeIn, newestReportOf, type View } from './view.ts';

/** `sinceLastMs`: since that host last had a turn here. */
export function whyNoTurn(view: View, host: string, sinceLastMs = Number.POSITIVE_INFINITY): string | undefined {
  if (newestReportOf(view)?.held.includes(host)) return `${host} is held`;
  // Else one host could keep the lock from everybody.
  if (sinceLastMs < Math.min(HOUR_MS, lifetimeIn(view.record) / 10)) return `${host} has just had a turn`;
  // A kubelet that starts with no API does not know its pods.
  const isApiUp = Object.values(view.reports).some(({ apiServer }) => apiServer?.isReady);
  return isApiUp && hasLiveMembership(view) ? undefined : "the API is down, or etcd's members are changing";
}

/** Lets one Node at a time restart its kubelet, by holding the lock for it. A refusal is an error that gives the reason. */
export class Turns {
  readonly #around: Surroundings;
  readonly #lookout: Lookout;
  readonly #journal: Journal;
  readonly #lastAt = new Map<string, number>();
  #isTaken = false;

  constructor(around: Surroundings, lookout: Lookout, journal: Journal) {
    this.#around = around;
    this.#lookout = lookout;
    this.#journal = journal;
  }

  async grant(host: string, turn: () => Promise<void>): Promise<void> {
    const [around, { view }, last] = [this.#around, this.#lookout, this.#lastAt.get(host)];
    if (!view || this.#isTaken) throw new Error("it is another host's turn");
    const objection = whyNoTurn(view, host, last === undefined ? undefined : around.uptime() - last);
    if (objection) throw new Error(objection);
    const command = `restart the kubelet on ${host}`;
    const now = (): number => this.#lookout.now() ?? around.clock();
    this.#isTaken = true;
    await withClusterLock(around, view.record, command, async () => {
      const started = now();
      this.#lastAt.set(host, around.uptime());
      await turn();
      this.#journal.noteRenewal(`renew the certificate that the kubelet on ${host} shows, by a restart`, started);
    }).finally(() => (this.#isTaken = false));
    if (this.#lastAt.get(host) === last) throw new Error('it could not take the lock');
  }
}
