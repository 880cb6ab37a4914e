import { expect, test, vi } from 'vitest';
import { runHistories } from '../model/histories/history.ts';
import { REMOVALS, Scenario } from '../model/scenario.ts';
import { STACKED, withArgs } from '../model/sites.ts';

vi.mock(import('../../src/cluster/upkeep/quorum.ts'), async (original) => ({
  ...(await original()),
  whyNotRemove: () => undefined,
  whyNotStop: () => undefined,
}));

test('a restart that the others cannot spare is caught', async () => {
  const scenario = await Scenario.installed(STACKED);
  scenario.datacenter.powerOff('cp3');
  scenario.site = withArgs(scenario.site, 'etcd', { tuning: 'a' });
  await expect(scenario.apply()).rejects.toThrow(/restart etcd cost etcd its quorum/);
});

test('removing a healthy voter while another is down is caught', async () => {
  const scenario = await Scenario.installed({ cp1: 'cew', e1: 'e', e2: 'e', e3: 'e', e4: 'e' });
  scenario.datacenter.powerOff('e1');
  await expect(scenario.edit({ e3: '', e4: '' }).apply({ allow: REMOVALS })).rejects.toThrow(
    /took out a healthy voter/,
  );
});

test('the random histories find it, and print the seed and what happened', async () => {
  await expect(runHistories(0, 2000)).rejects.toThrow(/^seed \d+: .*(its quorum|healthy voter).*\n {2}start: /);
});
