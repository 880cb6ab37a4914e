import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { expect, inject, onTestFinished, test } from 'vitest';
import { BUNDLING } from '../../scripts/bundling.js';

const AMOUNT = 10_000;

test('10,000 histories keep the invariants, and converge or refuse for a true reason', async () => {
  // Bundled as the release is: through the test runner, every call between two modules is slower.
  const outfile = join(inject('scratch'), 'history-worker.mjs');
  await build({ ...BUNDLING, entryPoints: ['test/model/histories/history-worker.ts'], outfile });
  // With every core busy, the optimizer's deepest work costs more than it saves.
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=200 --no-turbo-escape');
  const options = {
    workerData: { counter: new Int32Array(new SharedArrayBuffer(4)), amount: AMOUNT },
    resourceLimits: { maxYoungGenerationSizeMb: 192 },
  };
  const workers = Array.from({ length: availableParallelism() }, () => new Worker(outfile, options));
  onTestFinished(() => Promise.all(workers.map((worker) => worker.terminate())).then(() => {}));
  const endings = (await Promise.all(workers.map((worker) => once(worker, 'message')))).flat(2);
  expect(endings).toHaveLength(AMOUNT);
  expect(endings.filter((ending) => ending === 'done').length).toBeGreaterThan(8000);
  expect(endings.filter((ending) => ending === 'refused: quorum').length).toBeGreaterThan(100);
});
