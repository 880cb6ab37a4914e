import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from './prepare.js';

const RUNS = 3;
const LAB = join(tmpdir(), 'garboard-bench-lab');

/** Each is timed on the same lab, in this order. The target, in seconds, is for the median. */
const MEASURES = [
  { name: 'apply: five blank hosts to healthy, cache warm', args: ['apply', '--yes'], target: 60 },
  { name: 'plan: nothing to do', args: ['plan', '--detailed-exitcode'] },
];

function garboard(...args) {
  const started = performance.now();
  execFileSync(process.execPath, ['dist/garboard.js', '-f', join(LAB, 'site.yaml'), ...args], { stdio: 'pipe' });
  return (performance.now() - started) / 1000;
}

function runOnce() {
  garboard('lab', 'down', LAB);
  try {
    garboard('lab', 'up', LAB);
    return MEASURES.map(({ args }) => garboard(...args));
  } finally {
    garboard('lab', 'down', LAB);
  }
}

build();
console.error('Warming the cache with a run that does not count');
runOnce();
const runs = Array.from({ length: RUNS }, (_, index) => {
  console.error(`Run ${index + 1} of ${RUNS}`);
  return runOnce();
});

console.log(`${availableParallelism()} cores (${cpus()[0].model}), Node ${process.version}`);
for (const [index, { name, target }] of MEASURES.entries()) {
  const times = runs.map((run) => run[index]).sort((a, b) => a - b);
  const median = times[Math.floor(RUNS / 2)];
  const verdict = target ? `; target ${target} s: ${median <= target ? 'met' : 'MISSED'}` : '';
  console.log(`${name}: median ${median.toFixed(1)} s (${times.map((time) => time.toFixed(1)).join(', ')})${verdict}`);
  if (median > target) process.exitCode = 1;
}
