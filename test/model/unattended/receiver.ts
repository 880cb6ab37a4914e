import type { Machine } from '../machine.ts';
import type { Disk } from './daemon.ts';
import type { Fleet } from './fleet.ts';

const LINE = /^\[prod\] (FIRING|RESOLVED) (\w+): (?:.*?\b((?:cp|w|e)\d|NOSPACE)\b)?/;

export interface Message {
  /** The alert's name, and its host or alarm. */
  key: string;
  isFiring: boolean;
  at: number;
}

/** A chat room. A host may repeat a message only if word of the earlier one could not reach it. */
export class Receiver {
  readonly #fleet: Fleet;
  readonly messages: Message[] = [];
  /** Whether the small side of a partition reaches it too. */
  hearsBothSides = false;
  isDown = false;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  /** The alerts whose last word is that they fire. */
  firing(): string[] {
    const last = new Map(this.messages.map(({ key, isFiring }) => [key, isFiring]));
    return [...last].flatMap(([key, isFiring]) => (isFiring ? key : []));
  }

  take(from: Machine, { heard }: Disk, text: string): void {
    if (this.isDown || (from.cutFromPeers && !this.hearsBothSides)) throw new Error('it does not answer');
    for (const line of text.split('\n')) {
      const [, verb, name, subject] = LINE.exec(line) ?? [];
      const [key, isFiring] = [[name, subject].join(' ').trim(), verb === 'FIRING'];
      const index = this.messages.findLastIndex((each) => each.key === key);
      const isRepeat = (this.messages[index]?.isFiring ?? false) === isFiring;
      if (isRepeat && (heard[key] ?? -1) === index) this.#fleet.referee.fail(`${from.label} said again: ${line}`);
      heard[key] = this.messages.push({ key, isFiring, at: this.#fleet.now }) - 1;
      this.#fleet.count(isRepeat ? 'alerts repeated across a partition' : `alerts ${verb}`);
      this.#fleet.note(`${from.label} tells: ${line}`);
    }
  }

  /** One host has read another's report. */
  passOn(from: Disk, to: Disk): void {
    for (const key in from.heard) if (from.heard[key] > (to.heard[key] ?? -1)) to.heard[key] = from.heard[key];
  }
}
