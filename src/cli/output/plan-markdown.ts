import type { Plan } from '../../plan/forecast.ts';
import { impactLines } from './plan-impact.ts';
import { noticesText, sectionsOf, summaryOf } from './plan-text.ts';
import { harmless, plain } from './terminal.ts';

/** For a pull request. Whatever a user or a host has written stays inside a code block. */
export function planMarkdown(plan: Plan, verbose: boolean): string {
  const opening = [harmless(impactLines(plan).join('\n')), noticesText(plan, plain)].filter(Boolean).map(fenced);
  const sections = sectionsOf(plan, plain, verbose).flatMap(({ heading, steps }) => [`#### ${heading}`, fenced(steps)]);
  return [`### ${summaryOf(plan)}`, ...opening, ...sections].join('\n\n');
}

function fenced(text: string): string {
  const fence = [...text.matchAll(/`{3,}/g)].reduce((longest, [run]) => (run >= longest ? `${run}\`` : longest), '```');
  return `${fence}text\n${text}\n${fence}`;
}
