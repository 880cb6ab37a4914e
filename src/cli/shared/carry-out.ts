import { EXIT, type ExitCode } from '../../errors/exit.ts';
import type { ChangeOptions } from '../../operations/change.ts';
import { isWait } from '../../plan/actions.ts';
import type { Refusal } from '../../plan/core/step.ts';
import type { Plan } from '../../plan/forecast.ts';
import type { Outcome } from '../../run/loop.ts';
import { count } from '../../util/words.ts';
import { planJson } from '../output/plan-json.ts';
import { noticesText, planText } from '../output/plan-text.ts';
import { plainReporter, seconds } from '../output/progress.ts';
import { confirm, interruption, painterFor, print, printJson, tell } from '../output/terminal.ts';

export interface ChangeFlags {
  yes?: boolean;
  allow?: string[];
  timeout?: number;
  verbose?: boolean;
  json?: boolean;
  lockTimeout?: number;
  keepKeys?: boolean;
}

export interface Change {
  run: (
    options: Pick<ChangeOptions, 'approve' | 'onEvent' | 'signal' | 'lockTimeout' | 'keepKeys'>,
  ) => Promise<Outcome>;
  /** Decides in the operator's place: returns why not, or nothing to go ahead. */
  review?: (plan: Plan) => Refusal | undefined;
  question: string;
  /** The closing line after some steps, and after none. A `done` that ends in a command to paste ends its line. */
  done: string | ((final: Plan, outcome: Outcome) => string);
  idle: string;
}

const NOT_ASKED: Refusal = {
  code: 'not-approved',
  message: 'cannot ask for approval, because standard input is not a terminal',
  fix: 'Add --yes. For apply, you can also save a plan with plan --out FILE, and then run apply --plan FILE.',
};
const NOT_APPROVED: Refusal = {
  code: 'not-approved',
  message: 'the plan was not approved',
  fix: 'Run the command again, and type yes.',
};

/** Returns why not to go ahead. `fix` is for when there is no terminal. */
export async function ask(question: string, signal: AbortSignal, fix = NOT_ASKED.fix): Promise<Refusal | undefined> {
  if (!process.stdin.isTTY) return { ...NOT_ASKED, fix };
  return (await confirm(question, signal)) ? undefined : NOT_APPROVED;
}

/** Shows the plan, asks, reports progress, and says how the run ended. */
export async function carryOut(flags: ChangeFlags, change: Change): Promise<ExitCode> {
  const { yes, json, verbose = false, lockTimeout, keepKeys } = flags;
  const signal = interruption();
  const reporter = process.stderr.isTTY
    ? (await import('../output/live-progress.ts')).liveReporter(process.stderr)
    : plainReporter(tell, verbose);
  const [show, paint] = json ? [tell, painterFor(process.stderr)] : [print, painterFor(process.stdout)];
  let objection: Refusal | undefined;
  let started: number | undefined;
  const told = new Set<string>();

  async function decide(plan: Plan): Promise<Refusal | undefined> {
    if (change.review) return change.review(plan);
    if (yes || plan.steps.every(isWait)) return undefined;
    return ask(change.question, signal);
  }

  async function approve(plan: Plan): Promise<boolean> {
    reporter.pause();
    if (started) show('\nThe hosts now need changes that were not in the approved plan:\n');
    show(`${planText(plan, paint, verbose)}\n`);
    for (const warning of plan.warnings) told.add(warning);
    objection = await decide(plan);
    started ??= Date.now();
    return objection === undefined;
  }

  const outcome = await change
    .run({ approve, onEvent: reporter.onEvent, signal, lockTimeout, keepKeys })
    .finally(reporter.pause);
  const { status, plan: final, ran } = outcome;
  const plan = objection ? { ...final, refusals: [objection] } : final;
  const took = `${count(ran.length, 'step')} in ${seconds(Date.now() - (started ?? Date.now()))}`;
  const notices =
    status === 'refused'
      ? planText(plan, paint, verbose)
      : noticesText({ ...plan, warnings: plan.warnings.filter((warning) => !told.has(warning)) }, paint);
  if (notices) show(notices);
  if (json) printJson({ status, ran: ran.map(({ id, host, summary }) => ({ id, host, summary })), ...planJson(plan) });
  const done = typeof change.done === 'string' ? change.done : change.done(plan, outcome);
  if (status === 'done') show(ran.length > 0 ? `${done}${done.endsWith('\n') ? '' : ' '}${took}.` : change.idle);
  else if (status === 'incomplete' && plan.unreachable.length === 0)
    show(
      `The cluster is degraded. ${ran.length > 0 ? `Done: ${took}.` : 'Nothing was changed.'} Run garboard diagnose to find the cause.`,
    );
  else if (status === 'incomplete')
    show(
      `Incomplete: ${plan.unreachable.join(', ')} ${plan.unreachable.length > 1 ? 'are' : 'is'} unreachable.${ran.length > 0 ? ` Done on the other hosts: ${took}.` : ' Nothing was changed.'}`,
    );
  else show(ran.length > 0 ? `Stopped after ${took}.` : 'Nothing was changed.');
  return { done: EXIT.done, incomplete: EXIT.failed, refused: EXIT.refused, declined: EXIT.refused }[status];
}
