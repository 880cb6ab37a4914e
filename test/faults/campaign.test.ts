import { test } from 'vitest';
import { expectNewClusterSurvives } from './new-cluster.ts';
import { anyOperation } from './operations.ts';
import { SEEDS } from './story.ts';

const ROUNDS = 10;

test.for(SEEDS)(`seed %i: a new cluster lives through ${ROUNDS} operations, each with faults`, (seed) =>
  expectNewClusterSurvives(seed, Array(ROUNDS).fill(anyOperation)),
);
