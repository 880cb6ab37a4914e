import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { plan } from '../../operations/read.ts';
import { savePlan } from '../../plan/saved-plan.ts';
import { loadSite } from '../../site/load/load.ts';
import { planJson } from '../output/plan-json.ts';
import { planMarkdown } from '../output/plan-markdown.ts';
import { planText } from '../output/plan-text.ts';
import { interruption, painterFor, print, printJson, tell } from '../output/terminal.ts';
import { commandLine } from '../shared/command-line.ts';
import { requirePlanOutput, writeSavedPlan } from '../shared/saved-plan-file.ts';

interface Options {
  detailedExitcode?: boolean;
  out?: string;
  allow?: string[];
  limit?: string[];
  verbose?: boolean;
  json?: boolean;
  markdown?: boolean;
}

export async function planCommand(
  files: string[],
  { allow = [], limit, out, json, markdown, verbose = false, detailedExitcode }: Options,
): Promise<ExitCode> {
  if (out) await requirePlanOutput(out);
  const loaded = await loadSite(files);
  const result = await plan(loaded, { allow, limit, signal: interruption() });
  // Before the plan is printed, so that --json prints either the plan or the error.
  if (out && result.refusals.length === 0) await writeSavedPlan(out, savePlan(loaded.site, result, { allow, limit }));
  if (json) printJson(planJson(result));
  else if (markdown) print(planMarkdown(result, verbose));
  else print(planText(result, painterFor(process.stdout), verbose));
  if (result.refusals.length > 0) {
    if (out) tell('The plan was not saved, because it was refused.');
    return EXIT.refused;
  }
  if (out) tell(`Saved the plan. To apply it, run: ${commandLine(['apply', '--plan', out], files)}`);
  if (result.unreachable.length > 0) return EXIT.failed;
  return detailedExitcode && result.steps.length > 0 ? EXIT.changesPending : EXIT.done;
}
