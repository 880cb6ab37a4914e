import { readFile } from 'node:fs/promises';
import { EXIT, GarboardError, messageOf } from '../errors.ts';
import { type SavedPlan, savedPlanSchema } from '../plan/saved-plan.ts';

export async function readSavedPlan(path: string): Promise<SavedPlan> {
  const invalid = (cause: string): GarboardError =>
    new GarboardError('invalid-plan', `${path} ${cause}`, {
      fix: 'Save a plan with: garboard plan --out FILE',
      exitCode: EXIT.invalid,
    });
  const bytes = await readFile(path).catch((error: unknown) => {
    throw invalid(`cannot be read: ${messageOf(error)}`);
  });
  try {
    return savedPlanSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    throw invalid('is not a saved plan that this release can read');
  }
}
