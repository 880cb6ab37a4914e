import type { Data } from './data.ts';
import { isForOtherNetwork, LOSSES, type Loss, lossOfChanged, lossOfDropped } from './losses.ts';
import { withReferences } from './placeholders.ts';
import { type Origin, Setting } from './setting.ts';

export type ImportOutcome = 'carried' | 'changed' | 'dropped';

export interface ReportEntry {
  outcome: ImportOutcome;
  /** What will mean something else in the new cluster. Such entries come first. */
  loss?: Loss;
  /** The setting in the source. `[]` stands for any item of a list. */
  from: string;
  /** The key of the site file. */
  to?: string;
  why?: string;
  /** Of its first occurrence. A default has none. */
  file?: string;
  line?: number;
  /** How often it occurs, as on several hosts. */
  count: number;
}

const OUTCOMES: ImportOutcome[] = ['carried', 'changed', 'dropped'];

/** Nothing is lost with a feature that was switched off. Anonymous access is on unless it is. */
function isOff({ path, data }: Origin & { data?: Data }): boolean {
  const { text = '' } = (data?.value instanceof Map ? data.value.get('enabled') : data) ?? {};
  return /^(false|no|off)$/i.test(text.trim()) && !/anonymous|allow.priv/i.test(path);
}

/** What became of each setting. It names settings and holds no values of its own accord, since any may be a secret. */
export class Report {
  readonly #entries = new Map<string, ReportEntry>();
  readonly #watched: Setting[] = [];
  readonly #closers: (() => void)[] = [];

  add(outcome: ImportOutcome, origin: Origin, why?: string, to?: string): void {
    const ofDropped = outcome === 'dropped' && !isOff(origin) ? lossOfDropped(origin.path) : undefined;
    this.#add(outcome, origin, { why, to, loss: outcome === 'changed' ? lossOfChanged(to) : ofDropped });
  }

  /** For a loss that the setting's name does not show. */
  lose(loss: Loss, outcome: ImportOutcome, origin: Origin, why: string): void {
    this.#add(outcome, origin, { why, loss });
  }

  #add(outcome: ImportOutcome, origin: Origin, { why, to, loss }: Pick<ReportEntry, 'why' | 'to' | 'loss'>): void {
    if (origin instanceof Setting) origin.settle();
    const from = origin.path.replace(/\[\d+\]/g, '[]');
    const key = [outcome, from, to, why, loss].join('\n');
    const known = this.#entries.get(key);
    if (known) {
      known.count++;
      return;
    }
    this.#entries.set(key, {
      outcome,
      ...(loss && { loss }),
      from: withReferences(from),
      ...(to && { to: withReferences(to) }),
      ...(why && { why: withReferences(why) }),
      ...(origin.place && { file: origin.place.file, line: origin.place.line }),
      count: 1,
    });
  }

  /** For what garboard does by itself, in the same way or another. */
  note(outcome: ImportOutcome, setting: Setting, why: string): void {
    if (setting.isSet) this.add(outcome, setting, why);
  }

  /** Reports whatever of it is not yet accounted for. */
  drop(setting: Setting, why?: string): void {
    for (const leftover of setting.leftovers()) this.add('dropped', leftover, why ?? leftover.trouble);
  }

  /** Drops at the end whatever of it no format has read. */
  watch(setting: Setting): Setting {
    this.#watched.push(setting);
    return setting;
  }

  beforeClosing(work: () => void): void {
    this.#closers.push(work);
  }

  /** `driver` is the site's pod network. */
  close(driver: string | undefined): ReportEntry[] {
    for (const work of this.#closers) work();
    for (const setting of this.#watched) this.drop(setting);
    const entries = [...this.#entries.values()];
    for (const entry of entries)
      if (entry.outcome === 'dropped' && isForOtherNetwork(entry.from, driver)) delete entry.loss;
    return [
      ...LOSSES.flatMap((loss) => entries.filter((entry) => entry.loss === loss)),
      ...OUTCOMES.flatMap((outcome) => entries.filter((entry) => !entry.loss && entry.outcome === outcome)),
    ];
  }
}
