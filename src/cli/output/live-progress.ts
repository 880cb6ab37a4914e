import { createLogUpdate } from 'log-update';
import type { Step } from '../../plan/core/step.ts';
import type { RunEvent } from '../../run/events.ts';
import { naturalOrder } from '../../util/compare.ts';
import { roundTitle } from './phase.ts';
import { lineOf, megabytes, oneLine, type Reporter } from './progress.ts';
import { RoundTally } from './round-tally.ts';
import { painterFor } from './terminal.ts';

interface Row {
  total: number;
  done: number;
  failed: boolean;
  /** The running steps, each with what it waits for. */
  running: Map<Step, string>;
}

const FRAMES = ['|', '/', '-', '\\'];
const FRAME_MS = 150;

/** A row for each host, redrawn in place. Whatever should outlast the drawing is printed above it. */
export function liveReporter(stream: NodeJS.WriteStream): Reporter {
  const paint = painterFor(stream);
  // The cursor stays visible, so that a killed run cannot leave it hidden.
  const draw = createLogUpdate(stream, { showCursor: true });
  const rows = new Map<string, Row>();
  const fetches = new Map<string, string>();
  let [title, frame, started] = ['', 0, Date.now()];
  let tally = new RoundTally([]);
  let timer: NodeJS.Timeout | undefined;

  function picture(): string {
    const spinner = FRAMES[frame++ % FRAMES.length] ?? '';
    const width = Math.max(...[...rows.keys()].map((name) => name.length));
    const fit = (text: string, used: number): string => text.slice(0, Math.max(10, (stream.columns || 80) - used - 1));
    const busyFirst = ([, a]: [string, Row], [, b]: [string, Row]): number =>
      Number(b.running.size > 0) - Number(a.running.size > 0);
    const room = Math.max(3, (stream.rows || 24) - 3 - fetches.size);
    const all = [...rows].sort(([a], [b]) => naturalOrder(a, b));
    const shown = all.length > room ? all.sort(busyFirst).slice(0, room) : all;
    const lines = shown.map(([name, { total, done, failed, running }]) => {
      const sign = failed
        ? paint('red', 'x')
        : done === total
          ? paint('green', '+')
          : running.size > 0
            ? paint('cyan', spinner)
            : ' ';
      const doing = [...running]
        .map(([step, detail]) => (detail ? `${step.summary}: ${detail}` : step.summary))
        .join('; ');
      const text = doing || (failed ? 'failed' : done === total ? 'done' : 'waiting for other hosts');
      return `${sign} ${name.padEnd(width)} ${paint('dim', `${done}/${total}`.padStart(5))}  ${fit(text, width + 10)}`;
    });
    const more = all.length > room ? [paint('dim', `  and ${all.length - room} more`)] : [];
    const hosts = rows.size > 0 && tally.text ? `, ${tally.text},` : '';
    const head = `${paint('bold', title)}${hosts} ${paint('dim', `${Math.round((Date.now() - started) / 1000)} s`)}`;
    return [
      head,
      ...[...fetches].map(([name, amount]) => `${spinner} ${fit(`${name} ${amount}`, 2)}`),
      ...lines,
      ...more,
    ].join('\n');
  }

  function onEvent(event: RunEvent): void {
    timer ??= setInterval(() => draw(picture()), FRAME_MS).unref();
    if (event.type === 'observing') {
      if (rows.size > 0) draw.persist(picture());
      rows.clear();
      [title, started] = ['Reading the hosts', Date.now()];
    } else if (event.type === 'round') {
      [title, started] = [roundTitle(event.number, event.steps), Date.now()];
      tally = new RoundTally(event.steps);
      for (const step of event.steps) rowOf(step).total++;
    } else if (event.type === 'fetch') {
      const { name, state, bytes, total } = event.fetch;
      title = rows.size > 0 ? title : 'Fetching';
      if (state === 'done' || state === 'note') draw.persist(lineOf(event) ?? '');
      if (state === 'done') fetches.delete(name);
      else if (state !== 'note') fetches.set(name, bytes === undefined ? '' : amountOf(bytes, total));
    } else if (event.type === 'step-output' || event.type === 'lock-waiting') {
      const lines = lineOf(event);
      if (lines) draw.persist(lines);
    } else {
      onStep(event);
    }
  }

  function onStep(event: Extract<RunEvent, { step: Step }>): void {
    const row = rowOf(event.step);
    if (event.type === 'step-started') row.running.set(event.step, '');
    else if (event.type === 'step-waiting') row.running.set(event.step, oneLine(event.reason));
    else if (event.type === 'step-progress') row.running.set(event.step, amountOf(event.bytes, event.total));
    else row.running.delete(event.step);
    if (event.type === 'step-done') {
      row.done++;
      tally.finish(event.step);
    }
    if (event.type !== 'step-failed') return;
    row.failed = true;
    draw.persist(paint('red', lineOf(event) ?? ''));
  }

  function rowOf({ host }: Step): Row {
    const name = host ?? '(cluster)';
    const row = rows.get(name) ?? { total: 0, done: 0, failed: false, running: new Map() };
    rows.set(name, row);
    return row;
  }

  function pause(): void {
    clearInterval(timer);
    timer = undefined;
    if (rows.size > 0) draw.persist(picture());
    rows.clear();
    draw.clear();
    draw.done();
  }

  return { onEvent, pause };
}

const amountOf = (bytes: number, total: number | undefined): string =>
  total ? `${Math.floor((100 * bytes) / total)}% of ${megabytes(total)}` : megabytes(bytes);
