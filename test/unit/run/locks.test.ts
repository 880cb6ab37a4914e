import { expect, test } from 'vitest';
import type { LockHolder } from '../../../src/host/host.ts';
import type { Observer } from '../../../src/observe/observer.ts';
import type { RunEvent } from '../../../src/run/events.ts';
import { Locks } from '../../../src/run/locks.ts';

const OWN = { runId: 'own', operator: 'ada', command: 'apply', since: 'noon' };
const OPERATOR = { ...OWN, runId: 'other', operator: 'bob' };
const DAEMON = { runId: 'd', operator: 'the daemon on cp2', command: 'defragment etcd', automatic: true } as const;
const NAMELESS = {};

/** The lock has these holders in turn, and is then free. */
function takeAfter(holders: Partial<LockHolder>[], events: RunEvent[] = []) {
  const lock = async () => (holders.length > 0 ? { heldBy: holders.shift() } : { isHeld: () => true });
  const observer = { host: () => ({ lock }) } as unknown as Observer;
  return new Locks(observer, OWN, { sleep: async () => {}, emit: (event) => events.push(event) }).take('cp1');
}

test('a run waits for a daemon, and says so once', async () => {
  const events: RunEvent[] = [];
  expect((await takeAfter([DAEMON, DAEMON, DAEMON], events))?.isHeld()).toBe(true);
  expect(events).toEqual([{ type: 'lock-waiting', reason: 'the daemon on cp2 has the lock, to defragment etcd' }]);
});

test('it outlasts daemons that take the lock in turn, each with no name as it comes and goes', async () => {
  const turn = [NAMELESS, DAEMON, NAMELESS];
  expect((await takeAfter([...turn, ...turn, ...turn]))?.isHeld()).toBe(true);
});

test.each([
  ['another run', [DAEMON, OPERATOR]],
  ['a holder that stays nameless', [NAMELESS, NAMELESS, NAMELESS]],
])('it does not wait for %s', async (_name, holders) => {
  await expect(takeAfter(holders)).rejects.toMatchObject({ code: 'locked' });
});
