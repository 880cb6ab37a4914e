import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { MARK } from './process.ts';

/** bash parses a whole group before it runs any of it, so a script that is cut short does nothing. */
export function wrap(script: string): string {
  const group = `{\necho ${MARK}\n${script}\nexit\n}\n`;
  // By itself bash would read a pipe one byte at a time, so as to leave the payload in it.
  return `{ eval "$(dd bs=${Buffer.byteLength(group)} count=1 iflag=fullblock status=none)"; exit; }\n${group}`;
}

/**
 * A script and its payload. They are sent without waiting to see whether the session starts, and a payload can be read
 * only once, so what has been read is kept for the next session until one does.
 */
export class Input {
  readonly #script: string;
  readonly #payload: AsyncIterator<Buffer> | undefined;
  readonly #kept: Promise<IteratorResult<Buffer>>[] = [];
  #isKeeping = true;
  #reader: Writable | undefined;

  constructor(script: string, payload?: AsyncIterable<Buffer>) {
    this.#script = script;
    this.#payload = payload?.[Symbol.asyncIterator]();
  }

  sendTo(stdin: Writable): void {
    this.#reader = stdin;
    // A script may exit without reading its input; its exit code tells the story.
    pipeline(Readable.from(this.#chunks(stdin)), stdin).catch(() => {});
  }

  stopKeeping(): void {
    this.#isKeeping = false;
  }

  /** Lets the payload close its files. */
  close(): void {
    this.#reader = undefined;
    this.#payload?.return?.().catch(() => {});
  }

  async *#chunks(reader: Writable): AsyncIterable<string | Buffer> {
    yield wrap(this.#script);
    for (let index = 0; this.#payload && this.#reader === reader; index++) {
      const next = this.#kept[index] ?? this.#payload.next();
      if (this.#isKeeping) this.#kept[index] = next;
      const { done, value } = await next;
      if (done) return;
      yield value;
    }
  }
}
