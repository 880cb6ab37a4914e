import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { CORE, WORKER } from '../lab/lab.ts';
import { Random } from '../model/histories/random.ts';
import { type Cluster, type Operation, VERSIONS } from './operations.ts';
import { startPolicyWatch } from './policy-watch.ts';
import { playRound } from './round.ts';
import { playRounds } from './story.ts';
import { WatchedLab } from './watched-lab.ts';

type Prepare = (cluster: Cluster, random: Random) => Promise<Operation>;

/** Installs a cluster, and plays a round for each operation while a client writes. */
export async function expectNewClusterSurvives(seed: number, operations: Prepare[]) {
  const lab = new WatchedLab(join(tmpdir(), 'garboard-test-lab'));
  onTestFinished(() => lab.discard());
  await lab.up('--workers', '1', '--spare', '2', '--kubernetes', VERSIONS[0]);
  await lab.addDisks();
  // Or a full disk would keep pods off its Node for five minutes more.
  lab.edit({ nodes: { edits: [{ key: 'evictionPressureTransitionPeriod', value: '10s' }] } });
  await lab.apply();
  const candidates = Object.keys(lab.ips).filter((name) => name !== 'w1');
  const writer = await startWriter(lab, candidates);
  onTestFinished(() => writer.stop());

  const policies = await startPolicyWatch(lab);
  const roles = { cp1: CORE, cp2: CORE, cp3: CORE, w1: WORKER };
  const cluster: Cluster = { lab, writer, policies, roles, version: VERSIONS[0] };
  const random = new Random(seed);
  await playRounds(
    lab,
    seed,
    operations.map((prepare) => (tell) => playRound(cluster, () => prepare(cluster, random), random, tell)),
  );
  // With no writes, none could have been lost.
  expect(writer.acknowledged.length).toBeGreaterThan(operations.length);
}
