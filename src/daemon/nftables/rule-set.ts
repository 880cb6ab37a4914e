import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { NETWORK_RUNTIME } from '../../cluster/daemon/network-daemon.ts';
import { writeAtomically } from '../../system/files.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';

/** Tables of nftables that the daemon owns. It loads them when they change, and again when something else has touched them. */
export class RuleSet {
  readonly #name: string;
  readonly #saved: string;
  #wanted: string | undefined;
  /** The text that was loaded, and how nft then listed it. */
  #loaded: { text: string; listing: string } | undefined;

  /** From `saved`, a new process can repair the rules before it has heard from the API. */
  constructor(name: string, saved: string) {
    this.#name = name;
    this.#saved = saved;
    this.#wanted = existsSync(saved) ? readFileSync(saved, 'utf8') : undefined;
  }

  /** `text` is from `replacing`. Without it, the last one stands. */
  async load(text = this.#wanted): Promise<void> {
    if (text === undefined || text === this.#loaded?.text) return;
    // A child's standard input is a socket, which some releases of nft refuse to read.
    const file = `${NETWORK_RUNTIME}/${this.#name}.loading`;
    await writeFile(file, text);
    await tool('nft', ['-f', file]);
    const isNew = text !== this.#wanted;
    this.#wanted = text;
    const listing = await listingOf(text);
    if (listing === undefined) throw new Error('the rules were removed as soon as they were loaded');
    this.#loaded = { text, listing };
    // A full disk must not keep pods from starting.
    if (isNew) await writeAtomically(this.#saved, text, 0o600).catch((error: Error) => log(this.#name, error.message));
  }

  /** If not, the next `load` loads them again. */
  async isIntact(): Promise<boolean> {
    const loaded = this.#loaded;
    if (!loaded) return this.#wanted === undefined;
    if ((await listingOf(loaded.text)) === loaded.listing || loaded !== this.#loaded) return true;
    log(this.#name, 'something else removed or changed the rules: loading them again');
    this.#loaded = undefined;
    return false;
  }
}

/** Undefined if a table is missing. It leaves out the sets' elements, which may be many thousands. */
async function listingOf(text: string): Promise<string | undefined> {
  const tables = [...text.matchAll(/^table (\S+) (\S+) \{$/gm)];
  const listings = await Promise.all(
    tables.map(([, family = '', name = '']) => ask('nft', ['--terse', 'list', 'table', family, name])),
  );
  return listings.includes('') ? undefined : listings.join('');
}
