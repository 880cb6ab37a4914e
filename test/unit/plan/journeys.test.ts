import { expect, test } from 'vitest';
import { expectSettled, warningsOf } from '../../model/expectations.ts';
import { JOURNEYS } from '../../model/histories/journeys.ts';
import { surprises } from '../../model/rules/verdicts.ts';

/** What a plan cannot know. Anything else that runs is in it, and anything in it runs. */
const UNKNOWABLE: [journey: RegExp, steps: RegExp][] = [
  // Whether a unit has yet noticed that the API is back.
  [/./, /^ran only: await:garboard-routes/],
  // Who leads an etcd that cannot be asked.
  [/expired/, /^ran only: hand-over/],
  // What a snapshot holds.
  [/wiped|blank/, /^forecast only: (objects|mark-node)/],
  // Which survivor has most, so the operator is asked again.
  [/two survivors/, /only: (restore-etcd|start:etcd)/],
];

test.each(Object.keys(JOURNEYS))('%s runs as forecast, and the API pauses only as warned', async (name) => {
  const journey = await JOURNEYS[name]();
  const scenario = journey.start.clone();
  const result = await expectSettled(scenario, journey.run(scenario), journey);
  const excuses = UNKNOWABLE.filter(([pattern]) => pattern.test(name)).map(([, steps]) => steps);
  const mayPause = name.startsWith('restore') || /API (will pause|is down)/.test(warningsOf(result));
  expect({
    asked: result.shown.length,
    surprises: surprises(result.shown[0], result).filter((step) => !excuses.some((steps) => steps.test(step))),
    outages: mayPause ? [] : result.apiOutages,
  }).toEqual({ asked: name.includes('two survivors') ? 2 : 1, surprises: [], outages: [] });
});
