import { buffer } from 'node:stream/consumers';
import { BLOCK, fileHeaderIn, spaceFor } from '../system/tar.ts';
import { altered, truncated } from './refusals.ts';

/** Reads a tar of plain files in order. It is stricter than a tar library, which skips what it cannot read. */
export class Archive {
  readonly label: string;
  readonly #source: AsyncIterator<Buffer>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>, label: string) {
    this.#source = source[Symbol.asyncIterator]();
    this.label = label;
  }

  /** Up to a block of what comes next, which stays to be read. */
  async peek(): Promise<Buffer> {
    while (this.#held.length < BLOCK) {
      const next = await this.#source.next();
      if (next.done) break;
      this.#held = Buffer.concat([this.#held, next.value]);
    }
    return this.#held.subarray(0, BLOCK);
  }

  /** Reads the next header, which must be that of `name`, and returns the entry's size. */
  async open(name: string): Promise<number> {
    const header = fileHeaderIn(await buffer(this.#take(BLOCK)));
    if (header?.path !== name || header.size === undefined) {
      throw altered(this.label, `${name} is missing or at the wrong position in the archive`);
    }
    return header.size;
  }

  async *content(size: number): AsyncGenerator<Buffer> {
    yield* this.#take(size);
    for await (const padding of this.#take(spaceFor(size) - BLOCK - size)) this.#requireZeros(padding);
  }

  /** Reads to the very end, since age proves its last chunk only there. */
  async end(): Promise<void> {
    for await (const marker of this.#take(2 * BLOCK)) this.#requireZeros(marker);
    for (let rest = await this.#next(Infinity); rest; rest = await this.#next(Infinity)) this.#requireZeros(rest);
  }

  /** The source may have failed while it read ahead, which must not hide why the reading ended. */
  async close(): Promise<void> {
    await this.#source.return?.().catch(() => {});
  }

  async *#take(size: number): AsyncGenerator<Buffer> {
    for (let left = size; left > 0; ) {
      const chunk = await this.#next(left);
      if (!chunk) throw truncated(this.label);
      left -= chunk.length;
      yield chunk;
    }
  }

  async #next(maxBytes: number): Promise<Buffer | undefined> {
    while (this.#held.length === 0) {
      const next = await this.#source.next();
      if (next.done) return undefined;
      this.#held = next.value;
    }
    const chunk = this.#held.subarray(0, maxBytes);
    this.#held = this.#held.subarray(chunk.length);
    return chunk;
  }

  #requireZeros(bytes: Buffer): void {
    if (bytes.some((byte) => byte !== 0)) throw altered(this.label, 'it has data outside its entries');
  }
}
