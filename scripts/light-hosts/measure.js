import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LAB, medianOf, withLab } from '../bench-lab.js';
import { SITE } from '../bench-site.js';
import { installTemplate } from './fleet.js';

const SIZES = [20, 200];
const MAX = { growth: 12, megabytes: 500, files: 1024 };
const SAMPLE_MS = 1000;
const THROUGH_BASTION = join(LAB, 'bastion.yaml');

function orNothing(read) {
  try {
    return read();
  } catch {
    return '';
  }
}

function familyOf(pid) {
  const children = orNothing(() => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')).match(/\d+/g) ?? [];
  return [pid, ...children.flatMap(familyOf)];
}

/** Shared pages count once, in shares. */
const megabytesOf = (pid) =>
  Number(/^Pss: +(\d+)/m.exec(orNothing(() => readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8')))?.[1] ?? 0) / 1000;

/** Runs garboard under a hard limit on open files, and samples it together with all its ssh processes. */
async function measured(...args) {
  const started = performance.now();
  const command = [`--nofile=${MAX.files}`, process.execPath, 'dist/garboard.js', '-f', SITE, ...args];
  const child = spawn('prlimit', command, { stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const peak = { megabytes: 0, files: 0, processes: 0 };
  const sampler = setInterval(() => {
    const family = familyOf(child.pid);
    peak.processes = Math.max(peak.processes, family.length);
    peak.files = Math.max(peak.files, orNothing(() => readdirSync(`/proc/${child.pid}/fd`)).length);
    peak.megabytes = Math.max(
      peak.megabytes,
      family.reduce((sum, pid) => sum + megabytesOf(pid), 0),
    );
  }, SAMPLE_MS);
  const [code] = await once(child, 'close');
  clearInterval(sampler);
  if (code !== 0) throw new Error(`garboard ${args.join(' ')} exited with ${code}:\n${output.slice(-4000)}`);
  return { seconds: (performance.now() - started) / 1000, ...peak };
}

async function measure(workers) {
  const plans = [];
  for (let run = 0; run < 3; run++) plans.push(await measured('plan', '--detailed-exitcode'));
  const light = Array.from({ length: workers - 1 }, (_, index) => `w${index + 2}`);
  const maintain = ['maintain', ...light, '--run', 'true', '--yes'];
  writeFileSync(THROUGH_BASTION, 'ssh: { bastion: w1 }\n');
  const results = {
    plan: medianOf(plans, ({ seconds }) => seconds),
    maintain: await measured(...maintain),
    'plan through a bastion': await measured('-f', THROUGH_BASTION, 'plan', '--detailed-exitcode'),
    'maintain through a bastion': await measured('-f', THROUGH_BASTION, ...maintain),
  };
  rmSync(THROUGH_BASTION);
  return results;
}

/** Returns whether ten times the hosts cost about ten times the time, within the limits of an ordinary machine. */
export const benchHosts = () =>
  withLab(['--workers', '1'], async () => {
    const growTo = installTemplate();
    const results = [];
    for (const hosts of SIZES) {
      growTo(hosts - 3);
      results.push(await measure(hosts - 3));
    }
    return Object.keys(results[0])
      .map((job) => {
        const [small, large] = results.map((each) => each[job]);
        const growth = large.seconds / small.seconds;
        const isMet = growth <= MAX.growth && large.megabytes <= MAX.megabytes;
        const times = `${small.seconds.toFixed(1)} s and ${large.seconds.toFixed(1)} s: ${growth.toFixed(1)} times`;
        const peaks = `${large.megabytes.toFixed(0)} MB, ${large.files} open files and ${large.processes} processes`;
        const targets = `${MAX.growth} times, ${MAX.megabytes} MB and ${MAX.files} files`;
        console.log(
          `${job} of ${SIZES.join(' and ')} hosts: ${times}; ${peaks}; targets ${targets}: ${isMet ? 'met' : 'MISSED'}`,
        );
        return isMet;
      })
      .every(Boolean);
  });
