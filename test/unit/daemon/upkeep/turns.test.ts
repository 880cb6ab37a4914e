import { expect, test } from 'vitest';
import { Turns, whyNoTurn } from '../../../../src/daemon/upkeep/core-host/turns.ts';
import { HOUR_MS } from '../../../../src/util/time.ts';
import { type Change, down, healthyView, reports, viewWith } from './fixtures.ts';

const CORES = ['cp1', 'cp2', 'cp3'];

test.each<[string, Change[], number | undefined, RegExp]>([
  ['all is well', [], undefined, /^granted/],
  ['a member is down', [down('cp3')], HOUR_MS, /^granted/],
  ['it has just had one', [], HOUR_MS - 1, /just had a turn/],
  ['it is held', [reports({ held: ['w1'] }, ...CORES)], undefined, /is held/],
  [
    'no API server is ready',
    [reports({ apiServer: { isReady: false, isSettled: true } }, ...CORES)],
    undefined,
    /API is down/,
  ],
])("a Node's turn, when %s", (_name, changes, sinceLastMs, expected) => {
  expect(whyNoTurn(viewWith(...changes), 'w1', sinceLastMs) ?? 'granted').toMatch(expected);
});

function signerWith(held: Set<string>) {
  const lock = async ({ name }) => {
    if (held.has(name)) return { heldBy: {} };
    held.add(name);
    return { isHeld: () => true, release: async () => void held.delete(name) };
  };
  const around = { self: 'cp1', uptime: () => 0, clock: () => 0, lock };
  return new Turns(around as never, { view: healthyView(), now: () => 0 } as never, { noteRenewal() {} } as never);
}

test('a turn has the lock of every core host, keeps other turns out, and ends with its work', async () => {
  const held = new Set<string>();
  const [one, other] = [signerWith(held), signerWith(held)];
  const never = async () => expect.unreachable();
  await one.grant('w1', async () => {
    expect([...held]).toEqual(CORES);
    await expect(one.grant('w2', never)).rejects.toThrow("another host's turn");
    await expect(other.grant('w2', never)).rejects.toThrow('could not take the lock');
  });
  expect([...held]).toEqual([]);
  await expect(one.grant('w1', never)).rejects.toThrow('just had a turn');
  await expect(other.grant('w2', async () => {})).resolves.toBeUndefined();
});
