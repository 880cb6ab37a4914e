import type { Observed } from '../cluster/observed.ts';
import { wholeSite } from '../cluster/served.ts';
import { GarboardError } from '../errors/error.ts';
import { unique } from '../util/lists.ts';
import { afterRound } from './after-round.ts';
import { heldOf, type Request, servesApi } from './core/context.ts';
import { POD_DATA_WAIVER } from './core/pod-data.ts';
import type { Refusal, Round, Step } from './core/step.ts';

export type Planner = (request: Request, observed: Observed) => Round;

export interface PlannedStep extends Step {
  /** From 1. */
  round: number;
}

export interface Plan {
  /** The cluster's UID, or null before it is bootstrapped. */
  cluster: string | null;
  /** An id that an earlier round has used gets a suffix, such as `#2`. */
  steps: PlannedStep[];
  warnings: string[];
  refusals: Refusal[];
  /** Hosts of the site file that are unreachable. */
  unreachable: string[];
  /** Why the cluster is degraded although `apply` has nothing to change. */
  problems?: string[];
}

// An upgrade takes three for each upgrade step, and maintenance three for each host.
const MAX_ROUNDS = 100;
const ROUNDS_PER_HOST = 4;

/** Plans every round, by applying each round's predicted effects. A refusal in any round refuses the whole. */
export function forecast(
  planner: Planner,
  request: Request,
  observed: Observed,
  first: Round = planner(request, observed),
): Plan {
  const plan: Plan = {
    cluster: observed.cluster?.uid ?? null,
    steps: [],
    warnings: [],
    refusals: [],
    unreachable: unreachableOf(request, observed),
  };
  const uses = new Map<string, number>();
  const maxRounds = MAX_ROUNDS + ROUNDS_PER_HOST * wholeSite(request.site, observed).hosts.length;
  let [expected, number, triesSeries] = [observed, 0, true];
  for (let next = first; ; next = planner(request, visible(expected))) {
    const isLast = next.steps.length === 0 || next.refusals.some(({ allow }) => !allow);
    const series = !isLast && triesSeries ? next.series?.() : undefined;
    // What stood in its way is likely to do so again, and each attempt costs several rounds.
    if (next.series && !series) triesSeries = false;
    const rounds = series ?? [next];
    for (const { refusals, warnings } of rounds) {
      plan.warnings.push(...warnings);
      plan.refusals.push(...refusals);
    }
    if (isLast) break;
    if (number >= maxRounds)
      throw new Error(`the forecast does not end; it repeats ${next.steps.map(({ id }) => id).join(', ')}`);
    // Not spread: a call takes fewer arguments than a large round has steps.
    for (const { steps } of rounds) for (const step of numbered(steps, ++number, uses)) plan.steps.push(step);
    const taken = rounds.flatMap(({ steps }) => steps);
    expected = afterRound(expected, taken, request.site.name);
  }
  if (request.limit && plan.refusals.length === 0) plan.warnings.push(...whatIsLeft(planner, request, expected));
  const reasons = plan.unreachable.map((name) => `${name} is unreachable: ${observed.unreachable[name]?.reason}`);
  const refusals = [
    ...new Map(
      plan.refusals.map((refusal) => [
        refusal.allow === POD_DATA_WAIVER ? refusal.message : (refusal.allow ?? refusal.message),
        refusal,
      ]),
    ).values(),
  ];
  // Steps that lead to a dead end are no plan.
  const steps = refusals.some(({ allow }) => !allow) ? [] : plan.steps;
  return { ...plan, steps, refusals, warnings: unique([...reasons, ...plan.warnings]) };
}

/** What the API holds is carried from round to round, but a run cannot read it while no API server is up. */
const visible = (expected: Observed): Observed =>
  Object.values(expected.hosts).some(servesApi) ? expected : { ...expected, api: undefined };

function unreachableOf({ limit, ...request }: Request, observed: Observed): string[] {
  const site = wholeSite(request.site, observed);
  const held = heldOf(site, observed.cluster?.record);
  return site.hosts
    .map(({ name }) => name)
    .filter((name) => observed.unreachable[name] && (!limit || limit.includes(name)) && !held.includes(name));
}

export const baseId = (id: string): string => id.replace(/#\d+$/, '');

export function requireKnownLimit({ site, limit }: Request, observed: Observed): void {
  const known = [...wholeSite(site, observed).hosts, ...(observed.cluster?.record?.hosts ?? [])].map(
    ({ name }) => name,
  );
  const unknown = limit?.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new GarboardError('no-such-host', `--limit ${unknown}: there is no such host in the site file or the cluster`, {
    fix: 'Check its spelling.',
  });
}

function numbered(steps: Step[], round: number, uses: Map<string, number>): PlannedStep[] {
  const renamed = new Map<string, string>();
  for (const { id } of steps) {
    const use = (uses.get(id) ?? 0) + 1;
    uses.set(id, use);
    if (use > 1) renamed.set(id, `${id}#${use}`);
  }
  const unique = (id: string): string => renamed.get(id) ?? id;
  const uniqueAll = (ids: string[]): string[] => (ids.some((id) => renamed.has(id)) ? ids.map(unique) : ids);
  return steps.map((step) => ({ round, ...step, id: unique(step.id), needs: uniqueAll(step.needs) }));
}

function whatIsLeft(planner: Planner, request: Request, observed: Observed): string[] {
  const { steps, refusals } = forecast(planner, { ...request, limit: undefined }, observed);
  const hosts = new Set(
    steps.filter(({ action }) => action.kind !== 'write-record').map(({ host }) => host ?? 'the cluster'),
  );
  return [
    ...(hosts.size > 0
      ? [`A run without --limit is still needed to apply changes to ${[...hosts].sort().join(', ')}.`]
      : []),
    ...refusals
      .filter(({ allow }) => !allow)
      .map(({ message }) => `A run without --limit would be refused: ${message}.`),
  ];
}
