import { createLogUpdate } from 'log-update';
import type { Step } from '../../plan/core/step.ts';
import type { RunEvent } from '../../run/events.ts';
import { pictureOf, type Row } from './live-picture.ts';
import { roundTitle } from './phase.ts';
import { lineOf, megabytes, oneLine, type Reporter } from './progress.ts';
import { RoundTally } from './round-tally.ts';
import { painterFor } from './terminal.ts';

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
    const seconds = Math.round((Date.now() - started) / 1000);
    return pictureOf({ title, seconds, tally: tally.text, rows, fetches, frame: frame++ }, stream, paint);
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
