import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const MINUTE = 60_000;

// The groups run one after another, and the lab's files one at a time: a machine has room for one lab.
const project = (name: string, groupOrder: number, limit: number, isParallel: boolean) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    // A run in CI keeps no keys, which most tests expect it to.
    env: { CI: '' },
    globalSetup: name === 'integration' ? ['test/support/programs.ts'] : [],
    testTimeout: limit,
    hookTimeout: limit,
    maxWorkers: isParallel ? availableParallelism() : 1,
    // Loading the planner afresh for each file would take longer than the unit tests themselves.
    isolate: name !== 'unit',
    sequence: { groupOrder },
  },
});

export default defineConfig({
  test: {
    globalSetup: 'test/support/scratch.ts',
    projects: [
      project('unit', 0, MINUTE, true),
      // The 10,000 histories use every core by themselves.
      project('histories', 1, 10 * MINUTE, false),
      project('integration', 2, 10 * MINUTE, true),
      project('contract', 3, 5 * MINUTE, false),
      project('smoke', 4, 10 * MINUTE, false),
      project('journeys', 5, 10 * MINUTE, false),
      project('upkeep', 6, 20 * MINUTE, false),
      project('sites', 7, 15 * MINUTE, false),
      project('vm', 8, 60 * MINUTE, false),
      project('openstack', 9, 30 * MINUTE, false),
      project('faults', 10, 90 * MINUTE, false),
      project('adoption', 11, 20 * MINUTE, false),
      project('operator', 12, 30 * MINUTE, false),
    ],
  },
});
