import { expect } from 'vitest';
import type { Plan } from '../../src/plan/forecast.ts';
import { faultsAfter, type Journey } from './histories/journeys.ts';
import { differences } from './rules/verdicts.ts';
import { REMOVALS, type Result, type RunOptions, type Scenario } from './scenario.ts';
import type { Mishap, Saboteur } from './session.ts';

/** The note of `status` on every cluster with default backups. */
export const LOCAL_BACKUPS = expect.stringContaining('No copy of the backups leaves the hosts');

export const idsOf = ({ steps }: Plan): string[] => steps.map(({ id }) => id);
export const matching = (texts: string[], pattern: RegExp): string[] => texts.filter((text) => pattern.test(text));
export const warningsOf = ({ shown }: Result): string => shown[0].warnings.join('\n');
export const restartsIn = ({ calls }: Result): string[] => matching(calls, /: (restart|reload) /);

/** Matches a text that names these facts in this order, whatever the words between them. */
export const naming = (...facts: string[]): RegExp =>
  new RegExp(facts.map((fact) => fact.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')).join('.*'), 's');

/** Acts once that step is done. */
export const after =
  (id: string, act: () => void): RunOptions['onEvent'] =>
  (event) =>
    event.type === 'step-done' && event.step.id === id && act();

/** Strikes the first call that matches. */
export function once(pattern: RegExp, mishap: Mishap): Saboteur {
  let struck = false;
  return (call) => !struck && (struck = pattern.test(call)) && mishap;
}

/** Applies, and holds the machines to the site file and the next plan to be empty. */
export async function expectConverges(scenario: Scenario, options: RunOptions = {}): Promise<Result> {
  const result = await scenario.apply({ allow: REMOVALS, ...options });
  expect(result.error?.message ?? result.outcome?.plan.refusals).toEqual([]);
  expect(result.status).toBe('done');
  expect(differences(scenario)).toEqual([]);
  expect(await scenario.plan()).toMatchObject({ steps: [], refusals: [] });
  return result;
}

/** Applies all that can be, and holds `apply` and `plan` to the problems that `status` names. */
export async function expectDegraded(scenario: Scenario, options: RunOptions = {}): Promise<Result> {
  const result = await scenario.apply({ allow: REMOVALS, ...options });
  const { healthy, problems } = await scenario.status();
  expect(result.error?.message ?? result.outcome?.plan.refusals).toEqual([]);
  expect([result.status, healthy, result.outcome?.plan.problems]).toEqual(['incomplete', false, problems]);
  expect(await scenario.plan()).toMatchObject({ steps: [{ id: 'await-health' }], refusals: [], problems });
  return result;
}

/** The same for any other command, which may do without the hosts that are down. */
export async function expectSettled(scenario: Scenario, run: Promise<Result>, journey?: Journey): Promise<Result> {
  const result = await run;
  expect(await faultsAfter(scenario, result, journey)).toEqual([]);
  return result;
}

export const expectRefused = (scenario: Scenario, code: string, options: RunOptions = {}): Promise<string> =>
  expectRefusal(scenario.apply(options), code);

/** Returns the text of a refusal that came before any change. */
export async function expectRefusal(run: Promise<Result>, code: string): Promise<string> {
  const { status, refusals, calls, outcome } = await run;
  expect({ status, refusal: refusals[0], calls }).toEqual({ status: 'refused', refusal: code, calls: [] });
  return outcome?.plan.refusals.map(({ message, fix }) => `${message}. ${fix}`).join('\n') ?? '';
}
