import { test } from 'vitest';
import { expectNewClusterSurvives } from './new-cluster.ts';
import { ROTATIONS, rotation } from './operations.ts';
import { SEEDS } from './story.ts';

// The campaign would meet each of the four only once in about three seeds.
test.for(SEEDS)('seed %i: a new cluster lives through each rotation, with faults', (seed) =>
  expectNewClusterSurvives(
    seed,
    ROTATIONS.map((what) => (cluster) => rotation(cluster, what)),
  ),
);
