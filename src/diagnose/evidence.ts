import type { Observed } from '../cluster/observed.ts';
import type { HistoryEntry } from '../run/history.ts';

/** What `gather` printed on one host. */
export interface Gathered {
  /** By name, such as `logs/etcd` or `disk`. */
  sections: Record<string, string>;
  /** Milliseconds by which the host's clock is at least ahead of this machine's, or behind it if negative. */
  clockOffset: number;
}

export interface Evidence {
  observed: Observed;
  gathered: Record<string, Gathered>;
  history: HistoryEntry[];
}

export interface Cause {
  /** Stable, for programs: `quorum-lost`, `disk-full`. */
  code: string;
  /** Null for the whole cluster. */
  host: string | null;
  message: string;
  /** The line that shows it. */
  evidence?: string;
  /** What to do, with the command if there is one. */
  next: string;
}

/** `asked` and `answered` are this machine's times. The host read its clock at some moment between them. */
export function parseGathered(output: string, asked: number, answered: number): Gathered {
  const sections = Object.fromEntries(
    output.split('\0').flatMap((section) => {
      const tab = section.indexOf('\t');
      return tab > 0 ? [[section.slice(0, tab), section.slice(tab + 1)] as const] : [];
    }),
  );
  const clock = Number.parseFloat(sections.clock ?? '') * 1000;
  return { sections, clockOffset: Number.isNaN(clock) ? 0 : clock - Math.min(Math.max(clock, asked), answered) };
}
