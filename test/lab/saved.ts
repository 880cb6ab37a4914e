import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { useLabFrom } from './lab.ts';
import { eventually } from './process.ts';

/** Each has a cluster with the lab's own site file. Its spare hosts are blank. */
const SHAPES = {
  /** cp1, which is also the worker. */
  single: ['--control-planes', '1', '--workers', '0', '--spare', '1'],
  /** cp1, w1 and w2. */
  workers: ['--control-planes', '1', '--workers', '2', '--spare', '1'],
  /** cp1, cp2 and cp3, which are also the workers. */
  three: ['--control-planes', '3', '--workers', '0', '--spare', '1'],
};

/** A healthy cluster. The first file of a run that asks for it installs and saves it, and every file starts from a copy. */
export const useSavedLab = (name: keyof typeof SHAPES) =>
  useLabFrom(async (lab) => {
    const saved = join(inject('scratch'), `saved-lab-${name}`);
    if (!existsSync(saved)) {
      await lab.up(...SHAPES[name]);
      await lab.apply();
      await lab.succeed('lab', 'save', lab.directory, saved);
    }
    await lab.load(saved);
    await eventually(() => lab.succeed('status'));
  });
