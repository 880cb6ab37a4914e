import { stripVTControlCharacters } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { liveReporter } from '../../../src/cli/output/live-progress.ts';
import { plainReporter } from '../../../src/cli/output/progress.ts';
import { GarboardError } from '../../../src/errors/error.ts';
import type { RunEvent } from '../../../src/run/events.ts';
import { step } from './fixtures.ts';

const tune = (host: string) => step(host, 'tune the kernel', { kind: 'tune-kernel' });
const [cp1, w2, w10] = ['cp1', 'w2', 'w10'].map(tune);
const dns = step(null, 'wait for CoreDNS', { kind: 'await-dns', replicas: 2 });
const error = new GarboardError('command-failed', 'it exited with 1', { evidence: 'first\nNo space left on device' });

test('in a pipe, each thing that happens is one line', () => {
  const lines: string[] = [];
  const events: RunEvent[] = [
    { type: 'observing' },
    { type: 'fetch', fetch: { name: 'pause', state: 'started' } },
    { type: 'fetch', fetch: { name: 'pause', state: 'progress', bytes: 1 } },
    { type: 'fetch', fetch: { name: 'pause', state: 'done', bytes: 320_000 } },
    { type: 'round', number: 1, steps: [cp1, w2, dns] },
    { type: 'step-started', step: cp1 },
    { type: 'step-progress', step: cp1, bytes: 1, total: 2 },
    { type: 'step-done', step: cp1, ms: 1240 },
    { type: 'step-waiting', step: dns, reason: '\u001b[2Jno pod\nis ready' },
    { type: 'step-failed', step: w2, error },
    { type: 'step-failed', step: dns, error: new Error('time ran out') },
  ];
  events.forEach(plainReporter((line) => lines.push(line)).onEvent);
  expect(lines).toEqual([
    'Fetching pause',
    'Fetched pause (0.3 MB)',
    'Round 1 (configuring): 3 steps',
    '[cp1] tune the kernel ...',
    '[cp1] tune the kernel: done in 1.2 s',
    'Round 1 (configuring): 1 of 2 hosts done',
    '[cluster] wait for CoreDNS: waiting: no pod is ready',
    '[w2] tune the kernel: FAILED: No space left on device',
    '[cluster] wait for CoreDNS: FAILED: time ran out',
  ]);
});

test("a command's output is marked line by line, and steers nothing", () => {
  const lines: string[] = [];
  const text = '\u001b[2Jfetching https://ops:hunter2@mirror/\r\n10%\r100%\n';
  plainReporter((line) => lines.push(line)).onEvent({ type: 'step-output', step: w2, text });
  expect(lines).toEqual(['[w2] | fetching https://ops:(masked)@mirror/\n[w2] | 10%\n[w2] | 100%']);
});

describe('on a terminal', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  function watch(events: RunEvent[], size = { columns: 80, rows: 24 }) {
    let written = '';
    const stream = { ...size, isTTY: true, hasColors: () => false, write: (text: string) => (written += text) };
    const reporter = liveReporter(stream as unknown as NodeJS.WriteStream);
    events.forEach(reporter.onEvent);
    return { ...reporter, lines: () => stripVTControlCharacters(written).trimEnd().split('\n') };
  }

  test('each host has a row that says what it does or waits for', () => {
    const { lines } = watch([
      { type: 'round', number: 2, steps: [w10, w2, cp1, dns, tune('w3')] },
      { type: 'step-done', step: cp1, ms: 1 },
      { type: 'step-progress', step: w2, bytes: 30e6, total: 120e6 },
      { type: 'step-waiting', step: dns, reason: 'no pod is ready' },
      { type: 'step-failed', step: w10, error },
    ]);
    vi.advanceTimersToNextTimer();
    expect(lines()).toEqual([
      '[w10] tune the kernel: FAILED: No space left on device',
      'Round 2 (configuring), 1 of 4 hosts done, 0 s',
      '| (cluster)   0/1  wait for CoreDNS: no pod is ready',
      '+ cp1         1/1  done',
      '| w2          0/1  tune the kernel: 25% of 120 MB',
      '  w3          0/1  waiting for other hosts',
      'x w10         0/1  failed',
    ]);
  });

  test('a large site fits a small window, busy hosts first', () => {
    const steps = Array.from({ length: 50 }, (_, index) => tune(`w${index}`));
    const waiting: RunEvent = { type: 'step-waiting', step: steps[49], reason: 'long '.repeat(40) };
    const { lines } = watch([{ type: 'round', number: 1, steps }, waiting], { columns: 40, rows: 8 });
    vi.advanceTimersToNextTimer();
    expect(lines()).toHaveLength(7);
    expect(lines()[1]).toMatch(/^\| w49 .{20,33}$/);
    expect(lines().at(-1)).toBe('  and 45 more');
  });

  test('a download shows how far it is', () => {
    const { lines } = watch([{ type: 'fetch', fetch: { name: 'etcd', state: 'progress', bytes: 10e6, total: 20e6 } }]);
    vi.advanceTimersToNextTimer();
    expect(lines()).toEqual(['Fetching 0 s', '| etcd 50% of 20 MB']);
  });

  test('a pause leaves the last picture, and draws nothing over a question', () => {
    const { lines, pause } = watch([
      { type: 'round', number: 1, steps: [cp1] },
      { type: 'step-done', step: cp1, ms: 1 },
    ]);
    pause();
    expect(lines()).toEqual(['Round 1 (configuring) 0 s', '+ cp1   1/1  done']);
    expect(vi.getTimerCount()).toBe(0);
  });
});
