import { sha256Of } from '../system/digest.ts';

/** Enough of a digest to tell a host which texts to leave out. */
const SHORT = 16;

/** The texts of garboard's files that hosts have sent in this run. Most are the same on every host, and in every round. */
export class KnownTexts {
  readonly #texts = new Map<string, string>();
  readonly #lastOf = new Map<string, string>();
  #lastOfAny = '';

  /** The digests of what the host had last, or else of what another has. */
  digestsFor(host: string): string {
    return this.#lastOf.get(host) ?? this.#lastOfAny;
  }

  /** `sent` is by path, and so are `digests` and the result. A host's word for a text's digest is not taken. */
  complete(host: string, digests: Map<string, string>, sent: Map<string, string>): Map<string, string> {
    for (const text of sent.values()) {
      const digest = sha256Of(text);
      if (!this.#texts.has(digest)) this.#texts.set(digest, text);
    }
    const texts = new Map(sent);
    const known: string[] = [];
    for (const [path, digest] of digests) {
      const text = this.#texts.get(digest);
      if (text === undefined) continue;
      texts.set(path, text);
      known.push(digest.slice(0, SHORT));
    }
    this.#lastOfAny = known.join(' ');
    this.#lastOf.set(host, this.#lastOfAny);
    return texts;
  }
}
