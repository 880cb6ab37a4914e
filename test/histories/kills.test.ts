import { describe, expect, test } from 'vitest';
import { authoritiesOn } from '../model/host.ts';
import { differences } from '../model/rules/verdicts.ts';
import { REMOVALS, type Result, type RunOptions, Scenario } from '../model/scenario.ts';
import { ONE_HOST, SEPARATE, STACKED } from '../model/sites.ts';

type Command = (scenario: Scenario, options: RunOptions) => Promise<Result>;

/** The scenario as a kill leaves it, before and after each changing call of the command. */
async function* killedEverywhere(start: Scenario, command: Command) {
  const { calls } = await command(start.clone(), {});
  expect(calls.length).toBeGreaterThan(2);
  for (const [index, call] of calls.entries()) {
    for (const mishap of ['kill-before', 'kill-after'] as const) {
      const scenario = start.clone();
      const { status } = await command(scenario, { saboteur: (_call, at) => at === index && mishap });
      const where = `${mishap} call ${index}, ${call}`;
      expect(status, where).toBe('killed');
      yield { scenario, where };
    }
  }
}

function withAndWithoutLocalState(scenario: Scenario) {
  const forgetful = scenario.clone();
  forgetful.datacenter.localState = [];
  return [scenario, forgetful];
}

async function expectFinished(scenario: Scenario, where: string) {
  const { status, error, refusals } = await scenario.apply({ allow: REMOVALS });
  const { machines, clusters } = scenario.datacenter;
  const issuers = machines.flatMap(authoritiesOn).map((name) => name.split(' of ')[1]);
  expect(
    {
      ending: error?.message ?? refusals[0] ?? status,
      differences: differences(scenario),
      identities: new Set([...issuers, ...machines.flatMap(({ record }) => record?.uid ?? [])]).size,
      clusters: clusters.length,
      left: (await scenario.plan()).steps,
    },
    where,
  ).toEqual({ ending: 'done', differences: [], identities: 1, clusters: 1, left: [] });
}

describe.each([
  ['3+2 hosts', STACKED],
  ['one host', ONE_HOST],
  ['separate etcd hosts', SEPARATE],
])('%s', (_name, layout) => {
  test('an install that is killed anywhere is finished by a rerun, with one CA', async () => {
    const kills = killedEverywhere(Scenario.blank(layout), (each, options) => each.apply(options));
    for await (const { scenario, where } of kills) {
      const wasRecorded = scenario.datacenter.machines.some(({ record }) => record);
      for (const each of withAndWithoutLocalState(scenario)) {
        await expectFinished(each, where);
        expect(each.datacenter.authoritiesMade, where).toBe(wasRecorded ? 1 : 2);
      }
    }
  });

  test('a reset that is killed anywhere is finished by a rerun, and never repaired by apply', async () => {
    const reset: Command = (each, options) => each.reset({ allow: ['destroy-cluster'], ...options });
    for await (const { scenario, where } of killedEverywhere(await Scenario.installed(layout), reset)) {
      const isMarked = scenario.datacenter.machines.some(({ record }) => record?.resetting);
      expect((await scenario.plan()).refusals[0]?.code, where).toBe(isMarked ? 'reset-unfinished' : undefined);
      for (const each of withAndWithoutLocalState(scenario)) {
        expect((await each.reset()).status, where).toBe('done');
        const used = each.datacenter.machines.filter(
          ({ record, keys, data, files, units }) => record ?? keys ?? data ?? Object.keys({ ...files, ...units })[0],
        );
        expect([...used, ...each.datacenter.localState], where).toEqual([]);
      }
    }
  });
});

test('replacing a control-plane host is finished by a rerun, wherever it is killed', async () => {
  const start = (await Scenario.installed({ cp1: 'cew', cp2: 'cew', cp3: 'cew' })).edit({ cp1: '', cp4: 'cew' });
  const kills = killedEverywhere(start, (each, options) => each.apply({ allow: REMOVALS, ...options }));
  for await (const { scenario, where } of kills) await expectFinished(scenario, where);
});
