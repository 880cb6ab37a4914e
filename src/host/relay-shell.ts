import { RELAY_SOCKET } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import type { RunOptions } from '../ssh/connection.ts';
import { Unreachable } from '../ssh/failures.ts';
import { wrap } from '../ssh/input.ts';
import { MARK } from '../ssh/process.ts';
import { type ExecResult, lastLines } from '../system/exec.ts';
import { namesOf } from '../util/compare.ts';
import type { HostTarget } from './host.ts';
import { commandOf } from './script.ts';
import type { Shell } from './shell.ts';

/** An agent is known by both, so a machine that once had the name cannot stand in for the one that has it now. */
export const agentKey = ({ name, ip }: { name: string; ip: string }): string => `${name}@${ip}`;

const CURL_OPTIONS = ['-q', '--silent', '--show-error', '--fail', '--noproxy', '*', '--unix-socket', RELAY_SOCKET];

export const CONNECTED = 'connected';
/** Starts the service's answer where the host gave none. */
export const NO_RESULT = '! ';

export async function* jobOf(script: string, payload?: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  yield Buffer.from(wrap(script));
  if (payload) yield* payload;
}

/** Reads what `daemon/agent/job.ts` sends back, and `run_job` in `join.sh`. */
export function resultOf(output: string): ExecResult {
  if (output.startsWith(NO_RESULT)) throw new Unreachable(output.slice(NO_RESULT.length));
  const end = output.lastIndexOf('\n', output.length - 2);
  const [, code, errors = ''] = /^\n(\d+) (\S*)\n$/.exec(output.slice(end)) ?? [];
  if (code === undefined || !output.startsWith(`${MARK}\n`)) throw new Unreachable('its agent did not run the command');
  const stderr = Buffer.from(errors, 'base64').toString();
  return { code: Number(code), stdout: output.slice(MARK.length + 1, end), stderr };
}

/** Reaches a host that joined by script: over SSH to a control-plane host, and through the join service there. */
export function relayShell(target: HostTarget, shellOf: (relay: HostTarget) => Shell): Shell {
  const url = `http://relay/${encodeURIComponent(agentKey(target))}`;
  const curl = (...options: string[]): string => commandOf(['curl', ...CURL_OPTIONS, ...options, url]);

  // Asked before each command, since one that has been sent cannot safely be sent again by another way.
  async function findRelay(): Promise<Shell> {
    const relays = target.via?.() ?? [];
    for (const shell of relays.map(shellOf)) {
      const answer = await shell.run(`${curl()} < /dev/null`, { bounded: true }).catch((error: unknown) => {
        if (!(error instanceof GarboardError) || error.code !== 'unreachable') throw error;
      });
      if (answer?.stdout === CONNECTED) return shell;
    }
    throw new Unreachable(
      relays.length > 0
        ? `its agent is not connected to ${namesOf(relays)}`
        : 'it can be reached only through the control-plane hosts, and all of them are unreachable',
    );
  }

  return {
    async run(script: string, { payload, ...limits }: RunOptions = {}) {
      const relay = await findRelay();
      const { code, stdout, stderr } = await relay.run(curl('--upload-file', '-'), {
        ...limits,
        payload: jobOf(script, payload),
      });
      if (code !== 0) throw new Unreachable(`the connection to the join service was lost: ${lastLines(stderr, 1)}`);
      return resultOf(stdout);
    },
    reset: async () => {},
  };
}
