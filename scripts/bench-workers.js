import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { garboard, medianOf, secondsOf, sshArguments, withLab } from './bench-lab.js';
import { listWorker } from './bench-site.js';

const SPARES = ['spare1', 'spare2', 'spare3'];
const [FEW, MANY] = [2, 20];
const MAX_TIMES = { join: 1.5, planFew: 3.5, planMany: 2.5 };

const named = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index + 1}`);

const logInToAll = (hosts) => Promise.all(hosts.map((host) => promisify(execFile)('ssh', sshArguments(host, 'true'))));

const measure = (workers) =>
  withLab(['--workers', String(workers), '--spare', String(SPARES.length)], async () => {
    garboard('apply', '--yes');
    const times = { login: [], start: [], plan: [], join: [] };
    for (const _ of SPARES) {
      times.login.push(await secondsOf(() => logInToAll([...named('cp', 3), ...named('w', workers)])));
      times.start.push(garboard('validate').seconds);
      times.plan.push(garboard('plan', '--detailed-exitcode').seconds);
    }
    for (const spare of SPARES) {
      listWorker(spare);
      times.join.push(garboard('apply', '--yes').seconds);
    }
    return Object.fromEntries(Object.entries(times).map(([name, list]) => [name, medianOf(list)]));
  });

function judge(name, { seconds, floor }, baseName, base, most) {
  const isMet = seconds <= base * most;
  const figures = `${name}: ${seconds.toFixed(1)} s, ${(seconds / base).toFixed(1)} times ${baseName} (${base.toFixed(1)} s)`;
  console.log(`${figures}; floor ${floor.toFixed(1)} s; target ${most}: ${isMet ? 'met' : 'MISSED'}`);
  return isMet;
}

/** Returns whether a plan costs little more than logging in, and a join little more in a larger cluster. */
export async function benchWorkers() {
  const [few, many] = [await measure(FEW), await measure(MANY)];
  const planOf = ({ plan, start, login }) => ({ seconds: plan, floor: start + login });
  // No run may act before it has read every host.
  const join = { seconds: many.join, floor: few.join + many.plan - few.plan };
  return [
    judge(`plan with ${FEW} workers`, planOf(few), 'a login to all hosts', few.login, MAX_TIMES.planFew),
    judge(`plan with ${MANY} workers`, planOf(many), 'a login to all hosts', many.login, MAX_TIMES.planMany),
    judge(`a join beside ${MANY} workers`, join, `one beside ${FEW}`, few.join, MAX_TIMES.join),
  ].every(Boolean);
}
