import type { Budget } from '../core/limits.ts';
import { placeholder } from '../core/placeholders.ts';
import type { Report } from '../core/report.ts';
import { type Origin, Setting } from '../core/setting.ts';

export type Key = string | number;
/** Text is split at its dots. */
export type Target = string | readonly Key[];
export type Plain = string | Plain[] | { [key: string]: Plain | undefined };

export interface Entry {
  path: readonly Key[];
  value: Plain;
  /** It is one item of the list at `path`. */
  isItem: boolean;
  from: Origin;
  /** How it differs from the source, if it does. */
  why?: string;
}

const keysOf = (target: Target): readonly Key[] => (typeof target === 'string' ? target.split('.') : target);

/** For the report, where one line stands for every host and every label. */
export const shownPath = (path: readonly Key[]): string =>
  path
    .map((key, at) => (typeof key === 'number' ? '[]' : at > 0 ? `.${key}` : key))
    .join('')
    .replace(/(\.(?:labels|staticLabels))\..*/s, '$1');

export const defaultOf = (tool: string): Origin => ({ path: `${tool}'s default` });

export const OWN_DEFAULT = defaultOf('garboard');

/** The site file in the making: each value, with where it came from. */
export class Draft {
  readonly report: Report;
  readonly entries = new Map<string, Entry>();
  /** What each variable stands for. */
  readonly meanings = new Map<string, string>();
  /** Whether the site runs the source's Kubernetes version, and so knows the same feature gates. */
  keepsVersion = false;
  /** Whether the site is the source's own cluster, whose files and addresses stay. */
  keepsHosts = false;
  /** Whether the source is a cluster that runs, whose adoption has checks of its own. */
  isRunning = false;
  readonly #files: { target: Target; needs: Target }[] = [];
  readonly #budget: Budget;
  readonly #names = new Map<string, string>();
  readonly #uses = new Map<string, number>();

  constructor(report: Report, budget: Budget) {
    this.report = report;
    this.#budget = budget;
  }

  /** The first value for a key stands, so a format sets the other tool's defaults last. */
  set(target: Target, value: Plain, from: Origin, why?: string): void {
    const path = keysOf(target);
    this.#enter(JSON.stringify(path), { path, value, isItem: false, from, why });
  }

  append(target: Target, value: Plain, from: Origin, why?: string): void {
    const path = keysOf(target);
    this.#enter(JSON.stringify([path, value]), { path, value, isItem: true, from, why });
  }

  /** Sets a key to the setting's own text, or to a variable if the source does not set it. */
  carry(target: Target, setting: Setting, why?: string): void {
    const { text, data } = setting;
    if (text !== undefined) return this.set(target, text, setting, why);
    if (!data?.open || this.entryAt(target)) return;
    const variable = this.variable(setting.path, `the value of ${setting.path}`, setting);
    this.set(target, variable, setting, `${data.open}, so it is a variable`);
  }

  carryEach(target: Target, settings: Setting[]): void {
    for (const setting of settings) if (setting.text !== undefined) this.append(target, setting.text, setting);
  }

  /** The same secret gets the same variable. */
  carrySecret(target: Target, setting: Setting, name: string, meaning: string): void {
    if (!setting.isSet) return;
    const { text = setting } = setting;
    const isVariable = typeof text === 'string' && text === placeholder(text.slice(1, -1));
    if (isVariable) this.set(target, text, setting);
    else this.set(target, this.variable(name, meaning, text), setting, 'a secret becomes a variable');
  }

  /** For a file on the old hosts, or text that the site wants in a file. It is kept only if the key `needs` is. */
  carryFile(
    target: Target,
    setting: Setting,
    { name, holds, needs }: { name: string; holds: string; needs?: Target },
  ): void {
    if (!setting.isSet) return;
    const file = this.variable(name, `the path of a file on this machine with ${holds}`);
    this.set(target, file, setting, 'the site names a file on this machine, so its path is a variable');
    if (needs) this.#files.push({ target, needs });
  }

  /** The checks cannot see a file that is a variable, and so leave it when they take out the rest of its section. */
  dropLoneFiles(): void {
    for (const { target, needs } of this.#files) {
      const entry = this.entryAt(target);
      if (!entry || this.entryAt(needs)) continue;
      this.remove(target);
      this.report.add('dropped', entry.from, `the site has no ${shownPath(keysOf(needs))}`);
    }
  }

  /** A variable whose name is like `wish`. Those with another `identity` get a number. */
  variable(wish: string, meaning: string, identity: string | Setting = meaning): string {
    const base = wish
      .toUpperCase()
      .replace(/[^A-Z0-9]+/g, '_')
      .replace(/^_|_$/g, '')
      .replace(/^(?![A-Z])/, 'HOST_');
    const key = `${base}\n${typeof identity === 'string' ? identity : JSON.stringify(identity.place)}`;
    const known = this.#names.get(key);
    if (known) return placeholder(known);
    const use = (this.#uses.get(base) ?? 0) + 1;
    // No wish holds two underscores, so a numbered name is never another's.
    const name = use === 1 ? base : `${base}__${use}`;
    this.#uses.set(base, use);
    this.#names.set(key, name);
    this.meanings.set(name, meaning);
    return placeholder(name);
  }

  entryAt(target: Target): Entry | undefined {
    return this.entries.get(JSON.stringify(keysOf(target)));
  }

  remove(target: Target): void {
    this.entries.delete(JSON.stringify(keysOf(target)));
  }

  textAt(target: Target): string | undefined {
    const { value } = this.entryAt(target) ?? {};
    return typeof value === 'string' ? value : undefined;
  }

  #enter(key: string, entry: Entry): void {
    const { from, path, value } = entry;
    this.#budget.spend('settings', 1, from.place ?? from.path);
    const text = JSON.stringify(value);
    this.#budget.spend('bytes', key.length + text.length, from.place ?? from.path);
    if (from instanceof Setting) from.settle();
    const first = this.entries.get(key);
    if (!first) return void this.entries.set(key, entry);
    if (!from.place || from === first.from) return;
    if (JSON.stringify(first.value) === text) this.report.add('carried', from, undefined, shownPath(path));
    else this.report.add('dropped', from, `${first.from.path} sets ${path.at(-1)} to a different value`);
  }
}
