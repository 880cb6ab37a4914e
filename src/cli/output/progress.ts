import { GarboardError, messageOf } from '../../errors/error.ts';
import type { RunEvent } from '../../run/events.ts';
import { maskLog } from '../../util/masking/mask.ts';
import { count } from '../../util/words.ts';
import { roundTitle } from './phase.ts';
import { RoundTally } from './round-tally.ts';
import { harmless } from './terminal.ts';

export interface Reporter {
  onEvent: (event: RunEvent) => void;
  /** Gives the terminal back, for a question or for good. */
  pause: () => void;
}

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
export const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;
export const oneLine = (text: string): string => maskLog(harmless(text)).replaceAll('\n', ' ');

/** One line for each thing that happens, for pipes and logs. */
export function plainReporter(write: (line: string) => void, showsIds = false): Reporter {
  let [round, tally] = ['', new RoundTally([])];
  return {
    pause() {},
    onEvent(event) {
      const line = lineOf(event, showsIds);
      if (line) write(line);
      if (event.type === 'round') [round, tally] = [roundTitle(event.number, event.steps), new RoundTally(event.steps)];
      if (event.type === 'step-done' && tally.finish(event.step) && tally.text) write(`${round}: ${tally.text}`);
    },
  };
}

export function lineOf(event: RunEvent, showsIds = false): string | undefined {
  if (event.type === 'observing' || event.type === 'step-progress') return undefined;
  if (event.type === 'lock-waiting') return `Waiting: ${oneLine(event.reason)}`;
  if (event.type === 'round') return `${roundTitle(event.number, event.steps)}: ${count(event.steps.length, 'step')}`;
  if (event.type === 'fetch') {
    const { name, state, bytes = 0 } = event.fetch;
    return {
      note: name,
      started: `Fetching ${name}`,
      progress: undefined,
      done: `Fetched ${name} (${megabytes(bytes)})`,
    }[state];
  }
  if (event.type === 'step-output') return outputOf(event.step.host, event.text);
  const head = `[${event.step.host ?? 'cluster'}] ${event.step.summary}${showsIds ? ` (${event.step.id})` : ''}`;
  switch (event.type) {
    case 'step-started':
      return `${head} ...`;
    case 'step-waiting':
      return `${head}: waiting: ${oneLine(event.reason)}`;
    case 'step-done':
      return `${head}: done in ${seconds(event.ms)}`;
    case 'step-failed': {
      const cause =
        event.error instanceof GarboardError && event.error.code === 'command-failed'
          ? event.error.evidence?.split('\n').at(-1)
          : undefined;
      return `${head}: FAILED: ${oneLine(cause || messageOf(event.error))}`;
    }
  }
}

/** Every line gets a prefix, so that none can be mistaken for garboard's own. */
function outputOf(host: string | null, text: string): string | undefined {
  const shown = maskLog(harmless(text.replace(/\r\n?/g, '\n'))).trimEnd();
  return shown ? shown.replace(/^/gm, `[${host ?? 'cluster'}] | `) : undefined;
}
