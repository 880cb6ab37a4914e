import { GarboardError } from '../../errors/error.ts';
import { isWait } from '../../plan/actions.ts';
import type { RunEvent } from '../../run/events.ts';
import { type Output, type OutputError, requireFree, writeOutput } from '../../system/output-file.ts';
import { failAtExit } from '../output/stdio.ts';
import { isTimeline, type Span, timelineSvg } from '../output/timeline-svg.ts';
import type { Change } from './carry-out.ts';

interface Recorder {
  onEvent: (event: RunEvent) => void;
  spans: () => Span[];
}

export function spanRecorder(now: () => number): Recorder {
  const began = now();
  const spans: Span[] = [];
  const running = new Set<Span>();
  let round = new Map<string, Span>();
  let reading: Span | undefined;
  const begin = (span: Omit<Span, 'start' | 'end'>): Span => {
    const begun = { ...span, start: now() - began, end: now() - began };
    spans.push(begun);
    running.add(begun);
    return begun;
  };
  const end = (span: Span | undefined): void => {
    if (span && running.delete(span)) span.end = now() - began;
  };
  return {
    onEvent(event) {
      if (event.type === 'observing' && !(reading && running.has(reading))) {
        const summary = 'read the hosts, and plan the next round';
        reading = begin({ row: 'garboard', label: 'plan', summary, kind: 'own', after: [...round.values()] });
        round = new Map();
      } else if (event.type === 'round') end(reading);
      else if (event.type === 'step-started') {
        const { id, host, summary, needs } = event.step;
        const after = [reading, ...needs.map((need) => round.get(need))].filter((span) => span !== undefined);
        const label = (host === null ? id : id.slice(0, -host.length - 1)).replace(/^(re)?start:|garboard-/g, '');
        round.set(
          id,
          begin({ row: host ?? 'cluster', label, summary, kind: isWait(event.step) ? 'wait' : 'work', after }),
        );
      } else if (event.type === 'step-done' || event.type === 'step-failed') {
        const span = round.get(event.step.id);
        if (span && event.type === 'step-failed') span.kind = 'failed';
        end(span);
      }
    },
    spans() {
      for (const span of running) end(span);
      return spans;
    },
  };
}

/** The path is checked first, so that a bad one costs no run. A run that fails is drawn too. */
export function withTimeline(path: string, title: string, run: Change['run']): Change['run'] {
  const output: Output = { path, what: 'a timeline', replaces: isTimeline };
  return async (hooks) => {
    await requireFree(output).catch(({ message, fix }: OutputError) => {
      throw new GarboardError('invalid-output', message, { fix });
    });
    const recorder = spanRecorder(() => performance.now());
    const onEvent = (event: RunEvent): void => {
      recorder.onEvent(event);
      hooks.onEvent?.(event);
    };
    try {
      return await run({ ...hooks, onEvent });
    } finally {
      // How the run ended matters more, and must still be told.
      await writeOutput(output, (file) => file.writeFile(timelineSvg(title, recorder.spans()))).catch(
        ({ message, fix }: OutputError) => failAtExit(`the timeline was not saved: ${message}`, fix),
      );
    }
  };
}
