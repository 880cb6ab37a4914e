import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { reconciler } from '../../../src/daemon/core/reconciler.ts';

let journal: string[];
beforeEach(() => {
  journal = [];
  vi.useFakeTimers();
  vi.spyOn(Math, 'random').mockReturnValue(1);
  vi.spyOn(process.stdout, 'write').mockImplementation((line) => journal.push(String(line)) > 0);
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

const settle = () => vi.advanceTimersByTimeAsync(0);

test('calls that come during a run share one more run, which starts after it', async () => {
  const finishers: (() => void)[] = [];
  const { trigger, run } = reconciler('shared', () => new Promise((resolve) => finishers.push(resolve)));
  trigger();
  trigger();
  await settle();
  const onDone = vi.fn<() => void>();
  trigger();
  void run().then(onDone);
  await settle();
  expect(finishers).toHaveLength(1);
  finishers[0]();
  await settle();
  expect(finishers).toHaveLength(2);
  expect(onDone).not.toHaveBeenCalled();
  finishers[1]();
  await settle();
  expect(finishers).toHaveLength(2);
  expect(onDone).toHaveBeenCalledOnce();
});

test('work that triggers itself runs once more', async () => {
  const work = vi.fn<() => Promise<void>>(async () => {}).mockImplementationOnce(async () => trigger());
  const { trigger } = reconciler('itself', work);
  trigger();
  await settle();
  expect(work).toHaveBeenCalledTimes(2);
});

test('a failure is tried again with back-off, is logged once, and is forgotten when the work succeeds', async () => {
  const work = vi.fn<() => Promise<void>>().mockRejectedValue(new Error('no table'));
  const { run, error } = reconciler('failing', work);
  async function nextPause() {
    const before = Date.now();
    await vi.advanceTimersToNextTimerAsync();
    return Date.now() - before;
  }
  await expect(run()).rejects.toThrow('no table');
  expect(error()).toBe('no table');
  for (const pause of [200, 400, 800, 1600, 3200, 5000, 5000]) expect(await nextPause()).toBe(pause);
  expect(work).toHaveBeenCalledTimes(8);
  expect(journal).toHaveLength(1);

  work.mockResolvedValueOnce();
  await nextPause();
  expect([error(), vi.getTimerCount(), journal.length]).toEqual([undefined, 0, 2]);
  await expect(run()).rejects.toThrow('no table');
  expect(await nextPause()).toBe(200);
});

test('a trigger does not wait for the back-off, and takes the place of the retry', async () => {
  const work = vi.fn<() => Promise<void>>(async () => {}).mockRejectedValueOnce(new Error('busy'));
  const { trigger, error } = reconciler('triggered', work);
  trigger();
  await settle();
  expect(vi.getTimerCount()).toBe(1);
  trigger();
  await settle();
  expect([work.mock.calls.length, vi.getTimerCount(), error()]).toEqual([2, 0, undefined]);
});

test('work that throws before its first await fails like any other', async () => {
  const { run, error } = reconciler('throwing', () => {
    throw new Error('at once');
  });
  await expect(run()).rejects.toThrow('at once');
  expect([error(), vi.getTimerCount()]).toEqual(['at once', 1]);
});
