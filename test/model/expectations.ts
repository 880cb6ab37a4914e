import { expect } from 'vitest';
import type { Plan } from '../../src/plan/forecast.ts';
import { REMOVALS, type Result, type RunOptions, type Scenario } from './scenario.ts';
import type { Mishap, Saboteur } from './session.ts';
import { differences } from './verdicts.ts';

export const idsOf = ({ steps }: Plan): string[] => steps.map(({ id }) => id);
export const matching = (texts: string[], pattern: RegExp): string[] => texts.filter((text) => pattern.test(text));
export const restartsIn = ({ calls }: Result): string[] => matching(calls, /: (restart|reload) /);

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

/** Applies, and returns the text of a refusal that came before any change. */
export async function expectRefused(scenario: Scenario, code: string, options: RunOptions = {}): Promise<string> {
  const { status, refusals, calls, outcome } = await scenario.apply(options);
  expect({ status, refusal: refusals[0], calls }).toEqual({ status: 'refused', refusal: code, calls: [] });
  return outcome?.plan.refusals.map(({ message, fix }) => `${message}. ${fix}`).join('\n') ?? '';
}
