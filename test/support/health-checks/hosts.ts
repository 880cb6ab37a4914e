import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOCAL_API_PORT } from '../../../src/components/local-load-balancer/local-load-balancer.ts';
import type { Backend, Part } from '../../../src/render/desired.ts';
import { apiSections, haproxyPart } from '../../../src/render/haproxy.ts';

/** A Node's load balancer as release 0.2.1 had it, which asks each API server itself. */
export function formerLoadBalancer(backends: Backend[], port: number): Part {
  const sections = `frontend health
  mode http
  bind 127.0.0.1:7446
  monitor-uri /healthz

${apiSections([`bind 127.0.0.1:${LOCAL_API_PORT}`], backends, port)}`;
  return haproxyPart('garboard-haproxy', { description: '', name: 'haproxy', maxconn: 4000, sections, reads: [] });
}

/** Runs the real HAProxy with a unit's configuration. `address`, on loopback, stands in for the host's 127.0.0.1. */
export async function startHaproxy(folder: string, part: Part, address: string) {
  const path = join(folder, `${address}-${part.reloads?.[0].split('/').at(-1)}`);
  function write({ inputs: [, { content }] }: Part) {
    const text = (content as { text: string }).text
      .replace(/^ {2}(user|group) .*\n/gm, '')
      .replace(/(bind|addr) 127\.0\.0\.1\b/g, `$1 ${address}`);
    writeFileSync(path, text);
    return Number(/bind \S+:(\d+)/.exec(text)?.[1]);
  }
  const port = write(part);
  // A group of its own, so that a signal reaches its workers too.
  const child = spawn('haproxy', ['-W', '-f', path], { stdio: ['ignore', 'ignore', 'pipe'], detached: true });
  const log: { at: number; line: string }[] = [];
  createInterface(child.stderr).on('line', (line) => log.push({ at: performance.now(), line }));
  const exited = once(child, 'exit');
  const pid = child.pid as number;
  while (!(await isListening(address, port))) {
    if (child.exitCode !== null) throw new Error(log.map(({ line }) => line).join('\n'));
    await sleep(50);
  }
  return {
    address,
    pid,
    said: () => log.map(({ line }) => line).join('\n'),
    /** When it first took a server for `DOWN` or `UP`, after `since`. A server is named like `api/cp1`. */
    whenWas: (server: string, state: string, since = 0) =>
      log.find(({ at, line }) => at >= since && line.includes(`Server ${server} is ${state}`))?.at,
    signal: (signal: NodeJS.Signals) => process.kill(-pid, signal),
    reload(next: Part) {
      write(next);
      child.kill('SIGUSR2');
    },
    async stop() {
      if (child.exitCode === null && child.signalCode === null) process.kill(-pid, 'SIGKILL');
      await exited;
    },
  };
}

async function isListening(host: string, port: number) {
  const socket = connect(port, host);
  return once(socket, 'connect').then(
    () => Boolean(socket.destroy()),
    () => false,
  );
}
