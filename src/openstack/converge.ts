import { GarboardError } from '../errors/error.ts';
import type { Outcome } from '../run/loop.ts';
import { removeStackFile, writeStackFile } from '../schema/stack-file.ts';
import { loadSite } from '../site/load/load.ts';
import { follow } from './client/follow.ts';
import type { StackState } from './client/heat.ts';
import { contextOf, decide, observeStack, type StackRun } from './context.ts';
import { stackFileFrom } from './outputs.ts';
import { planDestroy } from './plan/destroy.ts';
import { CLEAR_FAILURE, identityRefusals, type StackContext } from './plan/guards.ts';
import { irreplaceableIn } from './plan/irreplaceable.ts';
import { hasFailed, isBusy } from './plan/stack.ts';
import type { StackPlan } from './plan/steps.ts';
import type { Template } from './template/hot.ts';

export type ApproveStack = (plan: StackPlan) => boolean | Promise<boolean>;

export interface StackOutcome {
  status: 'done' | 'refused' | 'declined';
  /** As the run ended: its refusals, and any steps that remain. */
  plan: StackPlan;
  /** Whether Heat or a host was asked to change anything. */
  changed: boolean;
}

const MAX_DELETE_ATTEMPTS = 3;

/** For Heat: an hour for the resources, besides the machines' boot. */
const minutesOf = ({ design }: StackRun): number => 60 + Math.ceil(design.openstack.bootTimeout / 60);

export async function previewStack(run: StackRun): Promise<StackPlan> {
  const context = await contextOf(run);
  if (!context.stack || !isBusy(context.stack)) return (await decide(run, context)).plan;
  throw new GarboardError('locked', `the stack ${context.stack.name} is ${context.stack.status}`, {
    fix: 'Wait until it has finished, or follow its progress with garboard openstack apply.',
  });
}

/** Look, decide, do one thing, until nothing is left. A killed run is finished by this same path. */
export async function convergeStack(run: StackRun, approve: ApproveStack): Promise<StackOutcome> {
  const approved = new Set<string>();
  const done = new Set<string>();
  for (;;) {
    const context = await contextAtRest(run);
    const { plan, template, lost, leavers } = await decide(run, context);
    const end = (status: StackOutcome['status'], refusals = plan.refusals): StackOutcome => ({
      status,
      plan: { ...plan, refusals },
      changed: done.size > 0,
    });
    if (plan.refusals.length > 0) return end('refused');
    if (plan.steps.some(({ id }) => !approved.has(id))) {
      if (!(await approve(plan))) return end('declined');
      for (const { id } of plan.steps) approved.add(id);
      // An answer may take long, and Heat would let a second update overrun the first.
      if (context.stack) continue;
    }
    if (template) {
      requireProgress(done, `update the stack, keeping [${leavers.join(', ')}]`);
      await send(run, context, template, lost);
      continue;
    }
    if (context.stack) await writeStackFile(run.loaded.file, stackFileFrom(context.stack, run.heat.place));
    if (leavers.length === 0) return end('done');
    const { status, plan: rest, ran } = await drain(run);
    if (ran.length > 0 || status === 'done' || status === 'incomplete')
      requireProgress(done, `remove ${leavers.join(', ')} from the cluster`);
    if (status === 'refused' || status === 'declined') return end(status, rest.refusals);
  }
}

export async function destroyStack(run: StackRun, approve: ApproveStack): Promise<StackOutcome> {
  const approved = new Set<string>();
  for (;;) {
    const context = await contextOf(run);
    const refusals = identityRefusals(context, 'destroy');
    const plan =
      refusals.length > 0
        ? { stack: run.design.stack, steps: [], warnings: [], refusals }
        : planDestroy(context, await observeStack(run, context));
    if (plan.refusals.length > 0) return { status: 'refused', plan, changed: false };
    if (plan.steps.some(({ id }) => !approved.has(id))) {
      if (!(await approve(plan))) return { status: 'declined', plan, changed: false };
      for (const { id } of plan.steps) approved.add(id);
      continue;
    }
    if (context.stack) await remove(run, context.stack);
    await removeStackFile(run.loaded.file);
    return { status: 'done', plan: { ...plan, steps: [], warnings: [] }, changed: context.stack !== undefined };
  }
}

async function contextAtRest(run: StackRun): Promise<StackContext> {
  const { heat, onEvent } = run;
  for (;;) {
    const context = await contextOf(run);
    const { stack } = context;
    if (!stack || !isBusy(stack) || identityRefusals(context, 'apply').length > 0) return context;
    const marker = await heat.lastEvent(stack);
    onEvent({
      id: '',
      resource: stack.name,
      status: stack.status,
      reason: 'waiting for a change that another run started',
    });
    await follow(heat, stack, { marker, minutes: minutesOf(run) + 5, onEvent });
  }
}

async function send(
  run: StackRun,
  { stack, stackFile }: StackContext,
  template: Template,
  lost: string[],
): Promise<void> {
  const { heat, design, onEvent } = run;
  if (stackFile && lost.length > 0) {
    // Their addresses may soon be a stranger's.
    const hosts = Object.fromEntries(Object.entries(stackFile.hosts).filter(([name]) => !lost.includes(name)));
    await writeStackFile(run.loaded.file, { ...stackFile, hosts });
  }
  const marker = stack && (await heat.lastEvent(stack));
  const now = stack && (await heat.state(stack));
  if (now && (now.status !== stack.status || now.updated !== stack.updated)) {
    throw new GarboardError('locked', `another run changed the stack ${stack.name} after this run read it`, {
      fix: 'Run the command again.',
    });
  }
  const sent = await heat.put(design.stack, stack, {
    template,
    irreplaceable: irreplaceableIn(template, stack),
    minutes: minutesOf(run),
  });
  const state = await follow(heat, sent, { marker, before: stack, minutes: minutesOf(run) + 5, onEvent });
  if (hasFailed(state.status)) throw failureOf(state);
}

async function drain({ loaded, cluster }: StackRun): Promise<Outcome> {
  const { site, file } = await loadSite(loaded.source.files, loaded.source.env);
  return cluster.apply({ file, site: { ...site, timeouts: loaded.site.timeouts } });
}

/** A delete that meets one of Heat's own retries can fail, and then works when it is asked for again. */
async function remove(run: StackRun, stack: StackState): Promise<void> {
  const { heat, onEvent } = run;
  let before = stack;
  for (let attempt = 1; before.status !== 'DELETE_COMPLETE'; attempt++) {
    if (attempt > MAX_DELETE_ATTEMPTS) throw failureOf(before);
    const marker = await heat.lastEvent(stack);
    await heat.delete(stack);
    before = await follow(heat, stack, { marker, before, minutes: minutesOf(run) + 5, onEvent });
  }
}

function requireProgress(done: Set<string>, task: string): void {
  if (done.has(task)) {
    throw new GarboardError('no-progress', `this step already ran, but it is needed again: ${task}`, {
      fix: 'Check that nobody else is changing the stack, and see garboard status.',
    });
  }
  done.add(task);
}

const ADVICE: [RegExp, string][] = [
  [
    /WaitConditionTimeout/,
    "The machine did not signal Heat that it is ready. Check its console log: it needs cloud-init, curl, and network access to Heat's endpoint.",
  ],
  [
    /replace is restricted/,
    `Heat has marked the resource as failed, and garboard does not allow Heat to replace it. ${CLEAR_FAILURE}`,
  ],
  [/OverLimit|OverQuota|quota/i, 'Use fewer or smaller resources, or ask for a higher quota.'],
  [/No valid host/, "The cloud has no capacity for the machine: check the pool's flavor, zones and affinity."],
];

function failureOf({ name, status, reason }: StackState): GarboardError {
  const advice = ADVICE.find(([pattern]) => pattern.test(reason))?.[1] ?? 'Fix the cause.';
  const then = status.startsWith('DELETE_') ? '' : ' It replaces the machines that never became ready.';
  return new GarboardError('stack-failed', `the stack ${name} is ${status}: ${reason}`, {
    fix: `${advice} Then run the command again.${then}`,
  });
}
