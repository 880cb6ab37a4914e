import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { NO_RESULT } from '../../host/relay-shell.ts';
import { MEBIBYTE } from '../../util/bytes.ts';

/** An open connection from a host, down which it is told of jobs. */
export interface Line {
  /** Who may take those jobs. */
  owner: string;
  offer: (ticket: string) => void;
  hangUp: () => void;
}

interface Job {
  key: string;
  input: Readable;
  /** One for each offer. The first that is used makes the others void, so that a job runs once. */
  tickets: Map<string, string>;
  taken: Set<'input' | 'output'>;
  timer: NodeJS.Timeout;
  finish: (output: string) => void;
}

export const RETRY_POLICY = {
  /** For a host to come for a job. */
  claimMs: 10_000,
  /** For an agent to be back, after it or this service has restarted. */
  returnMs: 8000,
};

const MAX_LINES = 4;
const MAX_OUTPUT_BYTES = 32 * MEBIBYTE;

/** Passes scripts to hosts that accept no connection, and their output back. It stores nothing. */
export class Relay {
  readonly #lines = new Map<string, Line[]>();
  readonly #jobs = new Set<Job>();
  readonly #lastSeen = new Map<string, number>();
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  readonly #started = Date.now();
  readonly #retryPolicy: typeof RETRY_POLICY;

  constructor(retryPolicy = RETRY_POLICY) {
    this.#retryPolicy = retryPolicy;
  }

  /** Returns the function to call when the line has closed. */
  connect(key: string, line: Line): () => void {
    const lines = [line, ...(this.#lines.get(key) ?? [])];
    for (const old of lines.splice(MAX_LINES)) old.hangUp();
    this.#lines.set(key, lines);
    // An agent that was being restarted never read the last offer.
    for (const job of this.#jobs) if (job.key === key && job.taken.size === 0) offer(job, line);
    this.#arrivals.emit(`line ${key}`);
    return () => {
      const left = this.#lines.get(key)?.filter((each) => each !== line) ?? [];
      if (left.length > 0) this.#lines.set(key, left);
      else this.#lines.delete(key);
      this.#lastSeen.set(key, Date.now());
    };
  }

  async isConnected(key: string): Promise<boolean> {
    const left = (this.#lastSeen.get(key) ?? this.#started) + this.#retryPolicy.returnMs - Date.now();
    if (!this.#lines.has(key) && left > 0)
      await once(this.#arrivals, `line ${key}`, { signal: AbortSignal.timeout(left) }).catch(() => {});
    return this.#lines.has(key);
  }

  /** Returns what the host sends back, or `NO_RESULT` and the reason. */
  run(key: string, input: Readable, signal: AbortSignal): Promise<string> {
    return new Promise((resolve) => {
      const giveUp = (): void => {
        job.finish(`${NO_RESULT}its agent did not fetch the command in time`);
        // A host that lost its power has not closed them.
        for (const line of this.#lines.get(key) ?? []) line.hangUp();
      };
      const abandon = (): void => job.finish(`${NO_RESULT}the command was cancelled`);
      const job: Job = {
        key,
        input,
        tickets: new Map(),
        taken: new Set(),
        timer: setTimeout(giveUp, this.#retryPolicy.claimMs),
        finish: (output) => {
          clearTimeout(job.timer);
          signal.removeEventListener('abort', abandon);
          this.#jobs.delete(job);
          resolve(output);
        },
      };
      if (signal.aborted) return abandon();
      signal.addEventListener('abort', abandon);
      this.#jobs.add(job);
      const [newest] = this.#lines.get(key) ?? [];
      if (newest) offer(job, newest);
    });
  }

  /** False if there is no such job for this owner. */
  sendInput(ticket: string, owner: string, to: Writable): boolean {
    const input = this.#take(ticket, owner, 'input')?.input;
    if (!input) return false;
    // A script may exit without reading its payload. Its sender must still get to the end, to read the answer.
    to.on('close', () => input.unpipe(to).resume());
    input.on('error', () => to.destroy()).pipe(to);
    return true;
  }

  async receiveOutput(ticket: string, owner: string, from: Readable): Promise<boolean> {
    const job = this.#take(ticket, owner, 'output');
    if (!job) return false;
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of from as AsyncIterable<Buffer>) {
        if ((size += chunk.length) > MAX_OUTPUT_BYTES) break;
        chunks.push(chunk);
      }
      job.finish(
        size > MAX_OUTPUT_BYTES
          ? `${NO_RESULT}the output of a command exceeded the size limit`
          : Buffer.concat(chunks).toString(),
      );
    } catch {
      job.finish(`${NO_RESULT}the connection from its agent was lost`);
    }
    return true;
  }

  #take(ticket: string, owner: string, half: 'input' | 'output'): Job | undefined {
    const job = [...this.#jobs].find(({ tickets }) => tickets.get(ticket) === owner);
    if (!job || job.taken.has(half)) return undefined;
    job.tickets = new Map([[ticket, owner]]);
    if (job.taken.add(half).size === 2) clearTimeout(job.timer);
    return job;
  }
}

function offer({ tickets }: Job, line: Line): void {
  const ticket = randomBytes(16).toString('hex');
  tickets.set(ticket, line.owner);
  line.offer(ticket);
}
