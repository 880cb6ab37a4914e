import type { StackEvent } from '../../openstack/client/heat.ts';
import type { StackPlan, StackStep } from '../../openstack/plan/steps.ts';
import { count } from '../../util/words.ts';
import { noticesText } from './plan-text.ts';
import { oneLine } from './progress.ts';
import { harmless, type Paint, type Style } from './terminal.ts';

const SIGNS: Record<StackStep['change'], [string, Style]> = {
  create: ['+', 'green'],
  update: ['~', 'yellow'],
  replace: ['!', 'red'],
  drain: ['-', 'red'],
  delete: ['-', 'red'],
};

export function stackPlanText(plan: StackPlan, paint: Paint): string {
  const { stack, steps, refusals } = plan;
  const lines = steps.map(({ change, host, summary, allow }) => {
    const [sign, style] = SIGNS[change];
    const notes = allow.map((waiver) => paint('dim', `  [--allow ${waiver}]`)).join('');
    return `  ${paint(style, sign)} ${host ? `${host}: ` : ''}${harmless(summary)}${notes}`;
  });
  const summary =
    steps.length > 0
      ? `Plan: ${count(steps.length, 'change')} to the stack ${stack}.${refusals.length > 0 ? ' This plan is refused.' : ''}`
      : refusals.length > 0
        ? `No plan: ${count(refusals.length, 'refusal')}.`
        : `No changes. The stack ${stack} matches the site file.`;
  return [lines.join('\n'), noticesText(plan, paint), paint('bold', summary)].filter(Boolean).join('\n\n');
}

export function stackEventText({ resource, status, reason }: StackEvent): string {
  return oneLine(`[${resource}] ${status}${reason && reason !== 'state changed' ? `: ${reason}` : ''}`);
}
