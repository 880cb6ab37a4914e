import type { Step } from '../../plan/core/step.ts';
import { naturalOrder } from '../../util/compare.ts';
import type { Paint } from './terminal.ts';

export interface Row {
  total: number;
  done: number;
  failed: boolean;
  /** The running steps, each with what it waits for. */
  running: Map<Step, string>;
}

interface Progress {
  title: string;
  seconds: number;
  tally?: string;
  /** By host. */
  rows: Map<string, Row>;
  /** How much has arrived, by name. */
  fetches: Map<string, string>;
  frame: number;
}

const FRAMES = ['|', '/', '-', '\\'];

/** One frame of the live progress. If the terminal has no room for all hosts, those at work come first. */
export function pictureOf(
  { title, seconds, tally, rows, fetches, frame }: Progress,
  terminal: { columns: number; rows: number },
  paint: Paint,
): string {
  const spinner = FRAMES[frame % FRAMES.length] ?? '';
  const width = Math.max(...[...rows.keys()].map((name) => name.length));
  const fit = (text: string, used: number): string => text.slice(0, Math.max(10, (terminal.columns || 80) - used - 1));
  const room = Math.max(3, (terminal.rows || 24) - 3 - fetches.size);
  const all = [...rows].sort(([a], [b]) => naturalOrder(a, b));
  const shown = all.length > room ? all.sort(busyFirst).slice(0, room) : all;
  const lines = shown.map(([name, row]) => {
    const steps = paint('dim', `${row.done}/${row.total}`.padStart(5));
    return `${signOf(row, spinner, paint)} ${name.padEnd(width)} ${steps}  ${fit(activityOf(row), width + 10)}`;
  });
  const more = all.length > room ? [paint('dim', `  and ${all.length - room} more`)] : [];
  const hosts = rows.size > 0 && tally ? `, ${tally},` : '';
  return [
    `${paint('bold', title)}${hosts} ${paint('dim', `${seconds} s`)}`,
    ...[...fetches].map(([name, amount]) => `${spinner} ${fit(`${name} ${amount}`, 2)}`),
    ...lines,
    ...more,
  ].join('\n');
}

const busyFirst = ([, a]: [string, Row], [, b]: [string, Row]): number =>
  Number(b.running.size > 0) - Number(a.running.size > 0);

function signOf({ total, done, failed, running }: Row, spinner: string, paint: Paint): string {
  if (failed) return paint('red', 'x');
  if (done === total) return paint('green', '+');
  return running.size > 0 ? paint('cyan', spinner) : ' ';
}

function activityOf({ total, done, failed, running }: Row): string {
  const doing = [...running].map(([step, detail]) => (detail ? `${step.summary}: ${detail}` : step.summary)).join('; ');
  return doing || (failed ? 'failed' : done === total ? 'done' : 'waiting for other hosts');
}
