import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { ensurePrograms } from '../../src/system/apt.ts';
import { freePort } from './free-port.ts';

/** Debian's tinyproxy, on loopback, which wants this login. */
export async function startTinyproxy(user: string, password: string) {
  // The package tinyproxy would add a service.
  await ensurePrograms({ tinyproxy: 'tinyproxy-bin' }, console.error);
  const folder = mkdtempSync(join(tmpdir(), 'garboard-proxy-'));
  const [config, logFile, port] = [join(folder, 'config'), join(folder, 'log'), await freePort()];
  const lines = [`Port ${port}`, 'Listen 127.0.0.1', `BasicAuth ${user} ${password}`, `LogFile "${logFile}"`];
  writeFileSync(config, `${[...lines, 'LogLevel Info', 'Timeout 60'].join('\n')}\n`);
  const child = spawn('tinyproxy', ['-d', '-c', config], { stdio: 'ignore' });
  const log = () => readFileSync(logFile, 'utf8');
  await vi.waitFor(
    () => {
      if (!log().includes('Accepting connections')) throw new Error(`tinyproxy did not start:\n${log()}`);
    },
    { timeout: 30_000 },
  );
  return {
    address: `127.0.0.1:${port}`,
    /** As in `CONNECT 127.0.0.1:443`. */
    requests: () => [...log().matchAll(/Request \(file descriptor \d+\): (\S+ \S+)/g)].map((match) => match[1]),
    async stop() {
      if (child.kill('SIGKILL')) await once(child, 'close');
      rmSync(folder, { recursive: true });
    },
  };
}
