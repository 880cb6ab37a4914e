import { expect } from 'vitest';
import type { Random } from '../model/histories/random.ts';
import { expectHealthy, expectNoSecretPrinted, expectOneEtcd, expectTrueIfHealthy, secretsOf } from './checks.ts';
import { FAULTS } from './faults.ts';
import { type Cluster, membersOf, type Operation } from './operations.ts';
import { strike } from './strike.ts';

/** One operation with its faults. They are repaired, and a single rerun must then finish the job. */
export async function playRound(
  cluster: Cluster,
  prepare: () => Promise<Operation>,
  random: Random,
  tell: (line: string) => void,
) {
  const { lab, writer, policies } = cluster;
  const formerHosts = Object.keys(cluster.roles);
  const [formerId, formerSecrets] = await Promise.all([expectOneEtcd(cluster), secretsOf(cluster)]);

  const operation = await prepare();
  const { what, command, makesNewEtcd = false, afterwards } = operation;
  const [listed, members] = [Object.keys(cluster.roles), membersOf(cluster)];
  const installed = formerHosts.filter((name) => listed.includes(name) && name !== operation.reimaged);
  const targets = {
    ...Object.fromEntries(Object.keys(FAULTS).map((fault) => [fault, [...new Set([...formerHosts, ...listed])]])),
    // No rerun could bring back a quorum that is lost for good.
    "damage a host's etcd data": operation.keepsMembers && members.length >= 3 ? members : [],
    "kill a host's daemons": installed,
    "jump a host's clock": installed,
    "make a host's certificates due": installed,
  };
  const { faults, code } = await strike(lab, { what, command, targets, listed }, random, tell);
  await expectTrueIfHealthy(cluster);
  // A rotation or restore that has finished would begin anew.
  await lab.succeed(...(code === 0 ? ['apply'] : command), '--yes');

  await afterwards?.();
  await expectHealthy(cluster);
  expect((await expectOneEtcd(cluster)) !== formerId, 'etcd has a new cluster ID').toBe(makesNewEtcd);
  await writer.expectNothingLost(members[0]);
  await policies.expectHeld(listed, faults.includes("flush a host's ruleset"));
  expectNoSecretPrinted(cluster, [...formerSecrets, ...(await secretsOf(cluster))]);
  for (const gone of formerHosts.filter((name) => !cluster.roles[name])) await lab.reimage(gone);
}
