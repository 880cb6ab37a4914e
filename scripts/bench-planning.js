import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { medianOf } from './bench-lab.js';
import { BUNDLING } from './bundling.js';

const SIZES = [100, 1000];
const RUNS = 3;
const MAX = { seconds: 2, megabytes: 300, growth: 12 };

/** Returns whether the plan of a large site kept to its time and memory. Each run is a new process, with nothing cached. */
export function benchPlanning() {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-bench-planning-'));
  const outfile = join(folder, 'large-plan.mjs');
  try {
    buildSync({ ...BUNDLING, entryPoints: ['test/model/histories/large-plan.ts'], outfile });
    const [small, large] = SIZES.map((hosts) => {
      const runs = Array.from({ length: RUNS }, () =>
        JSON.parse(execFileSync(process.execPath, [outfile, String(hosts)])),
      );
      const median = medianOf(runs, ({ seconds }) => seconds);
      console.log(
        `planning ${hosts} hosts: ${median.steps} steps in ${median.seconds.toFixed(2)} s and ${median.megabytes.toFixed(0)} MB`,
      );
      return median;
    });
    const growth = large.seconds / small.seconds;
    const isMet = large.seconds < MAX.seconds && large.megabytes < MAX.megabytes && growth <= MAX.growth;
    const targets = `${MAX.seconds} s, ${MAX.megabytes} MB and ${MAX.growth} times`;
    console.log(`planning: ${growth.toFixed(1)} times as long; targets ${targets}: ${isMet ? 'met' : 'MISSED'}`);
    return isMet;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
