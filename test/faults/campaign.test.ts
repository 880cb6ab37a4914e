import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { Random } from '../model/histories/random.ts';
import { type Cluster, FIRST_ROLES, VERSIONS } from './operations.ts';
import { playRound } from './round.ts';
import { WatchedLab } from './watched-lab.ts';

const SEEDS = (process.env.SEEDS ?? '1 2 3 4 5').trim().split(/\s+/).map(Number);
const ROUNDS = 10;

test.for(SEEDS)(`seed %i: a new cluster lives through ${ROUNDS} operations, each with a fault`, async (seed) => {
  const lab = new WatchedLab(join(tmpdir(), 'garboard-test-lab'));
  onTestFinished(() => lab.discard());
  await lab.up('--workers', '1', '--spare', '2', '--kubernetes', VERSIONS[0]);
  await lab.apply();
  const candidates = Object.keys(lab.ips).filter((name) => name !== 'w1');
  const writer = await startWriter(lab, candidates);
  onTestFinished(() => writer.stop());

  const cluster: Cluster = { lab, writer, roles: { ...FIRST_ROLES }, version: VERSIONS[0] };
  const random = new Random(seed);
  const story: string[] = [];
  for (let round = 1; round <= ROUNDS; round++) {
    const tell = (line: string) => {
      story.push(`${new Date().toISOString()} seed ${seed}, round ${round}: ${line}`);
      process.stderr.write(`${story.at(-1)}\n`);
    };
    await playRound(cluster, random, tell).catch(async (error: Error) => {
      const folder = join(tmpdir(), 'garboard-faults', `seed-${seed}`);
      await lab.saveEvidence(folder, [...story, error.message]);
      tell(`  failed. The evidence is in ${folder}, and SEEDS=${seed} makes the same choices again`);
      throw error;
    });
  }
  // With no writes, none could have been lost.
  expect(writer.acknowledged.length).toBeGreaterThan(ROUNDS);
});
