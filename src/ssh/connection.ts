import { rm } from 'node:fs/promises';
import type { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type ExecResult, tryExec } from '../system/exec.ts';
import { type Channel, MARK, openChannel } from './channel.ts';
import { explainFailure, hostKeyChanged, isThrottled, Unreachable } from './failures.ts';
import { type SshTarget, targetOptions } from './target.ts';

export interface ConnectionOptions {
  /** A short path of this connection's own, to which sockets' names are added. */
  socketPrefix: string;
  connectSeconds: number;
  /** For commands that should return at once. */
  boundedSeconds: number;
  signal: AbortSignal;
}

export interface RunOptions {
  /** Follows the script on standard input. */
  payload?: AsyncIterable<Buffer>;
  /** Gets what the script prints, as bytes. */
  sink?: Writable;
  bounded?: boolean;
  evenIfInterrupted?: boolean;
}

interface Master {
  channel: Channel;
  shell: string;
}

// sshd allows ten sessions on a connection by default. The master and the lock take two.
const MOST_SESSIONS = 6;
const LOGIN_ATTEMPTS = 4;
const SSH_FAILED = 255;
const logins = pLimit(32);

/** One shared OpenSSH connection to a host, opened at first use. Scripts run as root. */
export class SshConnection {
  readonly #target: SshTarget;
  readonly #options: ConnectionOptions;
  readonly #sessions = pLimit(MOST_SESSIONS);
  readonly #forwards = new Map<string, Promise<string>>();
  #master: Promise<Master> | undefined;

  constructor(target: SshTarget, options: ConnectionOptions) {
    this.#target = target;
    this.#options = options;
  }

  /** Scripts travel on standard input, so no secret is ever in a command line. */
  async run(script: string, { payload, sink, bounded, evenIfInterrupted }: RunOptions = {}): Promise<ExecResult> {
    const { shell } = await this.#connect();
    const input = async function* (): AsyncIterable<string | Buffer> {
      yield wrap(script);
      if (payload) yield* payload;
    };
    return this.#sessions(async () => {
      const limit = bounded ? AbortSignal.timeout(this.#options.boundedSeconds * 1000) : undefined;
      const signal = AbortSignal.any([...(limit ? [limit] : []), ...(evenIfInterrupted ? [] : [this.#options.signal])]);
      const output = sink && ((stdout: Readable) => pipeAfterMark(stdout, sink));
      const result = await tryExec('ssh', [...this.#shared(), shell], {
        input: input(),
        output,
        signal,
        detached: true,
      }).catch((error: unknown) => {
        throw limit?.aborted
          ? new Unreachable(`${this.#target.address} gave no answer within ${this.#options.boundedSeconds} s`)
          : error;
      });
      const start = result.stdout.indexOf(`${MARK}\n`);
      if (start < 0 || result.code === SSH_FAILED) throw this.#failure(result.stderr);
      return { ...result, stdout: result.stdout.slice(start + MARK.length + 1) };
    });
  }

  /** Starts a script that goes on running, and returns once it has printed a line. */
  async open(script: string): Promise<Channel> {
    const { shell } = await this.#connect();
    const channel = await openChannel([...this.#shared(), shell], wrap(script), this.#options.signal);
    if ('stderr' in channel) throw this.#failure(channel.stderr);
    return channel;
  }

  /** A local Unix socket that leads to an address as the host sees it. */
  forward(ip: string, port: number): Promise<string> {
    const path = `${this.#options.socketPrefix}.${port}`;
    const opening =
      this.#forwards.get(path) ??
      this.#connect().then(async () => {
        const { code, stderr } = await tryExec(
          'ssh',
          ['-O', 'forward', '-L', `${path}:${ip}:${port}`, ...this.#shared()],
          { detached: true },
        );
        if (code !== 0) throw this.#failure(stderr);
        return path;
      });
    this.#forwards.set(path, opening);
    return opening;
  }

  async close(): Promise<void> {
    const master = await this.#master?.catch(() => undefined);
    if (!master) return;
    // Open tunnels would keep it alive.
    await tryExec('ssh', ['-O', 'exit', ...this.#shared()], { detached: true });
    await master.channel.close();
  }

  /** Forgets the connection, or its failure. */
  async reset(): Promise<void> {
    await this.close();
    const sockets = [this.#options.socketPrefix, ...this.#forwards.keys()];
    this.#master = undefined;
    this.#forwards.clear();
    await Promise.all(sockets.map((path) => rm(path, { force: true })));
  }

  /** Uses the master or fails. The user's config has done its work there. */
  #shared(): string[] {
    return ['-F', '/dev/null', '-S', this.#options.socketPrefix, '-o', 'ProxyCommand=false', '-T', '--', 'host'];
  }

  #failure(stderr: string): Unreachable {
    return explainFailure(this.#target.address, /kex_exchange|UNKNOWN port|^mux_/m.test(stderr) ? '' : stderr);
  }

  /** A host that failed once stays failed, so that a run waits for it only once. */
  #connect(): Promise<Master> {
    this.#master ??= logins(() => this.#login());
    return this.#master;
  }

  async #login(): Promise<Master> {
    const { socketPrefix, connectSeconds, signal } = this.#options;
    const { address } = this.#target;
    const resolved = await tryExec('ssh', [...targetOptions(this.#target), '-G', '--', address], { signal });
    if (resolved.code !== 0) throw explainFailure(address, resolved.stderr);
    const setting = (name: string): string => new RegExp(`^${name} (.*)$`, 'm').exec(resolved.stdout)?.[1] ?? '';
    const options = {
      StrictHostKeyChecking: setting('stricthostkeychecking') === 'true' ? 'yes' : 'accept-new',
      BatchMode: 'yes',
      ConnectTimeout: Math.ceil(connectSeconds),
      ServerAliveInterval: 5,
      ServerAliveCountMax: 3,
      ControlMaster: 'yes',
      ControlPersist: 'no',
      ClearAllForwardings: 'yes',
      ForwardAgent: 'no',
      RemoteCommand: 'none',
      LogLevel: 'ERROR',
    };
    const flags = Object.entries(options).flatMap(([name, value]) => ['-o', `${name}=${value}`]);
    const args = [
      ...targetOptions(this.#target),
      ...flags,
      '-S',
      socketPrefix,
      '-T',
      '--',
      address,
      `echo ${MARK}; echo; exec cat`,
    ];
    for (let attempt = 1; ; attempt++) {
      const channel = await openChannel(args, '', signal);
      if (!('stderr' in channel)) return { channel, shell: setting('user') === 'root' ? 'bash -s' : 'sudo -n bash -s' };
      if (hostKeyChanged(channel.stderr))
        throw explainFailure(address, channel.stderr, await knownKeys(channel.stderr));
      if (attempt === LOGIN_ATTEMPTS || !isThrottled(channel.stderr)) throw explainFailure(address, channel.stderr);
      await sleep(Math.random() * 500 * attempt, undefined, { signal });
    }
  }
}

/** bash reads the whole group before it runs any of it, so a script that is cut short does nothing. */
const wrap = (script: string): string => `{\necho ${MARK}\n${script}\nexit\n}\n`;

/** Returns what came before, with the mark. */
async function pipeAfterMark(stdout: Readable, sink: Writable): Promise<string> {
  const mark = `${MARK}\n`;
  let head = '';
  async function* afterMark(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      let start = 0;
      while (start < chunk.length && !head.endsWith(mark)) head += chunk.toString('latin1', start, ++start);
      if (start < chunk.length) yield chunk.subarray(start);
    }
  }
  await pipeline(stdout, afterMark, sink);
  return head;
}

async function knownKeys(stderr: string): Promise<string[]> {
  const file = /Offending \S+ key in (.*):\d+/.exec(stderr)?.[1];
  const host = /Host key for (\S+) has changed/.exec(stderr)?.[1];
  if (!file || !host) return [];
  return (await tryExec('ssh-keygen', ['-l', '-F', host, '-f', file])).stdout.match(/SHA256:[\w+/]+/g) ?? [];
}
