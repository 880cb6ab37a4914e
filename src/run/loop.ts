import { progressOf } from '../cluster/in-progress.ts';
import type { Observed } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';
import { withPods } from '../observe/pods.ts';
import { hostsOf, laterRoundsOf, notReadyIn, restsOnAllHosts } from '../observe/reading-scope.ts';
import { needsApproval, runsOnHost } from '../plan/actions.ts';
import type { Request } from '../plan/core/context.ts';
import { fileChangesOf, type Round, type Step } from '../plan/core/step.ts';
import { baseId, forecast, type Plan, type Planner, requireKnownLimit } from '../plan/forecast.ts';
import { mayAllPass } from '../plan/health/problem.ts';
import { HEALTH_WAIT, problemsFor, withProblems } from '../plan/verdict.ts';
import { artifactsOf } from './file-actions.ts';
import { runGraph, type Turns } from './graph.ts';
import { HOSTS_AT_ONCE } from './locks.ts';
import { perform } from './perform.ts';
import type { Run } from './run.ts';
import { StepsFailed } from './steps-failed.ts';
import { MEMBER_DAMAGED } from './unit-actions.ts';

/** Is shown a plan before anything changes, and again if a later round would go beyond it. */
export type Approve = (plan: Plan) => boolean | Promise<boolean>;

export interface Outcome {
  /** `incomplete`: all that was safe is done, but some hosts are unreachable or, after `apply`, the cluster is degraded. */
  status: 'done' | 'incomplete' | 'refused' | 'declined';
  /** As the run ended: its refusals, warnings and unreachable hosts, and any steps that were not approved. */
  plan: Plan;
  ran: Step[];
  /** The hosts that the run has rebooted, if any. */
  rebooted?: string[];
}

const MAX_REPEATS = 2;

/** Observe, plan, run, until nothing is left. Resuming after a crash is this same path. */
export async function runLoop(run: Run, planner: Planner, approve: Approve): Promise<Outcome> {
  const approved = new Set<string>();
  const seen = new Map<string, number>();
  let [hasWaited, hasMetDamage] = [false, false];
  let [touched, ahead]: [string[], string[][]] = [[], []];
  const exceeds = ({ steps }: Round): boolean => steps.some((step) => needsApproval(step) && !approved.has(step.id));
  for (let number = 1; ; number++) {
    const next = ahead.shift();
    const expected = next ? [...touched, ...next] : run.observer.outdated;
    const { observed, request, round } = await nextRound(run, planner, { expected, exceeds, isFirst: number === 1 });
    const { steps, refusals } = round;

    if (number === 1 || exceeds(round) || refusals.length > 0 || steps.length === 0) {
      const plan = await withPods(run.observer, observed, () => forecast(planner, request, observed, round));
      if (plan.refusals.length > 0) return { status: 'refused', plan, ran: run.ran };
      if (plan.steps.length === 0) {
        await run.rememberKeys(observed);
        const problems = run.promisesHealth ? problemsFor(request, observed) : [];
        if (!hasWaited && mayAllPass(problems)) {
          hasWaited = true;
          run.emit({ type: 'round', number, steps: [HEALTH_WAIT] });
          await runStep(run, HEALTH_WAIT);
          continue;
        }
        const isComplete = plan.unreachable.length + problems.length === 0;
        return { status: isComplete ? 'done' : 'incomplete', plan: withProblems(plan, problems), ran: run.ran };
      }
      if (!(await approve(plan))) return { status: 'declined', plan, ran: run.ran };
      for (const { id } of plan.steps) approved.add(baseId(id));
      if (!(await fetchAhead(run, plan.steps, observed))) continue;
      ahead = laterRoundsOf(plan.steps, observed);
    }
    requireProgress(seen, steps, observed);
    await run.rememberKeys(observed);
    await run.beginHistory(observed);
    run.emit({ type: 'round', number, steps });
    const failures = await runGraph(steps, (step) => runStep(run, step), turnsOf(run));
    run.observer.noteChange();
    touched = [...hostsOf(steps, observed.cluster?.record), ...notReadyIn(observed)];
    run.world.signal.throwIfAborted();
    const bug = failures.find(({ error }) => !(error instanceof GarboardError));
    if (bug) throw bug.error;
    const showsDamage = failures.some(({ error }) => error instanceof GarboardError && error.code === MEMBER_DAMAGED);
    // The next plan repairs a damaged member, or says why it cannot.
    if (showsDamage && !hasMetDamage) hasMetDamage = true;
    else if (failures.length > 0) throw new StepsFailed(failures);
  }
}

interface Expectation {
  /** The workers that are likely to matter. */
  expected: Iterable<string>;
  exceeds: (round: Round) => boolean;
  isFirst: boolean;
}

/** Reads more workers and plans again, until the round rests on no reading from before the last change. */
async function nextRound(
  run: Run,
  planner: Planner,
  { expected, exceeds, isFirst }: Expectation,
): Promise<{ observed: Observed; request: Request; round: Round }> {
  const { observer } = run;
  for (let workers = new Set(expected); ; ) {
    const observed = await run.observe(workers);
    const request = await run.requestFor(observed);
    if (isFirst) requireKnownLimit(request, observed);
    const round = await withPods(observer, observed, () => planner(request, observed));
    const needed =
      exceeds(round) || restsOnAllHosts(round, observed)
        ? [...observer.outdated]
        : [...hostsOf(round.steps, observed.cluster?.record), ...notReadyIn(observed)];
    workers = new Set(needed.filter((name) => observer.outdated.has(name)));
    if (workers.size === 0) return { observed, request, round };
  }
}

/** Core hosts need no turn: they stay locked, and a new etcd member is healthy only once its peers have started too. */
function turnsOf({ locks }: Run): Turns {
  const core = new Set(locks.coreHosts);
  return {
    hostOf: ({ host, action }) => (host !== null && runsOnHost(action) && !core.has(host) ? host : undefined),
    atOnce: HOSTS_AT_ONCE,
  };
}

async function runStep(run: Run, step: Step): Promise<void> {
  const { world, emit } = run;
  const name = step.host ?? '';
  const started = world.now();
  world.signal.throwIfAborted();
  try {
    emit({ type: 'step-started', step });
    run.requireLocks();
    // With the spread first, Node 20 would give each context a shape of its own.
    const work = (): Promise<void> => perform({ step, name, host: () => run.observer.host(name), ...run });
    await (step.host !== null && runsOnHost(step.action) ? run.locks.holding(name, work) : work());
  } catch (error) {
    if (!world.signal.aborted) emit({ type: 'step-failed', step, error });
    throw error;
  }
  run.ran.push(step);
  emit({ type: 'step-done', step, ms: world.now() - started });
}

function requireProgress(seen: Map<string, number>, steps: Step[], observed: Observed): void {
  const ids = steps.map(({ id }) => id).join(', ');
  const record = observed.cluster?.record;
  const { versions, held, epoch, volumes, hosts } = record ?? {};
  const phase = [progressOf(record), observed.etcd?.members.length, versions, held, epoch, volumes, hosts?.length];
  const key = `${JSON.stringify(phase)} ${ids}`;
  const repeats = seen.get(key) ?? 0;
  seen.set(key, repeats + 1);
  if (repeats < MAX_REPEATS) return;
  throw new GarboardError('no-progress', `two rounds made no progress, and these steps are still needed: ${ids}`, {
    fix: 'Something reverts these steps, such as a configuration management tool or a unit that keeps failing. See garboard status.',
  });
}

/** A download that fails should do so before any host is touched. Returns false if the run is to go on without crictl, which no repair needs. */
async function fetchAhead({ world: { artifacts } }: Run, steps: Step[], observed: Observed): Promise<boolean> {
  const refs = artifactsOf(steps.flatMap(fileChangesOf)).map(({ ref }) => ref);
  const isWhole = await Promise.all([
    ...refs.map((ref) =>
      artifacts.fetch(ref).then(
        () => true,
        async (error: unknown) => {
          if (ref.component === 'crictl' && observed.crictl && !(await artifacts.crictlVersion())) return false;
          throw error;
        },
      ),
    ),
    ...steps.map(async ({ action }) => {
      if (action.kind === 'install-packages') await artifacts.osPackages(action.system, action.arch);
      return true;
    }),
  ]);
  return isWhole.every(Boolean);
}
