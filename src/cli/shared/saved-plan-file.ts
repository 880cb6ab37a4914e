import { readFile } from 'node:fs/promises';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { type SavedPlan, savedPlanSchema } from '../../plan/saved-plan.ts';
import { type Output, requireFree, writeOutput } from '../../system/output-file.ts';

const planAt = (path: string): Output => ({ path, what: 'a saved plan', replaces: isSavedPlan, makesFolder: true });

export const requirePlanOutput = (path: string): Promise<void> => requireFree(planAt(path));

export async function writeSavedPlan(path: string, plan: SavedPlan): Promise<void> {
  await writeOutput(planAt(path), (file) => file.writeFile(`${JSON.stringify(plan, null, 2)}\n`));
}

function isSavedPlan(text: string): boolean {
  try {
    return savedPlanSchema.safeParse(JSON.parse(text.trim())).success;
  } catch {
    return false;
  }
}

export async function readSavedPlan(path: string): Promise<SavedPlan> {
  const invalid = (cause: string): GarboardError =>
    new GarboardError('invalid-plan', `${path} ${cause}`, {
      fix: 'Save a plan with: garboard plan --out FILE',
    });
  const bytes = await readFile(path).catch((error: unknown) => {
    throw invalid(`cannot be read: ${messageOf(error)}`);
  });
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // The parser's message quotes the file, which may be a key that was named by mistake.
    throw invalid(`is not a saved plan: it is ${bytes.length === 0 ? 'empty' : 'cut short, or not JSON'}`);
  }
  const { data, error } = savedPlanSchema.safeParse(json);
  if (data) return data;
  const field = error.issues[0]?.path.join('.') || 'version';
  throw invalid(`is not a saved plan that this release can read: its field "${field}" is missing or different`);
}
