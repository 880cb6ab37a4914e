import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { BUNDLING } from './bundling.js';

const NODES = 100;
const TARGET_SHARE = 0.1;
/** A fault finds each load balancer at another point between two checks, so the means of a few differ by this much. */
const NOISE_SECONDS = 0.5;

/** Returns whether the Nodes' health checks were cheap enough, and no slower than those of release 0.2.1. */
export function benchHealthChecks() {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-bench-health-checks-'));
  const outfile = join(folder, 'measure.mjs');
  try {
    buildSync({ ...BUNDLING, entryPoints: ['test/support/health-checks/measure.ts'], outfile });
    execFileSync(process.execPath, [outfile, folder]);
    const measured = execFileSync('unshare', ['--net', process.execPath, outfile, folder, String(NODES)]);
    const { load, faults } = JSON.parse(measured);
    return [judgeLoad(load), ...Object.entries(faults).map(judgeFailover)].every(Boolean);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function judgeLoad({ idle, former, present, closed }) {
  const added = ({ api }) => Math.max(0, api - idle.api);
  const share = added(present) / added(former);
  const isMet = share <= TARGET_SHARE;
  const ms = (value) => `${value.toFixed(1)} ms`;
  console.log(
    `health checks of ${NODES} Nodes, in CPU time each second beyond an idle API server's ${ms(idle.api)}: ` +
      `${ms(added(former))} formerly, and ${ms(added(present))} now, which is ${share.toFixed(2)} times; ` +
      `target ${TARGET_SHARE}: ${isMet ? 'met' : 'MISSED'}`,
  );
  console.log(
    `garboard-api-health takes ${ms(present.health)}. With its port closed, the API server takes ${ms(added(closed))}`,
  );
  return isMet;
}

function judgeFailover([fault, { former, present }]) {
  const meanOf = (all) => all.reduce((sum, each) => sum + each) / all.length;
  const text = (all) => `${meanOf(all).toFixed(1)} s (at most ${Math.max(...all).toFixed(1)})`;
  const both = (key) => `${text(present[key])} against ${text(former[key])}`;
  const isMet = ['diverted', 'closed'].every((key) => meanOf(present[key]) <= meanOf(former[key]) + NOISE_SECONDS);
  console.log(
    `${fault}: no new connection after ${both('diverted')}, open ones closed after ${both('closed')}; ` +
      `target no slower: ${isMet ? 'met' : 'MISSED'}`,
  );
  return isMet;
}
