import { describe, expect, test } from 'vitest';
import type { LockHolder } from '../../../src/host/host.ts';
import type { Observer } from '../../../src/observe/observer.ts';
import type { RunEvent } from '../../../src/run/events.ts';
import { HOSTS_AT_ONCE, Locks } from '../../../src/run/locks.ts';
import { hostOf, siteOf } from '../../model/sites.ts';

const OWN = { runId: 'own', operator: 'ada', command: 'apply', since: 'noon' };
const OPERATOR = { ...OWN, runId: 'other', operator: 'bob' };
const DAEMON = { runId: 'd', operator: 'the daemon on cp2', command: 'defragment etcd', automatic: true } as const;
const NAMELESS = {};

/** The lock has these holders in turn, and is then free. Returns whether the work was done. */
async function takeAfter(holders: Partial<LockHolder>[], events: RunEvent[] = []) {
  const lock = async () => (holders.length > 0 ? { heldBy: holders.shift() } : { isHeld: () => true });
  const observer = { host: () => ({ lock }) } as unknown as Observer;
  const locks = new Locks(observer, OWN, { sleep: async () => {}, emit: (event) => events.push(event) });
  let isDone = false;
  await locks.holding('cp1', async () => void (isDone = holders.length === 0));
  return isDone;
}

test('a run waits for a daemon, and says so once', async () => {
  const events: RunEvent[] = [];
  expect(await takeAfter([DAEMON, DAEMON, DAEMON], events)).toBe(true);
  expect(events).toEqual([{ type: 'lock-waiting', reason: 'the daemon on cp2 has the lock, to defragment etcd' }]);
});

test('it outlasts daemons that take the lock in turn, each with no name as it comes and goes', async () => {
  const turn = [NAMELESS, DAEMON, NAMELESS];
  expect(await takeAfter([...turn, ...turn, ...turn])).toBe(true);
});

test.each([
  ['another run', [DAEMON, OPERATOR]],
  ['a holder that stays nameless', [NAMELESS, NAMELESS, NAMELESS]],
])('it does not wait for %s', async (_name, holders) => {
  await expect(takeAfter(holders)).rejects.toMatchObject({ code: 'locked' });
});

/** cp1 is free, and another run holds cp2 for `seconds`. */
function queueFor(seconds: number) {
  const log: string[] = [];
  let now = 0;
  const lease = (name: string) => ({ isHeld: () => true, release: async () => void log.push(`release ${name}`) });
  const observer = {
    host: (name) => ({
      lock: async () => (name === 'cp2' && now < seconds * 1000 ? { heldBy: OPERATOR } : lease(name)),
    }),
    observe: async () => ({ hosts: { cp1: {}, cp2: {} } }),
    reconnectUnreachable: async () => {},
  } as unknown as Observer;
  const locks = new Locks(observer, OWN, {
    now: () => now,
    sleep: async (ms) => void (now += ms),
    emit: ({ type }) => log.push(type),
  });
  return { locks, log, site: siteOf([hostOf('cp1', 'ce'), hostOf('cp2', 'c')]) };
}

test('with a time limit it waits for another run, and holds no lock meanwhile', async () => {
  const { locks, log, site } = queueFor(5);
  await locks.takeFirst(site, 60);
  expect([locks.coreHosts, log]).toEqual([
    ['cp1', 'cp2'],
    ['lock-waiting', 'release cp1', 'release cp1'],
  ]);
});

test('it gives up when that time is over', async () => {
  const { locks, site } = queueFor(100);
  await expect(locks.takeFirst(site, 60)).rejects.toMatchObject({ code: 'locked' });
});

test('a host that has rebooted is locked again, although a waiting run has it for a moment', async () => {
  const { locks, log } = queueFor(2);
  await (await locks.suspend('cp2'))();
  await locks.release();
  expect(log).toEqual(['release cp2']);
});

test('it goes on waiting while the other run reboots the only core host', async () => {
  let now = 0;
  // The other run has the lock, then its host is down, then up with no lock for a moment, and locked again until 200 s.
  const isDown = () => now > 10_000 && now < 100_000;
  const isHeld = () => now <= 10_000 || (now > 106_000 && now < 200_000);
  const record = () => ({ maintenance: now < 200_000 ? {} : undefined });
  const observer = {
    host: () => ({ lock: async () => (isHeld() ? { heldBy: OPERATOR } : { release: async () => {} }) }),
    observe: async () => (isDown() ? { hosts: {} } : { hosts: { cp1: {} }, cluster: { record: record() } }),
    reconnectUnreachable: async () => {},
  } as unknown as Observer;
  const locks = new Locks(observer, OWN, { now: () => now, sleep: async (ms) => void (now += ms), emit() {} });
  await locks.takeFirst(siteOf([hostOf('cp1', 'ce')]), 600);
  expect([locks.coreHosts, now]).toEqual([['cp1'], 201_000]);
});

describe('with more hosts than stay locked', () => {
  async function returnToFirst(lock: (name: string, tries: number) => object) {
    const tries: Record<string, number> = {};
    const observer = { host: (name) => ({ lock: async () => lock(name, (tries[name] = (tries[name] ?? 0) + 1)) }) };
    const locks = new Locks(observer, OWN, { sleep: async () => {}, emit: () => {} });
    for (let index = 0; index <= HOSTS_AT_ONCE; index++) await locks.holding(`w${index}`, async () => {});
    await locks.holding('w0', async () => {});
    return tries.w0;
  }
  const lease = { isHeld: () => true, release: async () => {} };

  test('a host is locked again once its former lease has ended', async () => {
    expect(await returnToFirst((_name, tries) => (tries === 2 ? { heldBy: OWN } : lease))).toBe(3);
  });

  test('one that joined by script is taken over only once', async () => {
    expect(await returnToFirst(() => ({ ...lease, isTakeOver: true }))).toBe(1);
  });
});
