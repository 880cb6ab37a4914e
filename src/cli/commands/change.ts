import { EXIT, type ExitCode } from '../../errors.ts';
import { apply, type ChangeOptions, reset } from '../../operations/change.ts';
import type { Plan } from '../../plan/forecast.ts';
import { whyClusterMoved, whySiteMoved } from '../../plan/saved-plan.ts';
import { needsApproval, type Refusal } from '../../plan/step.ts';
import { count } from '../../plan/words.ts';
import type { Outcome } from '../../run/loop.ts';
import { loadWith } from '../load.ts';
import { planJson } from '../plan-json.ts';
import { noticesText, planText } from '../plan-text.ts';
import { plainReporter, seconds } from '../progress.ts';
import { readSavedPlan } from '../saved-plan-file.ts';
import { confirm, interruption, painterFor, print, printJson, tell } from '../terminal.ts';

interface Options {
  yes?: boolean;
  allow?: string[];
  limit?: string[];
  plan?: string;
  timeout?: number;
  verbose?: boolean;
  json?: boolean;
}

interface Change {
  run: (options: Pick<ChangeOptions, 'approve' | 'onEvent' | 'signal'>) => Promise<Outcome>;
  /** Decides in the operator's place: returns why not, or nothing to go ahead. */
  review?: (plan: Plan) => Refusal | undefined;
  question: string;
  /** The closing line after some steps, and after none. */
  done: string;
  idle: string;
}

const NOT_ASKED: Refusal = {
  code: 'not-approved',
  message: 'there is no terminal on which to ask',
  fix: 'Add --yes, or use plan --out and apply --plan.',
};
const NOT_APPROVED: Refusal = {
  code: 'not-approved',
  message: 'the plan was not approved',
  fix: 'Run the command again, and type yes.',
};

export async function applyCommand(files: string[], options: Options): Promise<ExitCode> {
  const loaded = await loadWith(files, options);
  const saved = options.plan === undefined ? undefined : await readSavedPlan(options.plan);
  const [allow, limit] = [[...(saved?.allow ?? []), ...(options.allow ?? [])], saved?.limit ?? options.limit];
  const moved = saved && whySiteMoved(saved, loaded.site);
  const stale: Outcome = {
    status: 'refused',
    ran: [],
    plan: { cluster: saved?.cluster ?? null, steps: [], warnings: [], unreachable: [], refusals: moved ? [moved] : [] },
  };
  return carryOut(options, {
    run: async (hooks) => (moved ? stale : apply(loaded, { ...hooks, allow, limit })),
    review: saved && ((plan) => whyClusterMoved(saved, plan)),
    question: 'Apply this plan?',
    done: limit ? `The changes to ${limit.join(', ')} are done.` : `The cluster ${loaded.site.name} is healthy.`,
    idle: limit ? `No changes to ${limit.join(', ')}.` : `No changes. The cluster ${loaded.site.name} is healthy.`,
  });
}

export async function resetCommand(files: string[], options: Options): Promise<ExitCode> {
  const loaded = await loadWith(files, options);
  return carryOut(options, {
    run: (hooks) => reset(loaded, { ...hooks, allow: options.allow }),
    question: `Destroy the cluster ${loaded.site.name}?`,
    done: `The cluster ${loaded.site.name} is gone.`,
    idle: `No host has a cluster ${loaded.site.name} to reset.`,
  });
}

async function carryOut({ yes, json, verbose = false }: Options, change: Change): Promise<ExitCode> {
  const signal = interruption();
  const reporter = process.stderr.isTTY
    ? (await import('../live-progress.ts')).liveReporter(process.stderr)
    : plainReporter(tell);
  const [show, paint] = json ? [tell, painterFor(process.stderr)] : [print, painterFor(process.stdout)];
  let objection: Refusal | undefined;
  let started: number | undefined;
  const told = new Set<string>();

  async function decide(plan: Plan): Promise<Refusal | undefined> {
    if (change.review) return change.review(plan);
    if (yes || !plan.steps.some(needsApproval)) return undefined;
    if (!process.stdin.isTTY) return NOT_ASKED;
    return (await confirm(change.question, signal)) ? undefined : NOT_APPROVED;
  }

  async function approve(plan: Plan): Promise<boolean> {
    reporter.pause();
    if (started) show('\nThe hosts now need more than was approved:\n');
    show(`${planText(plan, paint, verbose)}\n`);
    for (const warning of plan.warnings) told.add(warning);
    objection = await decide(plan);
    started ??= Date.now();
    return objection === undefined;
  }

  const {
    status,
    plan: final,
    ran,
  } = await change.run({ approve, onEvent: reporter.onEvent, signal }).finally(reporter.pause);
  const plan = objection ? { ...final, refusals: [objection] } : final;
  const took = `${count(ran.length, 'step')} in ${seconds(Date.now() - (started ?? Date.now()))}`;
  const notices =
    status === 'refused'
      ? planText(plan, paint, verbose)
      : noticesText({ ...plan, warnings: plan.warnings.filter((warning) => !told.has(warning)) }, paint);
  if (notices) show(notices);
  if (json) printJson({ status, ran: ran.map(({ id, host, summary }) => ({ id, host, summary })), ...planJson(plan) });
  if (status === 'done') show(ran.length > 0 ? `${change.done} ${took}.` : change.idle);
  else if (status === 'incomplete')
    show(
      `Incomplete: ${plan.unreachable.join(', ')} did not answer.${ran.length > 0 ? ` On the others: ${took}.` : ' Nothing was changed.'}`,
    );
  else show(ran.length > 0 ? `Stopped after ${took}.` : 'Nothing was changed.');
  return { done: EXIT.done, incomplete: EXIT.failed, refused: EXIT.refused, declined: EXIT.refused }[status];
}
