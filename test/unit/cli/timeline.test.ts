import { expect, test } from 'vitest';
import { criticalPathOf, timelineSvg } from '../../../src/cli/output/timeline-svg.ts';
import { spanRecorder } from '../../../src/cli/shared/timeline.ts';
import { Scenario } from '../../model/scenario.ts';
import { STACKED } from '../../model/sites.ts';

const step = (id: string, host: string | null, needs: string[] = [], kind = 'write-files') => ({
  id: host ? `${id}:${host}` : id,
  host,
  needs,
  summary: `do <${id}> & more`,
  allow: [],
  action: { kind },
});

function recorded() {
  let now = 0;
  const recorder = spanRecorder(() => now);
  const [quick, slow, beside] = [step('quick', 'w2'), step('slow', 'w10'), step('beside', 'w10')];
  const [wait, last] = [step('await-dns', null, [quick.id, slow.id], 'await-dns'), step('last', 'w2')];
  const events = [
    [0, { type: 'observing' }],
    [1, { type: 'round' }],
    ...[quick, slow, beside].map((each) => [1, { type: 'step-started', step: each }]),
    [2, { type: 'step-done', step: quick }],
    [3, { type: 'step-done', step: beside }],
    [6, { type: 'step-done', step: slow }],
    [6, { type: 'step-started', step: wait }],
    [8, { type: 'step-done', step: wait }],
    [8, { type: 'observing' }],
    [9, { type: 'round' }],
    [9, { type: 'step-started', step: last }],
    [10, { type: 'step-failed', step: last }],
  ];
  for (const [second, event] of events) {
    now = second * 1000;
    recorder.onEvent(event);
  }
  return recorder.spans();
}

test('the critical path goes through the slowest need, and from round to round', () => {
  expect(criticalPathOf(recorded()).map(({ label }) => label)).toEqual(['plan', 'slow', 'await-dns', 'plan', 'last']);
});

test('the drawing has a row for each host, and text stays text', async () => {
  await expect(timelineSvg('apply of <prod>', recorded())).toMatchFileSnapshot('golden/timeline.svg');
});

test('the critical path of an install has no gap', async () => {
  const scenario = Scenario.blank(STACKED);
  const recorder = spanRecorder(() => scenario.datacenter.clock.now);
  const { ran } = await scenario.apply({ onEvent: recorder.onEvent });
  const spans = recorder.spans();
  expect(spans.filter(({ kind }) => kind !== 'own')).toHaveLength(ran.length);
  const path = criticalPathOf(spans);
  expect(path.slice(1).map(({ start }) => start)).toEqual(path.slice(0, -1).map(({ end }) => end));
  expect(path[0]).toBe(spans[0]);
});
