import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { medianOf, secondsOf } from './bench-lab.js';
import { BUNDLING } from './bundling.js';

const NAMESPACES = [100, 1];
const RUNS = 3;
const TARGET = 1;

/** Returns whether the rules of a large cluster were computed in time. Each run is a new process, with nothing cached. */
export async function benchPolicies() {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-bench-policies-'));
  const outfile = join(folder, 'large-cluster.mjs');
  try {
    buildSync({ ...BUNDLING, entryPoints: ['test/support/policy/large-cluster.ts'], outfile });
    let isMet = true;
    for (const namespaces of NAMESPACES) {
      const compute = () =>
        JSON.parse(execFileSync(process.execPath, [outfile, String(namespaces)], { maxBuffer: 2 ** 28 }));
      const { seconds, rules } = medianOf(Array.from({ length: RUNS }, compute), (run) => run.seconds);
      const loading = await secondsOf(() => execFileSync('unshare', ['--net', 'nft', '-f', '-'], { input: rules }));
      const size = `${rules.split('\n').length} lines, which nft loads in ${loading.toFixed(2)} s`;
      const verdict = `target ${TARGET} s: ${seconds < TARGET ? 'met' : 'MISSED'}`;
      console.log(
        `1,000 policies and 10,000 pods in ${namespaces} namespaces: ${seconds.toFixed(2)} s for ${size}; ${verdict}`,
      );
      isMet &&= seconds < TARGET;
    }
    return isMet;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
