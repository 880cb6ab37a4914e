import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { medianOf } from './bench-lab.js';
import { BUNDLING } from './bundling.js';

const RUNS = 3;
/** For the forecast of an install. */
const MEDIUM = { sizes: [100, 1000], seconds: 2, megabytes: 300, growth: 12 };
/** For all of `plan` but the reading of the hosts: the site file, the forecast and the text. */
const LARGE = { hosts: 5000, cases: ['install', 'unchanged', 'upgrade'], seconds: 10, megabytes: 1000 };

/** Returns whether the plans of large sites kept to their time and memory. Each run is a new process, with nothing cached. */
export function benchPlanning() {
  return withProgram('test/model/histories/large-plan.ts', (run, folder) => {
    const program = {
      prepare: (hosts, variant) => run('prepare', folder, String(hosts), variant),
      measure: (name, runs, figure) =>
        medianOf(
          Array.from({ length: runs }, () => JSON.parse(run(name, folder))),
          (result) => result[figure],
        ),
    };
    return [benchMedium(program), benchLarge(program, 'plain'), benchLarge(program, 'firewall')].every(Boolean);
  });
}

/** Returns whether the readings of hosts in a rolling change grow only as the hosts do. */
export function benchInspections() {
  return withProgram('test/model/histories/count-inspections.ts', (run) => {
    const [small, large] = MEDIUM.sizes.map((hosts) => JSON.parse(run(String(hosts))));
    const verdicts = Object.keys(small).map((job) => {
      const growth = large[job] / small[job];
      const figures = `${small[job]} and ${large[job]} inspections: ${growth.toFixed(1)} times as many`;
      const verdict = `target ${MEDIUM.growth}: ${growth <= MEDIUM.growth ? 'met' : 'MISSED'}`;
      console.log(`${job} of ${MEDIUM.sizes.join(' and ')} hosts: ${figures}; ${verdict}`);
      return growth <= MEDIUM.growth;
    });
    return verdicts.every(Boolean);
  });
}

function withProgram(source, work) {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-bench-planning-'));
  const outfile = join(folder, 'program.mjs');
  try {
    buildSync({ ...BUNDLING, entryPoints: [source], outfile });
    return work((...args) => execFileSync(process.execPath, [outfile, ...args]), folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function benchMedium({ prepare, measure }) {
  const [small, large] = MEDIUM.sizes.map((hosts) => {
    prepare(hosts, 'plain');
    const install = measure('install', RUNS, 'forecastSeconds');
    console.log(
      `planning ${hosts} hosts: ${install.steps} steps in ${install.forecastSeconds.toFixed(2)} s and ${install.megabytes.toFixed(0)} MB`,
    );
    console.log(`planning maintain --all for ${hosts} hosts: ${figuresOf(measure('maintain', 1, 'seconds'))}`);
    return install;
  });
  const growth = large.forecastSeconds / small.forecastSeconds;
  const isMet = large.forecastSeconds < MEDIUM.seconds && large.megabytes < MEDIUM.megabytes && growth <= MEDIUM.growth;
  const targets = `${MEDIUM.seconds} s, ${MEDIUM.megabytes} MB and ${MEDIUM.growth} times`;
  console.log(`planning: ${growth.toFixed(1)} times as long; targets ${targets}: ${isMet ? 'met' : 'MISSED'}`);
  return isMet;
}

function benchLarge({ prepare, measure }, variant) {
  prepare(LARGE.hosts, variant);
  const verdicts = LARGE.cases.map((name) => {
    const result = measure(name, RUNS, 'seconds');
    const isMet = result.seconds < LARGE.seconds && result.megabytes < LARGE.megabytes;
    const verdict = `targets ${LARGE.seconds} s and ${LARGE.megabytes} MB: ${isMet ? 'met' : 'MISSED'}`;
    console.log(`planning ${LARGE.hosts} hosts, ${name}, ${variant}: ${figuresOf(result)}; ${verdict}`);
    return isMet;
  });
  return verdicts.every(Boolean);
}

const figuresOf = ({ steps, seconds, cpuSeconds, megabytes }) =>
  `${steps} steps in ${seconds.toFixed(2)} s (${cpuSeconds.toFixed(2)} s of CPU) and ${megabytes.toFixed(0)} MB`;
