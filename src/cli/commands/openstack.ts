import { stringify } from 'yaml';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import type { StackOutcome } from '../../openstack/converge.ts';
import {
  openstackApply,
  openstackDestroy,
  openstackPlan,
  openstackTemplate,
  type StackApplyOptions,
} from '../../operations/openstack.ts';
import type { Refusal } from '../../plan/core/step.ts';
import { stackFileOf } from '../../schema/stack-file.ts';
import { loadDesign } from '../../site/load/load.ts';
import { noticesText, planText } from '../output/plan-text.ts';
import { plainReporter } from '../output/progress.ts';
import { stackEventText, stackPlanText } from '../output/stack-text.ts';
import { interruption, painterFor, print, printJson, tell } from '../output/terminal.ts';
import { ask, type ChangeFlags } from '../shared/carry-out.ts';
import { commandLine } from '../shared/command-line.ts';
import { withTimeout } from '../shared/load.ts';

export async function templateCommand(files: string[], { json }: { json?: boolean }): Promise<ExitCode> {
  const template = openstackTemplate(await loadDesign(files));
  if (json) printJson(template);
  // Heat reads YAML 1.1, in which a bare `no` or `2018-08-31` is not text.
  else print(stringify(template, { version: '1.1', lineWidth: 0 }).trimEnd());
  return EXIT.done;
}

export async function planCommand(
  files: string[],
  { allow, json, detailedExitcode }: ChangeFlags & { detailedExitcode?: boolean },
): Promise<ExitCode> {
  const plan = await openstackPlan(await loadDesign(files), { allow, signal: interruption() });
  if (json) printJson(plan);
  else print(stackPlanText(plan, painterFor(process.stdout)));
  if (plan.refusals.length > 0) return EXIT.refused;
  return detailedExitcode && plan.steps.length > 0 ? EXIT.changesPending : EXIT.done;
}

export async function applyCommand(files: string[], flags: ChangeFlags): Promise<ExitCode> {
  const loaded = withTimeout(await loadDesign(files), flags);
  const next = `The addresses of its hosts are in ${stackFileOf(files[0] ?? '')}. Next: ${commandLine(['apply'], files)}`;
  return change(
    flags,
    'Change the stack?',
    (options) => openstackApply(loaded, options),
    ({ plan, changed }) => `${changed ? '' : 'No changes. '}The stack ${plan.stack} is complete. ${next}`,
  );
}

export async function destroyCommand(files: string[], flags: ChangeFlags): Promise<ExitCode> {
  const loaded = await loadDesign(files);
  return change(
    flags,
    'Delete the stack?',
    (options) => openstackDestroy(loaded, options),
    ({ plan, changed }) => (changed ? `The stack ${plan.stack} was deleted.` : `There is no stack ${plan.stack}.`),
  );
}

async function change(
  { yes, allow, json, verbose = false, lockTimeout, keepKeys }: ChangeFlags,
  question: string,
  run: (options: StackApplyOptions) => Promise<StackOutcome>,
  closing: (outcome: StackOutcome) => string,
): Promise<ExitCode> {
  const signal = interruption();
  const [show, paint] = json ? [tell, painterFor(process.stderr)] : [print, painterFor(process.stdout)];
  let objection: Refusal | undefined;
  async function approve(text: string, asking: string): Promise<boolean> {
    show(`${text}\n`);
    objection = yes ? undefined : await ask(asking, signal, 'Add --yes.');
    return objection === undefined;
  }
  const outcome = await run({
    allow,
    signal,
    lockTimeout,
    keepKeys,
    approve: (plan) => approve(stackPlanText(plan, paint), question),
    approveDrain: (plan) =>
      approve(`\nFirst the cluster must change:\n\n${planText(plan, paint, verbose)}`, 'Apply this plan?'),
    onStackEvent: (event) => tell(stackEventText(event)),
    onEvent: plainReporter(tell, verbose).onEvent,
  });
  const { status, changed } = outcome;
  const plan = objection ? { ...outcome.plan, refusals: [objection] } : outcome.plan;
  if (json) printJson({ status, changed, ...plan });
  if (status === 'done') {
    show(closing(outcome));
    return EXIT.done;
  }
  show(status === 'refused' ? stackPlanText(plan, paint) : noticesText({ ...plan, warnings: [] }, paint));
  show(changed ? 'Stopped before all changes were made.' : 'Nothing was changed.');
  return EXIT.refused;
}
