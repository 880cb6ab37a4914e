import { namesOf } from '../../util/compare.ts';

export interface Vote {
  name: string;
  /** False also when nothing is known. */
  healthy: boolean;
}

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;

export function tally(voters: Vote[]): string {
  const down = voters.filter(({ healthy }) => !healthy);
  const count = `${voters.length - down.length} of ${voters.length} votes are up and ${majorityOf(voters.length)} are needed`;
  return down.length > 0 ? `${count} (down: ${namesOf(down)})` : count;
}

const hasQuorum = (voters: Vote[]): boolean =>
  voters.filter(({ healthy }) => healthy).length >= majorityOf(voters.length);

// Each rule below returns why the change is unsafe, or nothing if it is safe.

/** Judged on the membership after the change. */
export function whyNotRemove(voters: Vote[], target: Vote): string | undefined {
  const after = voters.filter((voter) => voter !== target);
  if (!hasQuorum(voters)) return `etcd has no quorum: ${tally(voters)}`;
  if (!hasQuorum(after)) return `that would cost etcd its quorum: afterwards ${tally(after)}`;
  if (target.healthy && after.some(({ healthy }) => !healthy)) {
    return `a healthy member never leaves while one that stays is down: afterwards ${tally(after)}`;
  }
  return undefined;
}

/** etcd itself refuses a new member unless it hears from every voter. */
export function whyNotAdd(voters: Vote[]): string | undefined {
  return voters.every(({ healthy }) => healthy)
    ? undefined
    : `a member joins only while every voter is up: ${tally(voters)}`;
}

/** A single member has nobody to spare it, and may restart all the same. */
export function whyNotStop(voters: Vote[], target: Vote): string | undefined {
  if (!target.healthy || voters.length === 1) return undefined;
  const during = voters.map((voter) => (voter === target ? { ...voter, healthy: false } : voter));
  return hasQuorum(during) ? undefined : `that would cost etcd its quorum: meanwhile ${tally(during)}`;
}
