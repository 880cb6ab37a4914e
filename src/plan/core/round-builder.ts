import { compact } from '../../util/lists.ts';
import type { Action, Precondition, Refusal, Round, Step } from './step.ts';

/** A step's id, or undefined where the step was not needed. */
export type StepId = string | undefined;

export interface StepSpec {
  /** With the host's name, this makes the id. */
  verb: string;
  host: string | null;
  summary: string;
  action: Action;
  needs?: StepId[];
  allow?: string[];
  check?: Precondition;
}

/** Up to this many steps of a batch are each named by the steps of the next. */
const MAX_NAMED_STEPS = 100;
/** Stands for all the steps of a larger batch, while a host of the next is planned. */
const WHOLE_BATCH = 'the batch before';

export class RoundBuilder implements Round {
  readonly steps: Step[] = [];
  readonly refusals: Refusal[] = [];
  readonly warnings: string[] = [];
  series: Round['series'];
  readonly #barriers: { steps: StepId[]; instead?: Map<string, StepId> }[] = [];

  /** Whether there is a refusal that no waiver lifts. */
  get isBlocked(): boolean {
    return this.refusals.some(({ allow }) => !allow);
  }

  /** Whether the round is still free for a later phase. */
  get isOpen(): boolean {
    return this.steps.length === 0 && !this.isBlocked;
  }

  add({ verb, host, summary, action, needs = [], allow = [], check }: StepSpec, after: StepId[] = []): string {
    const id = host === null ? verb : `${verb}:${host}`;
    const unique = new Set([...this.#barriersFor(host), ...after, ...needs]);
    unique.delete(undefined);
    this.steps.push({ id, host, summary, needs: [...unique] as string[], allow, action, check });
    return id;
  }

  /** Adds steps that run one after another, and returns the last. */
  addInOrder(specs: (StepSpec | false | undefined)[], after?: StepId): StepId {
    return specs.reduce<StepId>((previous, spec) => (spec ? this.add(spec, [previous]) : previous), after);
  }

  /** `plan` adds one host's steps, given what they are to wait for. Returns what the next batch is to wait for. */
  addBatch<Host>(hosts: Host[], before: StepId[], plan: (host: Host, before: StepId[]) => void): StepId[] {
    const first = this.steps.length;
    const isLarge = before.length > MAX_NAMED_STEPS;
    for (const host of hosts) {
      const own = this.steps.length;
      plan(host, isLarge ? [WHOLE_BATCH] : before);
      if (isLarge) nameOnce(this.steps.slice(own), compact(before));
    }
    const added = this.steps.slice(first);
    // To wait for a step is to wait for all that it needs.
    const implied = new Set<string>();
    if (added.length > MAX_NAMED_STEPS) for (const { needs } of added) for (const id of needs) implied.add(id);
    return added.map(({ id }) => id).filter((id) => !implied.has(id));
  }

  /** Every later step waits for these. One on a host that has a step in `instead` waits for that alone. */
  barrier(steps: StepId[], instead?: Map<string, StepId>): void {
    this.#barriers.push({ steps, instead });
  }

  #barriersFor(host: string | null): StepId[] {
    return this.#barriers.flatMap(({ steps, instead }) => instead?.get(host ?? '') ?? steps);
  }

  refuse(refusal: Refusal): this {
    this.refusals.push(refusal);
    return this;
  }
}

/** Only those of a host's steps name the batch before that do not already wait for it through another. */
function nameOnce(steps: Step[], batch: string[]): void {
  const waiting = new Set<string>();
  for (const step of steps) {
    const others = step.needs.filter((id) => id !== WHOLE_BATCH);
    const [asks, waits] = [others.length < step.needs.length, others.some((id) => waiting.has(id))];
    step.needs = asks && !waits ? batch.concat(others) : others;
    if (asks || waits) waiting.add(step.id);
  }
}
