import type { ImportOutcome, ReportEntry } from '../../import/core/report.ts';
import { type ImportedSite, NEW_CLUSTER } from '../../import/import-site.ts';

const HEADINGS: Record<ImportOutcome, string> = {
  carried: 'Imported',
  changed: 'Changed',
  dropped: 'Not imported (no equivalent, or not used)',
};

export function importText({ report, variables }: ImportedSite): string {
  const sections = Object.entries(HEADINGS).map(([outcome, heading]): [string, string[]] => [
    heading,
    report.filter((entry) => entry.outcome === outcome).map(lineOf),
  ]);
  sections.push(['Variables to set', variables.map(({ name, meaning }) => `${name}: ${meaning}`)]);
  const texts = sections
    .filter(([, lines]) => lines.length > 0)
    .map(([heading, lines]) => `${heading}:\n${lines.map((line) => `  ${line.replaceAll('\n', ' ')}\n`).join('')}\n`);
  return `${texts.join('')}${NEW_CLUSTER}`;
}

function lineOf({ from, to, why, file, line, count }: ReportEntry): string {
  const notes = [...(file === undefined ? [] : [`${file}:${line}`]), ...(count > 1 ? [`${count} times`] : [])];
  return `${from}${to ? ` -> ${to}` : ''}${why ? `: ${why}` : ''}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}
