import { expect, test } from 'vitest';
import { planText } from '../../src/cli/output/plan-text.ts';
import { plain } from '../../src/cli/output/terminal.ts';
import { Datacenter } from '../model/datacenter.ts';
import { blankMachine } from '../model/machine.ts';
import { Scenario } from '../model/scenario.ts';
import { hostOf, siteOf, withArgs } from '../model/sites.ts';

test('a change of one kubelet setting on 500 workers prints at most 40 lines', async () => {
  const workers = Array.from({ length: 500 }, (_, index) =>
    hostOf(`w${index + 1}`, 'w', `172.16.${Math.floor(index / 250)}.${1 + (index % 250)}`),
  );
  const small = siteOf([...['cp1', 'cp2', 'cp3'].map((name) => hostOf(name, 'ce')), ...workers]);
  const datacenter = new Datacenter();
  datacenter.machines = small.hosts.map(({ name, ip }) => blankMachine(name, ip, `id-${name}`));
  const scenario = new Scenario(datacenter, { ...small, network: { ...small.network, pods: '10.0.0.0/11' } });
  expect(await scenario.apply()).toMatchObject({ status: 'done' });
  datacenter.wait(60);

  scenario.site = withArgs(scenario.site, 'kubelet', { v: '3' });
  const plan = await scenario.plan();
  const text = planText(plan, plain, false);
  expect(plan.steps.filter(({ id }) => id.startsWith('restart:kubelet:'))).toHaveLength(503);
  expect(text).toContain('w1 to w500');
  expect(text.split('\n').length, text).toBeLessThanOrEqual(40);
});
