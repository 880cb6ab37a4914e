import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { AgentSettings } from '../../cluster/daemon/agent-settings.ts';
import { openCaller } from './call.ts';

const MAX_ERROR_BYTES = 16_000;

/** Fetches a script and its payload, runs it, and sends back what `resultOf` in `host/relay-shell.ts` reads. */
export async function runJob(settings: AgentSettings, service: string, ticket: string): Promise<void> {
  const call = await openCaller(settings, service);
  const fetch = call('GET', `jobs/${ticket}`);
  fetch.request.end();
  const input = await fetch.response;
  // The job was cancelled, or was offered on two connections and has been taken.
  if (input.statusCode !== 200) return void input.destroy();

  const bash = spawn('bash', ['-s']);
  // A script may exit without reading its payload. One whose payload breaks off must see its end.
  input.on('error', () => bash.stdin.end()).pipe(bash.stdin.on('error', () => {}));
  let errors = Buffer.alloc(0);
  bash.stderr.on('data', (chunk: Buffer) => (errors = Buffer.concat([errors, chunk]).subarray(-MAX_ERROR_BYTES)));

  const { request: output, response } = call('PUT', `jobs/${ticket}`);
  // The service waits only seconds for this call, and the script may print nothing for longer.
  output.flushHeaders();
  // As over SSH, a script with nobody to read it runs on until it prints.
  bash.stdout.pipe(output, { end: false }).on('close', () => bash.stdout.destroy());

  async function report(): Promise<void> {
    const [code, signal] = (await once(bash, 'close')) as [number | null, NodeJS.Signals];
    output.end(`\n${code ?? 128 + constants.signals[signal]} ${errors.toString('base64')}\n`);
  }
  const reported = report()
    .catch((error: Error) => void output.destroy(error))
    .finally(() => input.destroy());
  try {
    (await response).resume();
  } finally {
    await reported;
  }
}
