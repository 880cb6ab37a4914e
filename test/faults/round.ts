import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Random } from '../model/histories/random.ts';
import { expectHealthy, expectNoSecretPrinted, expectOneEtcd, secretsOf } from './checks.ts';
import { FAULTS } from './faults.ts';
import { type Cluster, membersOf, OPERATIONS, type Operation } from './operations.ts';

const NOT_APPROVED = 4;
/** The longest lies beyond the lock's heartbeat and a Node's grace period. */
const FAULT_SECONDS = [3, 15, 45];

async function pickOperation(cluster: Cluster, random: Random): Promise<Operation> {
  return (await random.pick(Object.values(OPERATIONS))(cluster, random)) ?? pickOperation(cluster, random);
}

/** One operation with one fault. The fault is repaired, and a single rerun must then finish the job. */
export async function playRound(cluster: Cluster, random: Random, tell: (line: string) => void) {
  const { lab, writer } = cluster;
  const formerHosts = Object.keys(cluster.roles);
  const [formerId, formerSecrets] = await Promise.all([expectOneEtcd(cluster), secretsOf(cluster)]);

  const { what, command, makesNewEtcd = false, afterwards } = await pickOperation(cluster, random);
  const fault = random.pick(Object.keys(FAULTS));
  const host = random.pick([...new Set([...formerHosts, ...Object.keys(cluster.roles)])]);
  const [percent, delay, seconds] = [random.below(100), random.below(1000), random.pick(FAULT_SECONDS)];
  const { steps, refusals } = await lab.json(NOT_APPROVED, ...command);
  expect(refusals).toMatchObject([{ code: 'not-approved' }]);
  const step = 1 + Math.floor((steps.length * percent) / 100);
  const detail = fault.includes('host') ? ` (${host}, for up to ${seconds} s)` : '';
  tell(`${what}; at step ${step} of ${steps.length}, ${fault}${detail}`);

  const running = lab.start(...command, '--yes');
  await running.reaches(new RegExp(`^(?:(?:.*(?<! \\.\\.\\.)\\n)*.* \\.\\.\\.\\n){${step}}`));
  await sleep(delay);
  const repair = await FAULTS[fault]({ lab, host, running });
  await Promise.race([sleep(seconds * 1000), running.result]);
  await repair();
  const { code } = await running.result;
  tell(`  it exited with ${code ?? 'a signal'}`);
  // A rotation or restore that has finished would begin anew.
  await lab.succeed(...(code === 0 ? ['apply'] : command), '--yes');

  await afterwards?.();
  await expectHealthy(cluster);
  expect((await expectOneEtcd(cluster)) !== formerId, 'etcd has a new cluster ID').toBe(makesNewEtcd);
  await writer.expectNothingLost(membersOf(cluster)[0]);
  expectNoSecretPrinted(cluster, [...formerSecrets, ...(await secretsOf(cluster))]);
  for (const gone of formerHosts.filter((name) => !cluster.roles[name])) await lab.reimage(gone);
}
