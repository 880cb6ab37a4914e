/** Time moves only when every task is asleep, so a wait of minutes costs nothing and every run is repeatable. */
export class Clock {
  now: number;
  #sleepers: { until: number; wake: () => void }[] = [];

  constructor(now = Date.UTC(2030, 0, 1)) {
    this.now = now;
  }

  sleep(ms: number): Promise<void> {
    if (this.#sleepers.length === 0) setImmediate(() => this.#advance());
    return new Promise((wake) => this.#sleepers.push({ until: this.now + ms, wake }));
  }

  #advance(): void {
    this.now = Math.max(this.now, Math.min(...this.#sleepers.map(({ until }) => until)));
    const due = this.#sleepers.filter(({ until }) => until <= this.now);
    this.#sleepers = this.#sleepers.filter(({ until }) => until > this.now);
    if (this.#sleepers.length > 0) setImmediate(() => this.#advance());
    for (const { wake } of due) wake();
  }
}
