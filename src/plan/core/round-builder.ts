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

export class RoundBuilder implements Round {
  readonly steps: Step[] = [];
  readonly refusals: Refusal[] = [];
  readonly warnings: string[] = [];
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
