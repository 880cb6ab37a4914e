import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Random } from '../model/histories/random.ts';
import { FAULTS } from './faults.ts';
import type { WatchedLab } from './watched-lab.ts';

const NOT_APPROVED = 4;
const DEGRADED = 1;
/** The longest lies beyond the lock's heartbeat and a Node's grace period. */
const FAULT_SECONDS = [3, 15, 45];
const ALONE = 'start a second operator';
const UNREACHABLE = ['power off a host', 'cut a host off', 'freeze a host'];

interface Strike {
  what: string;
  command: string[];
  /** The hosts that each fault may strike. One with none is not chosen. */
  targets: Record<string, string[]>;
  /** The hosts of the site file. */
  listed: string[];
}

/** One fault, or in every third round two, each on a host of its own. */
function pickFaults(targets: Strike['targets'], random: Random) {
  const pick = (taken: { fault: string; host: string }[]) => {
    const hostsFor = (fault: string) => targets[fault].filter((name) => taken.every(({ host }) => host !== name));
    const isFree = (fault: string) => taken.every((each) => ![each.fault, ALONE].includes(fault));
    const fault = random.pick(Object.keys(targets).filter((each) => hostsFor(each).length > 0 && isFree(each)));
    return [...taken, { fault, host: random.pick(hostsFor(fault)) }];
  };
  const first = pick([]);
  return first[0].fault !== ALONE && random.oneIn(3) ? pick(first) : first;
}

/** Runs a command, brings faults at a random step, and repairs what an operator would. Returns the faults and the exit code. */
export async function strike(
  lab: WatchedLab,
  { what, command, targets, listed }: Strike,
  random: Random,
  tell: (line: string) => void,
) {
  const faults = pickFaults(targets, random);
  const [percent, delay, seconds] = [random.below(100), random.below(1000), random.pick(FAULT_SECONDS)];
  const { steps, refusals } = await lab.json(NOT_APPROVED, ...command);
  expect(refusals).toMatchObject([{ code: 'not-approved' }]);
  const step = 1 + Math.floor((steps.length * percent) / 100);
  const named = faults.map(({ fault, host }) => (fault.includes('host') ? `${fault} (${host})` : fault));
  tell(`${what}; at step ${step} of ${steps.length}, ${named.join(' and ')}, for up to ${seconds} s`);

  const running = lab.start(...command, '--yes');
  await running.reaches(new RegExp(`^(?:(?:.*(?<! \\.\\.\\.)\\n)*.* \\.\\.\\.\\n){${step}}`));
  await sleep(delay);
  const repairs = await Promise.all(faults.map(({ fault, host }) => FAULTS[fault]({ lab, host, running })));
  const lost = faults.filter(({ fault, host }) => UNREACHABLE.includes(fault) && listed.includes(host));
  const [status] = await Promise.all([
    lost.length > 0 && lab.json(DEGRADED, 'status'),
    Promise.race([sleep(seconds * 1000), running.result]),
  ]);
  for (const { host } of lost) expect(status.problems).toContainEqual(expect.stringMatching(`^${host} is unreachable`));
  await Promise.all(repairs.map((repair) => repair()));
  const { code } = await running.result;
  tell(`  it exited with ${code ?? 'a signal'}`);
  return { faults: faults.map(({ fault }) => fault), code };
}
