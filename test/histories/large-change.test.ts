import { expect, test } from 'vitest';
import { planText } from '../../src/cli/output/plan-text.ts';
import { plain } from '../../src/cli/output/terminal.ts';
import { installedWithWorkers } from '../model/histories/many-workers.ts';
import { withArgs } from '../model/sites.ts';

test('a change of one kubelet setting on 500 workers prints at most 40 lines', async () => {
  const scenario = await installedWithWorkers(500);
  scenario.site = withArgs(scenario.site, 'kubelet', { v: '3' });
  const plan = await scenario.plan();
  const text = planText(plan, plain, false);
  expect(plan.steps.filter(({ id }) => id.startsWith('restart:kubelet:'))).toHaveLength(503);
  expect(text).toContain('w1 to w500');
  expect(text.split('\n').length, text).toBeLessThanOrEqual(40);
});
