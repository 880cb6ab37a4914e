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
  /** What every further step on a host waits for. */
  gate: (host: string | null) => StepId[] = () => [];

  /** Whether there is a refusal that no waiver lifts. */
  get isBlocked(): boolean {
    return this.refusals.some(({ allow }) => !allow);
  }

  /** Whether the round is still free for a later rung. */
  get isOpen(): boolean {
    return this.steps.length === 0 && !this.isBlocked;
  }

  add({ verb, host, summary, action, needs = [], allow = [], check }: StepSpec, after: StepId[] = []): string {
    const id = host === null ? verb : `${verb}:${host}`;
    const unique = new Set([...this.gate(host), ...after, ...needs]);
    unique.delete(undefined);
    this.steps.push({ id, host, summary, needs: [...unique] as string[], allow, action, check });
    return id;
  }

  /** Adds steps that run one after another, and returns the last. */
  addInOrder(drafts: (StepSpec | false | undefined)[], after?: StepId): StepId {
    return drafts.reduce<StepId>((previous, draft) => (draft ? this.add(draft, [previous]) : previous), after);
  }

  refuse(refusal: Refusal): this {
    this.refusals.push(refusal);
    return this;
  }
}
