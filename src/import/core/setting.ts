import type { Place } from '../../errors/site-error.ts';
import { unique } from '../../util/lists.ts';
import { withCommas } from '../../util/words.ts';
import { badSource } from './bad-source.ts';
import { type Data, isScalar, listOf, mapOf, scalarData } from './data.ts';
import { MAX_ITEMS } from './limits.ts';

/** Where something in the site file came from. A default of the other tool has no place. */
export interface Origin {
  readonly path: string;
  readonly place?: Place;
}

/**
 * A value of the source, or the lack of one, as a format reads it. It remembers which of its parts the report has
 * accounted for, so that the rest can be listed.
 */
export class Setting implements Origin {
  readonly path: string;
  readonly data: Data | undefined;
  readonly #parent: Setting | undefined;
  #children: Map<string, Setting> | undefined;
  #state: 'unread' | 'partly' | 'settled' = 'unread';
  #misfit: string | undefined;

  constructor(path: string, data: Data | undefined, parent?: Setting) {
    this.path = path;
    this.data = data;
    this.#parent = parent;
  }

  get place(): Place | undefined {
    return this.data?.place;
  }

  get isSet(): boolean {
    return this.data !== undefined && !this.data.isEmpty;
  }

  /** Why it could not be read as the format wanted it. */
  get trouble(): string | undefined {
    return this.data?.open ?? this.#misfit;
  }

  /** Undefined unless it is one known value. */
  get text(): string | undefined {
    if (this.data && !isScalar(this.data)) this.#doesNotFit('it is not a single value');
    return this.data?.text.trim() || undefined;
  }

  get toggle(): boolean | undefined {
    const text = this.text ?? '';
    if (/^(true|yes|on|y|1)$/i.test(text)) return true;
    if (/^(false|no|off|n|0)$/i.test(text)) return false;
    this.#doesNotFit('it is neither true nor false');
    return undefined;
  }

  get(...keys: string[]): Setting {
    return keys.reduce<Setting>((setting, key) => {
      const map = mapOf(setting.data);
      if (!map) setting.#doesNotFit('it is not a map');
      return setting.#child(setting.path ? `${setting.path}.${key}` : key, map?.get(key));
    }, this);
  }

  entries(): [string, Setting][] {
    const map = mapOf(this.data);
    if (!map) this.#doesNotFit('it is not a map');
    return [...(map?.keys() ?? [])].map((key) => [key, this.get(key)]);
  }

  items(): Setting[] {
    const list = listOf(this.data);
    if (!list) this.#doesNotFit('it is not a list');
    return (list ?? []).map((item, index) => this.#child(`${this.path}[${index}]`, item));
  }

  /** The items of a list, or of text with commas between them. */
  words(): Setting[] {
    if (listOf(this.data)) return this.items();
    const words = this.text?.split(',') ?? [];
    return words.flatMap((word, index) => (word.trim() ? this.part(`${this.path}[${index}]`, word) : []));
  }

  /** A piece of its text, which the report accounts for under a name of its own. */
  part(path: string, text: string): Setting {
    const part = this.#child(path, this.data && scalarData(this.data.place, text));
    part.#markAbove();
    return part;
  }

  /** The report has what there is to say about it. */
  settle(): void {
    this.#state = 'settled';
    this.#markAbove();
  }

  /** Its largest parts that hold something and are not settled. A whole document is too large to be one. */
  leftovers(): Setting[] {
    if (!this.data || !this.isSet || this.#state === 'settled') return [];
    if (this.#state === 'unread' && this.path) return [this];
    const own = mapOf(this.data) ? this.entries().map(([, child]) => child) : listOf(this.data) ? this.items() : [];
    return unique([...own, ...(this.#children?.values() ?? [])]).flatMap((child) => child.leftovers());
  }

  #child(path: string, data: Data | undefined): Setting {
    if (!data) return new Setting(path, undefined);
    this.#children ??= new Map();
    const child = this.#children.get(path) ?? new Setting(path, data, this);
    if (this.#children.set(path, child).size > MAX_ITEMS) {
      const message = `${this.path} has more than the limit of ${withCommas(MAX_ITEMS)} items`;
      throw badSource(data.place, message, 'Check that this is the right file.');
    }
    return child;
  }

  #doesNotFit(why: string): void {
    if (!this.isSet) return;
    this.#misfit ??= why;
    this.#markAbove();
  }

  #markAbove(): void {
    for (let above = this.#parent; above && above.#state === 'unread'; above = above.#parent) above.#state = 'partly';
  }
}

export const UNSET = new Setting('', undefined);

export const firstSet = (...settings: Setting[]): Setting => settings.find(({ isSet }) => isSet) ?? UNSET;
