import { expect } from 'vitest';
import { expectConverges, LOCAL_BACKUPS } from '../../../model/expectations.ts';
import { inUse } from '../../../model/histories/journeys.ts';
import { surprises } from '../../../model/rules/verdicts.ts';
import { type Pins, type Result, Scenario } from '../../../model/scenario.ts';
import type { Layout } from '../../../model/sites.ts';

// w3 has the pod of a DaemonSet.
export const LAYOUT = { cp1: 'ce', w1: 'w', w2: 'w', w3: 'w' };
export const OLD = { kubernetes: '1.32.3' };
export const NEW = { kubernetes: '1.34.3' };
export const SKIP = { allow: ['skip-host=w3'] };
export const PODS = { allow: ['restart-pods'] };
export const BOTH = { allow: [...SKIP.allow, ...PODS.allow] };

export const recordOf = ({ datacenter }: Scenario) => datacenter.machine('cp1').record?.cluster;
export const kubeletOn = ({ datacenter }: Scenario, name: string) => datacenter.machine(name).units.kubelet?.ran;
export const podOf = ({ datacenter }: Scenario, name: string) => datacenter.api.pods.find((pod) => pod.name === name);
export const callsOn = ({ calls }: Result, name: string) => calls.filter((call) => call.startsWith(`${name}: `));
export const notesOf = async (scenario: Scenario) => (await scenario.status()).notes.join('\n');

export function power(scenario: Scenario, state: 'powerOn' | 'powerOff', name = 'w3'): Scenario {
  scenario.datacenter[state](name);
  scenario.datacenter.wait(10);
  return scenario;
}

export const withOneOff = async (versions?: Pins, layout: Layout = LAYOUT) =>
  power(await inUse(layout, versions), 'powerOff');

/** The run did all that it had forecast, and left no operation unfinished. */
export async function expectPasses(scenario: Scenario, run: Promise<Result>): Promise<Result> {
  const result = await run;
  expect(result.error?.message ?? result.outcome?.plan.refusals).toEqual([]);
  expect(surprises(result.shown[0], result)).toEqual([]);
  expect([recordOf(scenario)?.upgrade, recordOf(scenario)?.rotation]).toEqual([undefined, undefined]);
  return result;
}

export async function expectCatchesUp(scenario: Scenario): Promise<Result> {
  const result = await expectConverges(scenario);
  expect(recordOf(scenario)?.behind).toBeUndefined();
  expect(await scenario.status()).toMatchObject({ healthy: true, notes: [LOCAL_BACKUPS] });
  return result;
}
