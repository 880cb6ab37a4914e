import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inject, onTestFinished, vi } from 'vitest';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { OWN_ARCH } from '../../../src/system/arch.ts';
import { freePort } from '../../support/free-port.ts';
import { readImage } from '../../unit/artifacts/fixtures.ts';

const root = mkdtempSync(join(inject('scratch'), 'busybox-'));

/** The image that the pods run, so that the scripts find only its programs. */
export async function unpackBusybox() {
  const store = openArtifactStore({ source: 'packages', lockFile: join(root, 'lock.json'), onProgress() {} });
  const { path } = await store.fetch({ component: 'busybox', version: '1.37.0', arch: OWN_ARCH, file: 'image.tar' });
  execFileSync('tar', ['-xf-', '-C', root], { input: readImage(path).layers[0] });
}

function start(script: string, args: string[]) {
  const source = readFileSync(new URL(`../../../src/components/probe-pods/${script}`, import.meta.url), 'utf8');
  const folder = mkdtempSync(join(root, 'pod-'));
  const child = spawn(join(root, 'bin/sh'), ['-c', source, 'sh', ...args], {
    cwd: folder,
    env: { PATH: join(root, 'bin') },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  return { child, folder };
}

export async function runInBusybox(script: string, args: string[]) {
  const { child, folder } = start(script, args);
  return { output: await text(child.stdout), folder };
}

export async function startServer(node: string) {
  const [port, deniedPort] = [await freePort(), await freePort()];
  const { folder } = start('server.sh', [node, `127.0.0.1:${port}`, `127.0.0.1:${deniedPort}`]);
  // One listener leaves its parent, so they are known by this test's own folder, in which they work.
  onTestFinished(() => {
    for (const pid of readdirSync('/proc').filter(Number)) {
      try {
        if (readlinkSync(`/proc/${pid}/cwd`).startsWith(folder)) process.kill(Number(pid), 'SIGKILL');
      } catch {
        // It has ended, or is another user's.
      }
    }
  });
  await vi.waitFor(() => fetch(`http://127.0.0.1:${port}/`).then((response) => response.text()), { timeout: 30_000 });
  return { port, deniedPort };
}
