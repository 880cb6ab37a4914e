import { structuredPatch } from 'diff';
import type { ObjectChange } from '../../cluster/addons.ts';
import { codeLine } from '../../errors/code-line.ts';
import { type Impact, impactOf } from '../../plan/actions.ts';
import { type FileChange, fileChangesOf, objectChangesOf, type Refusal } from '../../plan/core/step.ts';
import type { Plan, PlannedStep } from '../../plan/forecast.ts';
import { naturalOrder } from '../../util/compare.ts';
import { compact, unique } from '../../util/lists.ts';
import { maskFile } from '../../util/masking/mask.ts';
import { remembered } from '../../util/memo.ts';
import { count } from '../../util/words.ts';
import { hostList } from './host-list.ts';
import { impactLines, restartOf } from './plan-impact.ts';
import { harmless, indent, type Paint, type Style } from './terminal.ts';

const SIGNS: Record<Impact, [sign: string, Style]> = {
  wait: ['.', 'dim'],
  bookkeeping: ['+', 'green'],
  add: ['+', 'green'],
  change: ['~', 'yellow'],
  remove: ['-', 'red'],
};

const REASONS: Record<(FileChange | ObjectChange)['reason'], string> = {
  removed: 'removed',
  kept: 'no longer in the chart, but not deleted',
  new: 'new',
  changed: 'changed',
  edited: 'drift: edited',
  deleted: 'drift: deleted',
  expiring: 'expires soon',
  expired: 'has expired',
};

/** `verbose` shows each host by itself, and adds the files that are new. */
export function planText(plan: Plan, paint: Paint, verbose: boolean): string {
  const impact = harmless(impactLines(plan).join('\n'));
  return compact([
    impact && `${paint('bold', 'Impact')}\n${indent(impact, 2)}`,
    ...sectionsOf(plan, paint, verbose).map(({ heading, steps }) => `${paint('bold', heading)}\n${indent(steps, 2)}`),
    noticesText(plan, paint),
    paint('bold', summaryOf(plan)),
  ]).join('\n\n');
}

/** Hosts with the same change share a section. The cluster's own steps come last. */
export function sectionsOf(plan: Plan, paint: Paint, verbose: boolean): { heading: string; steps: string }[] {
  const byHost = new Map<string | null, PlannedStep[]>();
  for (const step of plan.steps) remembered(byHost, step.host, () => []).push(step);
  const sorted = [...byHost].sort(([a], [b]) => (a === null ? 1 : b === null ? -1 : naturalOrder(a, b)));
  const alike = new Map<string | null, PlannedStep[][]>();
  for (const [host, steps] of sorted)
    remembered(alike, verbose || host === null ? host : likenessOf(steps), () => []).push(steps);
  const showsRounds = (plan.steps.at(-1)?.round ?? 0) > 1;
  return [...alike.values()].map((hosts) => {
    const names = hosts.map(([step]) => step?.host ?? 'cluster');
    const steps = (hosts[0] ?? []).map((step, index) => {
      const notes = notesOf(compact(hosts.map((each) => each[index])), showsRounds);
      return stepText(step, paint, verbose, notes);
    });
    const size = names.length > 1 ? ` (${names.length} hosts, shown as on ${names[0]})` : '';
    return { heading: hostList(names) + size, steps: steps.join('\n') };
  });
}

/** All that the steps show but the lines around a change, which often have the host's own name or address. */
const likenessOf = (steps: PlannedStep[]): string =>
  JSON.stringify(
    steps.map((step) => [
      signOf(step),
      step.summary,
      waiversOf(step),
      fileChangesOf(step)
        .filter(({ reason }) => reason !== 'new')
        .map((change) => [change.file.path, change.reason, changedLinesOf(diffOf(change))]),
      objectChangesOf(step),
    ]),
  );

/** A flag's line that only gains or loses the mark before the next flag does not count. A link's diff is one line. */
function changedLinesOf(diff: string[]): string[] {
  const lines = new Set(diff);
  const isRewrapped = (line: string): boolean =>
    lines.has((line[0] === '+' ? '-' : '+') + (line.endsWith(' \\') ? line.slice(1, -2) : `${line.slice(1)} \\`));
  return diff.length > 1 ? diff.filter((line) => line[0] !== ' ' && !isRewrapped(line)) : diff;
}

const waiversOf = ({ allow, host }: PlannedStep): string[] =>
  allow.map((waiver) => (waiver.endsWith(`=${host}`) ? waiver.replace(/=.*/, '=HOST') : waiver));

/** `steps` are one step on each host of a section. */
function notesOf(steps: PlannedStep[], showsRounds: boolean): string[] {
  const [first, ...later] = unique(steps.map(({ round }) => round)).sort((a, b) => a - b);
  const waivers = unique(steps.flatMap((step) => (steps.length > 1 ? waiversOf(step) : step.allow)));
  return compact([
    showsRounds && (later.length > 0 ? `rounds ${first} to ${later.at(-1)}` : `round ${first}`),
    ...waivers.map((waiver) => `--allow ${waiver}`),
  ]);
}

export function noticesText(
  { warnings, refusals, problems = [] }: Pick<Plan, 'warnings' | 'refusals' | 'problems'>,
  paint: Paint,
): string {
  const refusal = ({ code, message, fix }: Refusal): string =>
    `${paint('red', 'Refused:')} ${harmless(message)}\n  fix: ${harmless(fix)}\n${codeLine(code)}`;
  return [
    ...warnings
      .filter((warning) => !problems.includes(warning))
      .map((warning) => `${paint('yellow', 'Warning:')} ${harmless(warning)}`),
    ...problems.map((problem) => `${paint('red', 'Problem:')} ${harmless(problem)}`),
    ...refusals.map(refusal),
  ].join('\n');
}

export function summaryOf({ steps, refusals, unreachable, problems = [] }: Plan): string {
  const missed = unreachable.length > 0 ? ` ${count(unreachable.length, 'host is', 'hosts are')} unreachable.` : '';
  if (problems.length > 0 && !missed)
    return 'The cluster is degraded, and apply cannot repair it. Run garboard diagnose to find the cause.';
  if (steps.length === 0) {
    if (refusals.length > 0) return `No plan: ${count(refusals.length, 'refusal')}.${missed}`;
    return missed ? `Nothing to do on the reachable hosts.${missed}` : 'No changes. The hosts match the site file.';
  }
  const hosts = new Set(steps.flatMap(({ host }) => host ?? []));
  const where = hosts.size > 0 ? count(hosts.size, 'host') : 'the cluster';
  const size = `${count(steps.length, 'step')} on ${where} in ${count(steps.at(-1)?.round ?? 0, 'round')}`;
  const effect = `${count(steps.flatMap(fileChangesOf).length, 'file')} to write, ${count(steps.filter(restartOf).length, 'restart')}`;
  return `Plan: ${size}; ${effect}.${refusals.length > 0 ? ' This plan is refused, and may leave out later steps.' : ''}${missed}`;
}

function stepText(step: PlannedStep, paint: Paint, verbose: boolean, notes: string[]): string {
  const changes = fileChangesOf(step);
  const [sign, style] = signOf(step);
  const head = `${paint(style, sign)} ${step.summary}${notes.length > 0 ? paint('dim', `  [${notes.join(', ')}]`) : ''}`;
  const files = changes
    .filter(({ reason }) => verbose || reason !== 'new')
    .map((change) => indent(fileText(change, paint), 4));
  const objects = objectChangesOf(step).map((change) => {
    const diff = verbose || change.reason !== 'new' ? objectDiffOf(change) : [];
    return indent(changeText(harmless(change.object), REASONS[change.reason], diff, paint), 4);
  });
  return [head, ...files, ...objects].join('\n');
}

function signOf(step: PlannedStep): [string, Style] {
  const impact = impactOf(step);
  const replaces = [...fileChangesOf(step), ...objectChangesOf(step)].some(({ reason }) => reason !== 'new');
  return SIGNS[impact === 'add' && replaces ? 'change' : impact];
}

function fileText(change: FileChange, paint: Paint): string {
  const { file, reason } = change;
  const isSecret = !['text', 'link', 'artifact'].includes(file.content.kind);
  return changeText(file.path, `${REASONS[reason]}${isSecret ? '; content masked' : ''}`, diffOf(change), paint);
}

function changeText(name: string, note: string, diff: string[], paint: Paint): string {
  const color = (line: string): string => paint(line[0] === '+' ? 'green' : line[0] === '-' ? 'red' : 'dim', line);
  return [`${name} ${paint('dim', `(${note})`)}`, ...diff.map((line) => `  ${color(line)}`)].join('\n');
}

export function diffOf({ file: { content }, reason, before }: FileChange): string[] {
  if (content.kind === 'link' && before && before !== content.target)
    return [` ${harmless(before)} -> ${content.target}`];
  if (content.kind !== 'text' || reason === 'deleted') return [];
  return maskedDiff(before, content.text);
}

export const objectDiffOf = ({ before, after }: ObjectChange): string[] =>
  after === undefined ? [] : maskedDiff(before, harmless(after));

/** Masked before it is compared, so that a secret shows on neither side. */
function maskedDiff(before: string | undefined, after: string): string[] {
  const { hunks } = structuredPatch('', '', maskFile(harmless(before ?? '')), maskFile(after), '', '', {
    context: 2,
  });
  if (hunks.length === 0 && before !== after) return [' (only masked or invisible text differs)'];
  return hunks.flatMap(({ lines }, index) => [
    ...(index > 0 ? [' ...'] : []),
    ...lines.filter((line) => !line.startsWith('\\')),
  ]);
}
