import { execFileSync } from 'node:child_process';
import { buildSync } from 'esbuild';
import { medianOf } from './bench-lab.js';
import { BUNDLING } from './bundling.js';

const RUNS = 21;
/** Of the time that Node takes to do nothing. */
const MAX_TIMES = 3;
const SITE = ['-f', 'examples/highly-available.yaml'];
const FLOOR = 'node_modules/.cache/garboard/start-floor.mjs';

const COMMANDS = [
  { name: 'node -e 0', args: ['-e', '0'] },
  { name: '--help', args: ['dist/garboard.js', '--help'], hasTarget: true },
  { name: 'validate', args: ['dist/garboard.js', 'validate', ...SITE], hasTarget: true },
  { name: 'its libraries alone', args: [FLOOR, ...SITE] },
];

function millisecondsOf({ args }) {
  const started = performance.now();
  execFileSync(process.execPath, args, { stdio: 'ignore' });
  return performance.now() - started;
}

/** Returns whether each command started within its target. They take turns, so that a busy moment hits all alike. */
export function benchStart() {
  buildSync({ ...BUNDLING, entryPoints: ['scripts/bench-start-floor.js'], outfile: FLOOR });
  const runs = Array.from({ length: RUNS }, () => COMMANDS.map(millisecondsOf));
  const medianAt = (index) => medianOf(runs.map((run) => run[index]));
  return COMMANDS.map(({ name, hasTarget }, index) => {
    const times = medianAt(index) / medianAt(0);
    const isMet = !hasTarget || times <= MAX_TIMES;
    const verdict = hasTarget ? `; target ${MAX_TIMES}: ${isMet ? 'met' : 'MISSED'}` : '';
    console.log(`${name}: median ${medianAt(index).toFixed(0)} ms, ${times.toFixed(1)} times${verdict}`);
    return isMet;
  }).every(Boolean);
}
