import { readFile } from 'node:fs/promises';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { type SavedPlan, savedPlanSchema } from '../../plan/saved-plan.ts';
import { type Output, requireFree, writeOutput } from '../../system/output-file.ts';

import { jsonOf, jsonText } from '../../util/json.ts';

const planAt = (path: string): Output => ({ path, what: 'a saved plan', replaces: isSavedPlan, makesFolder: true });

export const requirePlanOutput = (path: string): Promise<void> => requireFree(planAt(path));

export async function writeSavedPlan(path: string, plan: SavedPlan): Promise<void> {
  await writeOutput(planAt(path), (file) => file.writeFile(jsonText(plan)));
}

function isSavedPlan(text: string): boolean {
  return savedPlanSchema.safeParse(jsonOf(text.trim())).success;
}

export async function readSavedPlan(path: string): Promise<SavedPlan> {
  const invalid = (cause: string): GarboardError =>
    new GarboardError('invalid-plan', `${path} ${cause}`, {
      fix: 'Save a plan with: garboard plan --out FILE',
    });
  const bytes = await readFile(path).catch((error: unknown) => {
    throw invalid(`cannot be read: ${messageOf(error)}`);
  });
  const json = jsonOf(new TextDecoder().decode(bytes));
  if (json === undefined) {
    throw invalid(`is not a saved plan: it is ${bytes.length === 0 ? 'empty' : 'truncated, or not JSON'}`);
  }
  const { data, error } = savedPlanSchema.safeParse(json);
  if (data) return data;
  const field = error.issues[0]?.path.join('.') || 'version';
  throw invalid(`is not a saved plan that this release can read: its field "${field}" is missing or invalid`);
}
