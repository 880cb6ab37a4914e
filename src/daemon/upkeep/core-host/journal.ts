import { randomUUID } from 'node:crypto';
import type { HistoryEntry } from '../../../run/history.ts';
import { RELEASE } from '../../../util/release.ts';
import { isoTime } from '../../../util/time.ts';
import type { Surroundings } from './surroundings.ts';

/** For renewals, and as many for the rest, which a large cluster's renewals would else push out. */
const MAX_ENTRIES = 100;
const MAX_CHARACTERS = 300;

export const operatorOn = (host: string): string => `the daemon on ${host}`;

/** What this host's daemon did by itself, in the format of `garboard history`. */
export class Journal {
  readonly #around: Surroundings;
  #entries: HistoryEntry[];
  #isSaved = true;

  constructor(around: Surroundings, entries: HistoryEntry[] = []) {
    this.#around = around;
    this.#entries = entries;
  }

  noteRenewal(command: string, now: number): void {
    this.note({ command, started: now, ended: now });
  }

  note({ command, started, ended, error }: { command: string; started: number; ended: number; error?: string }): void {
    const entry: HistoryEntry = {
      runId: randomUUID(),
      operator: operatorOn(this.#around.self),
      command,
      garboard: RELEASE,
      started: isoTime(started),
      ended: isoTime(ended),
      result: error ? 'failed' : 'done',
      steps: 1,
      error: error?.slice(0, MAX_CHARACTERS),
      automatic: true,
    };
    const all = [...this.#entries, entry];
    const newest = (ofRenewals: boolean): HistoryEntry[] =>
      all.filter((each) => each.command.startsWith('renew ') === ofRenewals).slice(-MAX_ENTRIES);
    this.#entries = [...newest(false), ...newest(true)];
    this.#isSaved = false;
    this.#around.log('upkeep', `${command}: ${error ?? 'done'}`);
  }

  has(command: string, started: number): boolean {
    return this.#entries.some((entry) => entry.command === command && entry.started === isoTime(started));
  }

  async save(): Promise<void> {
    if (this.#isSaved) return;
    this.#isSaved = true;
    await this.#around.save('history', { version: 1, runs: this.#entries });
  }
}
