import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { WatchedLab } from './watched-lab.ts';

export const SEEDS = (process.env.SEEDS ?? '1 2 3 4 5').trim().split(/\s+/).map(Number);

/** Plays rounds in turn, and keeps the evidence of the first that fails. */
export async function playRounds(
  lab: WatchedLab,
  seed: number,
  rounds: ((tell: (line: string) => void) => Promise<void>)[],
) {
  const story: string[] = [];
  for (const [index, play] of rounds.entries()) {
    const tell = (line: string) => {
      story.push(`${new Date().toISOString()} seed ${seed}, round ${index + 1}: ${line}`);
      process.stderr.write(`${story.at(-1)}\n`);
    };
    await play(tell).catch(async (error: Error) => {
      const folder = join(tmpdir(), 'garboard-faults', `seed-${seed}`);
      await lab.saveEvidence(folder, [...story, error.message]);
      tell(`  failed. The evidence is in ${folder}, and SEEDS=${seed} makes the same choices again`);
      throw error;
    });
  }
}
