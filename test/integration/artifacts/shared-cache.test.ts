import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { BUNDLING } from '../../../scripts/bundling.js';
import { machine, sha256 } from '../../unit/artifacts/fixtures.ts';
import { KUBELET, KUBELET_PATH, program, releaseSite, sendThenHang } from '../../unit/artifacts/release-site.ts';

const CONTENT = program('kubelet', 'amd64');

/** Returns a function that starts a process, which fetches the kubelet and prints a line once bytes arrive. */
async function fetcher({ folder, settings }: ReturnType<typeof machine>) {
  const contents = `
    import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
    const onProgress = ({ state }) => state === 'progress' && console.log(state);
    await openArtifactStore({ ...${JSON.stringify(settings)}, onProgress }).fetch(${JSON.stringify(KUBELET)});`;
  const outfile = join(folder, 'fetch.mjs');
  await build({
    ...BUNDLING,
    stdin: { contents, resolveDir: import.meta.dirname },
    outfile,
  });
  return () => {
    const child = spawn(process.execPath, [outfile], { stdio: ['ignore', 'pipe', 'inherit'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  };
}

test('a process killed in mid-download leaves nothing that is used or kept', async () => {
  const site = await releaseSite();
  site.faults.set(KUBELET_PATH, [sendThenHang]);
  const operator = machine(site.url);
  const tmp = join(operator.cache, 'artifacts/tmp');
  const child = (await fetcher(operator))();
  await once(child.stdout, 'data');
  child.kill('SIGKILL');
  await once(child, 'close');
  expect(readdirSync(tmp)).toHaveLength(1);

  expect(readFileSync((await operator.open().fetch(KUBELET)).path, 'utf8')).toBe(CONTENT);
  expect(readdirSync(tmp)).toEqual([]);
});

test('processes that download the same file at once all succeed', async () => {
  const site = await releaseSite();
  const held: (() => void)[] = [];
  const holdUntilAllAsk = (response, rest) => {
    if (held.push(() => response.end(rest)) === 3) for (const release of held) release();
  };
  site.faults.set(KUBELET_PATH, [holdUntilAllAsk, holdUntilAllAsk, holdUntilAllAsk]);
  const operator = machine(site.url);
  const start = await fetcher(operator);
  const exits = await Promise.all([start(), start(), start()].map((child) => once(child, 'exit')));

  expect(exits.map(([code]) => code)).toEqual([0, 0, 0]);
  expect(readdirSync(join(operator.cache, 'artifacts/sha256'))).toEqual([sha256(CONTENT)]);
  expect(await operator.open().verify(KUBELET)).toBe(true);
  expect(await operator.open().lockedVersions()).toEqual({ kubernetes: '1.34.3' });
});
