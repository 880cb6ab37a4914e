import pLimit from 'p-limit';
import { lastLines } from '../system/exec.ts';
import type { Secret } from '../util/secret.ts';
import { unlessAborted } from './abort.ts';
import { Unreachable } from './failures.ts';
import { hideVariable, SSH_FAILED, SshProcess } from './process.ts';

const READY = '--garboard-root--';
// sudo prints %% as %, so a shell that traces the command does not print the prompt.
const PROMPT = '--garboard-%-password--';
const ASKING = `sudo -S -p '${PROMPT.replace('%', '%%')}' bash -c 'echo ${READY}; exec bash -s'`;
const KEY = 'ssh.sudoPassword';

/**
 * Starts root shells on one host. The password is sent only in answer to sudo's prompt, and the script only once sudo
 * has let the shell start, so neither can be taken for the other.
 */
export class Sudo {
  /** Until sudo has rejected a command, it gets no chance to ask, and a script need not wait for it. */
  mayAsk = false;
  readonly #password: Secret | undefined;
  readonly #seconds: number;
  readonly #oneAtATime = pLimit(1);
  #isProven = false;
  /** Kept for the whole run, because more tries could lock the account. */
  #refusal: Unreachable | undefined;

  constructor(password: Secret | undefined, seconds: number) {
    this.#password = password;
    this.#seconds = seconds;
    const variable = /^\$\{(\w+)\}$/.exec(password?.reference ?? '')?.[1];
    if (variable) hideVariable(variable);
  }

  get hasPassword(): boolean {
    return this.#password?.reveal() !== undefined;
  }

  /** A session that takes a script, or one that has ended. */
  async start(socket: string, signal: AbortSignal): Promise<SshProcess> {
    if (!this.mayAsk) return SshProcess.session(socket, 'sudo -n bash -s');
    const start = (): Promise<SshProcess> => this.#startAsking(socket, signal);
    return this.#isProven ? start() : this.#oneAtATime(start);
  }

  /** For a session that ended before the shell started. */
  explain(stderr: string): Unreachable {
    const lines = stderr.replaceAll('\r', '').replace(/^sudo: unable to resolve host.*/gm, '');
    const said =
      lines.split('\n').findLast((line) => line.includes('sudo')) ??
      `sudo did not start a shell: ${lastLines(lines, 1) || 'no reason was given'}`;
    return new Unreachable(`${said} (${this.#fixFor(said)})`);
  }

  #fixFor(said: string): string {
    if (/\btty\b/.test(said))
      return 'turn requiretty off for the SSH user in sudoers, as in "Defaults:ops !requiretty"';
    if (this.hasPassword || /not found|No such file|sudoers|not allowed/.test(said))
      return 'the SSH user must be root, or be allowed to run bash with sudo';
    return this.#password
      ? `${KEY} has no value: ${this.#password.problems[0]?.message ?? `set ${this.#password.reference}`}`
      : `set ${KEY}, or give the SSH user sudo with NOPASSWD`;
  }

  async #startAsking(socket: string, signal: AbortSignal): Promise<SshProcess> {
    signal.throwIfAborted();
    if (this.#refusal) throw this.#refusal;
    const ssh = SshProcess.session(socket, ASKING);
    let prompts = 0;
    ssh.onStderr = () => {
      for (let at = ssh.stderr.indexOf(PROMPT); at >= 0; at = ssh.stderr.indexOf(PROMPT)) {
        // Neither the prompt nor sudo's lecture is the script's output.
        ssh.stderr = ssh.stderr.slice(at + PROMPT.length);
        if (++prompts === 1) ssh.stdin.write(`${this.#password?.reveal()}\n`);
        else ssh.stdin.end();
      }
    };
    // A PAM module may wait for an answer to a prompt of its own.
    const limit = AbortSignal.timeout(this.#seconds * 1000);
    const outcome = async (): Promise<'ready' | 'lost' | 'denied'> => {
      if ((await ssh.readUntil(`${READY}\n`)) !== undefined) return 'ready';
      return (await ssh.finished()) === SSH_FAILED ? 'lost' : 'denied';
    };
    const result = await ssh.during(unlessAborted(outcome(), limit), signal).catch((error: unknown) => {
      const failure = limit.aborted
        ? new Unreachable(
            `sudo timed out after ${this.#seconds} s (it may be prompting for something other than ${KEY})`,
          )
        : error;
      if (prompts > 0 && !this.#isProven) this.#refusal = new Unreachable(`sudo did not respond after ${KEY} was sent`);
      throw failure;
    });
    ssh.onStderr = undefined;
    if (prompts === 0 || result === 'lost') return ssh;
    this.#isProven = result === 'ready';
    if (this.#isProven) return ssh;
    this.#refusal =
      prompts > 1 || /incorrect/i.test(ssh.stderr)
        ? new Unreachable(`sudo did not accept the password (correct ${KEY}; it was tried once)`)
        : this.explain(ssh.stderr);
    throw this.#refusal;
  }
}
