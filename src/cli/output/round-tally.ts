import type { Step } from '../../plan/core/step.ts';

/** Counts the hosts of a round that have no step left. */
export class RoundTally {
  readonly #left = new Map<string | null, number>();
  readonly #hosts: number;

  constructor(steps: Step[]) {
    for (const { host } of steps) if (host !== null) this.#left.set(host, (this.#left.get(host) ?? 0) + 1);
    this.#hosts = this.#left.size;
  }

  /** True if that was its host's last step. */
  finish({ host }: Step): boolean {
    const left = this.#left.get(host) ?? 0;
    if (left <= 1) return this.#left.delete(host);
    this.#left.set(host, left - 1);
    return false;
  }

  /** Undefined unless there are several. */
  get text(): string | undefined {
    return this.#hosts > 1 ? `${this.#hosts - this.#left.size} of ${this.#hosts} hosts done` : undefined;
  }
}
