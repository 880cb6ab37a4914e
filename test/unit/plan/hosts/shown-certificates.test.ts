import { expect, test } from 'vitest';
import { Observer } from '../../../../src/observe/observer.ts';
import { planApply } from '../../../../src/plan/commands/apply.ts';
import { NOT_BOOTSTRAPPED } from '../../../../src/plan/core/context.ts';
import { statusOf } from '../../../../src/plan/health/status.ts';
import { RELEASE } from '../../../../src/util/release.ts';
import { DAY_MS } from '../../../../src/util/time.ts';
import { Scenario } from '../../../model/scenario.ts';
import { Session } from '../../../model/session.ts';

const scenario = await Scenario.installed({ cp1: 'ce', w1: 'w', w2: 'w' });
const request = { site: scenario.site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED };

async function showingFor(days: number) {
  const observed = structuredClone(await new Observer(new Session(scenario.datacenter), scenario.site).observe());
  for (const name of ['w1', 'w2'])
    Object.assign(observed.hosts[name].units.kubelet, { shownUntil: observed.now + days * DAY_MS });
  return observed;
}

test('a kubelet that awaits its restart is left to its daemon while there is time', async () => {
  const observed = await showingFor(31);
  expect([planApply(request, observed).steps, statusOf(request, observed).problems]).toEqual([[], []]);
});

test('after that it is a problem, and a run restarts one at a time', async () => {
  const observed = await showingFor(29);
  const restarts = planApply(request, observed).steps.filter(({ id }) => id.startsWith('restart:'));
  expect(restarts.map(({ id }) => id)).toEqual(['restart:kubelet:w1', 'restart:kubelet:w2']);
  expect(restarts[1].needs).toContain('restart:kubelet:w1');
  expect(statusOf(request, observed).problems).toEqual(
    ['w1', 'w2'].map((name) => expect.stringContaining(`kubelet on ${name} still shows`)),
  );
});
