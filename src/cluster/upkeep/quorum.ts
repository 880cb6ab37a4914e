import { namesOf } from '../../util/compare.ts';
import { count } from '../../util/words.ts';

export interface Vote {
  name: string;
  /** False also when nothing is known. */
  healthy: boolean;
}

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;

export function tally(voters: Vote[]): string {
  const down = voters.filter(({ healthy }) => !healthy);
  const [up, needed] = [voters.length - down.length, majorityOf(voters.length)];
  const summary = `${up} of ${count(voters.length, 'member')} ${up === 1 ? 'is' : 'are'} available, and quorum needs ${needed}`;
  return down.length > 0 ? `${summary} (down: ${namesOf(down)})` : summary;
}

const hasQuorum = (voters: Vote[]): boolean =>
  voters.filter(({ healthy }) => healthy).length >= majorityOf(voters.length);

// Each rule below returns why the change is unsafe, or nothing if it is safe.

/** Judged on the membership after the change. */
export function whyNotRemove(voters: Vote[], target: Vote): string | undefined {
  const after = voters.filter((voter) => voter !== target);
  if (!hasQuorum(voters)) return `etcd has no quorum: ${tally(voters)}`;
  if (!hasQuorum(after)) return `etcd would lose quorum: after the removal, ${tally(after)}`;
  if (target.healthy && after.some(({ healthy }) => !healthy)) {
    return `a healthy member cannot be removed while a remaining member is down: after the removal, ${tally(after)}`;
  }
  return undefined;
}

/** etcd itself refuses a new member unless it hears from every voter. */
export function whyNotAdd(voters: Vote[]): string | undefined {
  return voters.every(({ healthy }) => healthy)
    ? undefined
    : `a member can be added only while every voting member is up: ${tally(voters)}`;
}

/** A single member has nobody to spare it, and may restart all the same. */
export function whyNotStop(voters: Vote[], target: Vote): string | undefined {
  if (!target.healthy || voters.length === 1) return undefined;
  const during = voters.map((voter) => (voter === target ? { ...voter, healthy: false } : voter));
  return hasQuorum(during) ? undefined : `etcd would lose quorum: while the member is stopped, ${tally(during)}`;
}
