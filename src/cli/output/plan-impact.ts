import { impactOf, isWait } from '../../plan/actions.ts';
import { API_PAUSE } from '../../plan/core/step.ts';
import type { Plan, PlannedStep } from '../../plan/forecast.ts';
import { remembered } from '../../util/memo.ts';
import { hostList } from './host-list.ts';

const MAX_LINES_OF_KIND = 5;

export function restartOf({ action }: PlannedStep): string | undefined {
  if (action.kind === 'restore-predecessor') return action.unit;
  return action.kind === 'run-unit' && action.interrupts && action.how === 'restart' ? action.unit : undefined;
}

/** What a reviewer must know before the steps: what restarts, what is drained or deleted, and whether the API pauses. */
export function impactLines(plan: Plan): string[] {
  const { steps } = plan;
  if (plan.cluster === null || steps.every(isWait)) return [];
  const hostsBy = (subjectOf: (step: PlannedStep) => string | false | undefined): [string, string][] => {
    const hosts = new Map<string, string[]>();
    for (const step of steps) {
      const subject = subjectOf(step);
      if (subject) remembered(hosts, subject, () => []).push(...(step.host === null ? [] : [step.host]));
    }
    return [...hosts].map(([subject, names]) => [subject, hostList(names)]);
  };
  const on = (hosts: string): string => hosts && ` on ${hosts}`;
  const restarts = new Map<string, string[]>();
  for (const [what, hosts] of hostsBy((step) => (step.action.kind === 'restart-pods' ? 'pods' : restartOf(step))))
    remembered(restarts, hosts, () => []).push(what);
  const isDrain = ({ action }: PlannedStep): boolean => action.kind === 'drain-node';
  const stops = hostsBy(({ action }) => action.kind === 'stop-units' && action.units.join(', '));
  const removals = hostsBy(
    (step) => impactOf(step) === 'remove' && !isDrain(step) && step.action.kind !== 'stop-units' && step.summary,
  );
  return [
    ...capped([...restarts].map(([hosts, units]) => `Restarts ${units.join(', ')}${on(hosts)}`)),
    ...hostsBy((step) => (isDrain(step) ? 'Drains' : rebootOf(step))).map((line) => line.join(' ')),
    ...capped(stops.map(([units, hosts]) => `Stops ${units}${on(hosts)}`)),
    ...capped(removals.map(([summary, hosts]) => `Removes${on(hosts)}: ${summary}`)),
    apiLineOf(plan),
  ];
}

const rebootOf = ({ action }: PlannedStep): string | false =>
  action.kind === 'reboot' && (action.ifNeeded ? 'Reboots, each only if it needs that,' : 'Reboots');

const capped = (lines: string[]): string[] =>
  lines.length > MAX_LINES_OF_KIND
    ? [...lines.slice(0, MAX_LINES_OF_KIND - 1), `  and ${lines.length - MAX_LINES_OF_KIND + 1} more, below`]
    : lines;

function apiLineOf({ steps, warnings }: Plan): string {
  if (steps.some(({ allow }) => allow.includes('destroy-cluster'))) return 'The API stops for good';
  const pauses =
    warnings.some((warning) => warning.startsWith(API_PAUSE)) ||
    steps.some(({ action }) => action.kind === 'restore-etcd');
  return pauses ? 'The API pauses' : 'No step pauses the API';
}
