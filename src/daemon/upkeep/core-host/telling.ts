import { messageOf } from '../../../errors/error.ts';
import { same } from '../../../util/compare.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { type Finding, findingsOf, hasLostSubject, keyOf } from './findings.ts';
import { messageFor } from './messages.ts';
import type { Surroundings, Told } from './surroundings.ts';
import { compareRecords, type View } from './view.ts';

/** Alertmanager takes an alert for over after five minutes with no word. */
const REPEAT_MS = MINUTE_MS;
/** For so long after a failure, the other hosts have their turn. */
const STAND_BACK_MS = 2 * MINUTE_MS;

export const mergeTold = (accounts: Told[]): Told =>
  Object.fromEntries(accounts.flatMap((told) => Object.entries(told)).toSorted(([, a], [, b]) => a.turn - b.turn));

/** Of the hosts that hear each other, one tells. */
export function tellerOf({ reports }: View): string | undefined {
  const ranked = Object.entries(reports).toSorted(
    ([aName, a], [bName, b]) =>
      Number(b.canTell) - Number(a.canTell) || compareRecords(b.version, a.version) || (aName < bName ? -1 : 1),
  );
  return ranked[0]?.[0];
}

/** The alerts that start or end, by key. `ripe` are the findings that do not hold, or have held for long enough. */
function newsOf(told: Told, ripe: Finding[], view: View, now: number): Told {
  const news: Told = {};
  for (const { holds, waitMs: _waitMs, ...alert } of ripe) {
    const last = told[keyOf(alert)];
    if (holds && !last?.isFiring)
      news[keyOf(alert)] = { turn: (last?.turn ?? 0) + 1, isFiring: true, alert, since: now };
  }
  const over = new Set(ripe.filter(({ holds }) => !holds).map(keyOf));
  for (const [key, last] of Object.entries(told))
    if (last.isFiring && (over.has(key) || hasLostSubject(last.alert, view)))
      news[key] = { ...last, turn: last.turn + 1, isFiring: false };
  return news;
}

/** Every core host follows the alerts, so that any can take over. */
export class Telling {
  readonly #around: Surroundings;
  /** By key, the uptime since which a condition has held. */
  #since = new Map<string, number>();
  #toldAt = Number.NEGATIVE_INFINITY;
  #failure: { at: number; reason: string } | undefined;
  told: Told;
  /** Those that are known, with `holds` true only once they have lasted. */
  findings: Finding[] = [];

  constructor(around: Surroundings, told: Told = {}) {
    this.#around = around;
    this.told = told;
  }

  canTell(): boolean {
    return !this.#failure || this.#around.uptime() - this.#failure.at > STAND_BACK_MS;
  }

  fault(): string | undefined {
    return this.canTell() ? undefined : `it cannot reach the webhook of alerts (${this.#failure?.reason})`;
  }

  async pass(view: View): Promise<void> {
    const before = this.told;
    this.told = mergeTold([before, ...Object.values(view.reports).map(({ told }) => told)]);
    const ripe = this.#ripen(view);
    if (!view.isRemoved && tellerOf(view) === view.self) await this.#tell(view, ripe);
    if (!same(before, this.told)) await this.#around.save('alerts', { version: 1, told: this.told });
  }

  #ripen(view: View): Finding[] {
    const all = findingsOf(view, this.#around.settings(), (key) => this.#since.has(key));
    this.#since = new Map(
      all
        .filter(({ holds }) => holds)
        .map(keyOf)
        .map((key) => [key, this.#since.get(key) ?? view.at]),
    );
    const hasLasted = (each: Finding): boolean =>
      view.at - (this.#since.get(keyOf(each)) ?? Number.POSITIVE_INFINITY) >= each.waitMs;
    this.findings = all.map((each) => ({ ...each, holds: hasLasted(each) }));
    return all.filter((each) => !each.holds || hasLasted(each));
  }

  async #tell(view: View, ripe: Finding[]): Promise<void> {
    const webhook = await this.#around.readWebhook();
    if (!webhook) return;
    const now = view.now ?? this.#around.clock();
    const news = newsOf(this.told, ripe, view, now);
    const told = { ...this.told, ...news };
    const firing = Object.values(told).filter(({ isFiring }) => isFiring);
    const isRepeated = webhook.format === 'alertmanager' && firing.length > 0 && view.at - this.#toldAt >= REPEAT_MS;
    if (Object.keys(news).length === 0 && !isRepeated) return;
    try {
      await this.#around.post(
        webhook,
        messageFor(webhook.format, String(view.record.settings.name), Object.values(news), firing, now),
      );
      [this.told, this.#toldAt, this.#failure] = [told, view.at, undefined];
    } catch (error) {
      this.#failure = { at: this.#around.uptime(), reason: messageOf(error) };
      this.#around.log('alerts', this.fault() ?? '');
    }
  }
}
