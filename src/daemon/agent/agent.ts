import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentSettings } from '../../cluster/daemon/agent-settings.ts';
import { messageOf } from '../../errors/error.ts';
import { log, logChange } from '../core/log.ts';
import { openCaller } from './call.ts';
import { runJob } from './job.ts';

// With no back-off, since the relay waits only seconds for an agent to return.
const RETRY_MS = 2000;

/** Stays connected to every control-plane host, so that garboard can come through any. With a ticket, runs that job. */
export async function run(settings: AgentSettings, service?: string, ticket?: string): Promise<void> {
  if (service && ticket) return runJob(settings, service, ticket);
  await Promise.all(settings.services.map((each) => follow(settings, each)));
}

async function follow(settings: AgentSettings, service: string): Promise<never> {
  for (;;) {
    logChange(service, await takeJobs(settings, service).catch(messageOf));
    await sleep(RETRY_MS);
  }
}

/** Reads the lines of `serve/unit/agent-routes.ts`, and returns why they ended. */
async function takeJobs(settings: AgentSettings, service: string): Promise<string> {
  const { request, response } = (await openCaller(settings, service))('GET', 'jobs');
  request.end();
  const said: string[] = [];
  for await (const line of createInterface({ input: await response })) {
    if (line.startsWith('say ')) said.push(line.slice('say '.length));
    if (line.startsWith('job '))
      startJob(settings, service, line.slice('job '.length)).catch((error: unknown) =>
        log(service, `a command was lost: ${messageOf(error)}`),
      );
  }
  return said.join('\n') || 'the connection ended';
}

/** In a process of its own, since the job may be the one that restarts or removes the agent, its files and Node.js. */
async function startJob(settings: AgentSettings, service: string, ticket: string): Promise<void> {
  const args = [...process.execArgv, ...process.argv.slice(1), service, ticket];
  const child = spawn(process.execPath, args, { detached: true, stdio: ['ignore', 'ignore', 'inherit'] });
  const [code] = (await once(child, 'exit').catch(() => [undefined])) as [number | null | undefined];
  // With those files damaged, this process is the only way left to repair them. A ticket is good once, so nothing runs twice.
  if (code !== 0) await runJob(settings, service, ticket);
}
