import { expect, test } from 'vitest';
import { expectRefusal, matching } from '../../../model/expectations.ts';
import { inUse } from '../../../model/histories/journeys.ts';
import { Scenario } from '../../../model/scenario.ts';
import { expectCatchesUp, expectPasses, LAYOUT, NEW, OLD, PODS, power, recordOf, SKIP, withOneOff } from './helpers.ts';

test('an unreachable worker needs a waiver with its own name', async () => {
  const scenario = (await withOneOff(OLD)).pin(NEW);
  expect(await expectRefusal(scenario.apply({ allow: ['skip-host=w2'] }), 'skip-host')).toMatch('skip-host=w3');
  await expectRefusal(scenario.rotate('ca', PODS), 'skip-host');
});

test('no waiver skips a core host, or a host outside --limit', async () => {
  const allow = ['skip-host', 'restart-pods'];
  const scenario = (await inUse({ cp1: 'cew', cp2: 'cew', cp3: 'cew', w1: 'w' }, OLD)).pin(NEW);
  await expectRefusal(scenario.apply({ allow, limit: ['cp1', 'cp2', 'cp3'] }), 'hosts-missing');
  power(scenario, 'powerOff', 'cp3');
  await expectRefusal(scenario.apply({ allow }), 'hosts-missing');
  await expectRefusal(scenario.rotate('ca', { allow }), 'hosts-missing');
});

test('a host that is no Node is skipped too, and sets no limit to an upgrade', async () => {
  const scenario = power(await Scenario.installed({ cp1: 'cew', h1: 'n' }, OLD), 'powerOff', 'h1');
  await expectRefusal(scenario.pin({ kubernetes: '1.36.4' }).apply(), 'skip-host');
  await expectPasses(scenario, scenario.apply({ allow: ['skip-host'] }));
  expect(recordOf(scenario)?.behind).toBeUndefined();
  await expectPasses(scenario, scenario.rotate('ca', { allow: ['skip-host', 'restart-pods'] }));
  await expectCatchesUp(power(scenario, 'powerOn', 'h1'));
});

test('the plan warns of a worker that also serves volumes', async () => {
  const scenario = (await withOneOff(OLD, { ...LAYOUT, w3: 'wn' })).pin(NEW);
  expect(matching((await scenario.plan(SKIP)).warnings, /^w3 .*volumes/)).toHaveLength(1);
});

test('a host that was never installed is not recorded as behind', async () => {
  const scenario = power((await inUse(LAYOUT, OLD)).edit({ w4: 'w' }), 'powerOff', 'w4').pin(NEW);
  await expectPasses(scenario, scenario.apply({ allow: ['skip-host'] }));
  expect(recordOf(scenario)?.behind).toBeUndefined();
});
