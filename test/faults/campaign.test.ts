import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { Random } from '../model/histories/random.ts';
import { type Cluster, FIRST_ROLES, VERSIONS } from './operations.ts';
import { startPolicyWatch } from './policy-watch.ts';
import { playRound } from './round.ts';
import { playRounds, SEEDS } from './story.ts';
import { WatchedLab } from './watched-lab.ts';

const ROUNDS = 10;

test.for(SEEDS)(`seed %i: a new cluster lives through ${ROUNDS} operations, each with faults`, async (seed) => {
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
  const cluster: Cluster = { lab, writer, policies, roles: { ...FIRST_ROLES }, version: VERSIONS[0] };
  const random = new Random(seed);
  await playRounds(
    lab,
    seed,
    Array.from({ length: ROUNDS }, () => (tell) => playRound(cluster, random, tell)),
  );
  // With no writes, none could have been lost.
  expect(writer.acknowledged.length).toBeGreaterThan(ROUNDS);
});
