import { MAX_DEPTH } from '../../yaml/limits.ts';
import { badSource } from '../core/bad-source.ts';
import {
  checkedSize,
  type Data,
  dataAt,
  isScalar,
  mapChildren,
  openData,
  plainOf,
  scalarData,
  tooDeep,
  whyOpen,
} from '../core/data.ts';
import type { Budget } from '../core/limits.ts';
import { parseLiteral } from './literal.ts';

const REFERENCE = /\{\{\s*([A-Za-z_][\w.]*)\s*\}\}/;
const NOT_PLAIN = 'it uses Jinja other than a plain variable reference';

/** Fills in `{{ name }}` and `{{ name.key }}` for one host. A value with any other Jinja is open. */
export class Resolver {
  readonly #lookUp: (name: string) => Data | undefined;
  readonly #budget: Budget;
  readonly #done = new Map<string, Data | undefined>();
  readonly #trail: string[] = [];

  constructor(lookUp: (name: string) => Data | undefined, budget: Budget) {
    this.#lookUp = lookUp;
    this.#budget = budget;
  }

  variable(name: string): Data | undefined {
    if (this.#done.has(name)) return this.#done.get(name);
    const data = this.#lookUp(name);
    if (!data) return undefined;
    if (this.#trail.includes(name)) {
      const cycle = [...this.#trail.slice(this.#trail.indexOf(name)), name].join(', ');
      throw badSource(data.place, `the variables form a cycle of references: ${cycle}`, 'Give one of them a value.');
    }
    if (this.#trail.push(name) > MAX_DEPTH) throw tooDeep(data.place, 'references form a cycle or');
    const resolved = asStructure(this.#resolve(data), this.#budget);
    this.#trail.pop();
    this.#done.set(name, resolved);
    return resolved;
  }

  #resolve(data: Data): Data {
    this.#budget.spend('steps', 1, data.place);
    if (!data.hasTemplate) return data;
    this.#budget.spend('values', 1, data.place);
    return isScalar(data) ? this.#fill(data) : mapChildren(data, (child) => this.#resolve(child));
  }

  #fill({ text, place }: Data): Data {
    this.#budget.spend('bytes', text.length, place);
    // The odd pieces are the names.
    const pieces = text.split(REFERENCE);
    if (pieces.some((piece, index) => index % 2 === 0 && /\{[{%#]/.test(piece))) return openData(place, NOT_PLAIN);
    let filled = '';
    for (const [index, piece] of pieces.entries()) {
      const [name = '', ...keys] = index % 2 === 0 ? [] : piece.split('.');
      const target = name ? dataAt(this.variable(name), ...keys) : scalarData(place, piece);
      if (!target) return openData(place, `it refers to ${piece}, which these files do not set`);
      if (name && pieces.length === 3 && pieces[0] === '' && pieces[2] === '') return { ...target, place };
      this.#budget.spend('bytes', target.size, place);
      const open = whyOpen(target);
      if (open) return openData(place, open);
      checkedSize(filled.length + target.size, place);
      filled += isScalar(target) ? target.text : JSON.stringify(plainOf(target));
    }
    return scalarData(place, filled);
  }
}

/** Text that spells a list or a map counts as one, as it does for the roles that read it. */
export function asStructure(data: Data, budget: Budget): Data {
  return (/^\s*[[{]/.test(data.text) && parseLiteral(data.text.trim(), data.place, budget, 'either')) || data;
}
