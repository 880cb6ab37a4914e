import type { Adoption } from '../../import/adopt.ts';
import type { ImportOutcome, ReportEntry } from '../../import/core/report.ts';
import { closingLineOf, type ImportedSite } from '../../import/import-site.ts';

type Headings = Record<ImportOutcome, string>;
type Section = [heading: string, lines: string[]];

const LOSSES = 'Check first (the meaning is not kept)';
const IMPORTED: Headings = {
  carried: 'Imported',
  changed: 'Changed',
  dropped: 'Not imported (no equivalent, or not used)',
};
const ADOPTED: Headings = { carried: 'Carried over', changed: 'Will change', dropped: 'Will be dropped' };

export const importText = (imported: ImportedSite, format: string): string =>
  textOf(sectionsOf(imported, IMPORTED)) + closingLineOf(format);

export function adoptionText(adoption: Adoption): string {
  const blockers = adoption.blockers.map(({ message, fix }) => `${message}. ${fix}`);
  const closing =
    blockers.length > 0
      ? 'Clear these, and run garboard adopt again.'
      : 'Nothing blocks the adoption. Next: garboard plan --allow adopt, and then garboard apply --allow adopt';
  return textOf([...sectionsOf(adoption, ADOPTED), ['Blocks the adoption', blockers]]) + closing;
}

const sectionsOf = ({ report, variables }: ImportedSite, headings: Headings): Section[] => [
  [LOSSES, report.flatMap((entry) => (entry.loss ? `${entry.loss}: ${lineOf(entry)}` : []))],
  ...Object.entries(headings).map(
    ([outcome, heading]): Section => [
      heading,
      report.filter((entry) => !entry.loss && entry.outcome === outcome).map(lineOf),
    ],
  ),
  ['Variables to set', variables.map(({ name, meaning }) => `${name}: ${meaning}`)],
];

const textOf = (sections: Section[]): string =>
  sections
    .filter(([, lines]) => lines.length > 0)
    .map(([heading, lines]) => `${heading}:\n${lines.map((line) => `  ${line.replaceAll('\n', ' ')}\n`).join('')}\n`)
    .join('');

function lineOf({ from, to, why, file, line, count }: ReportEntry): string {
  const notes = [
    ...(file === undefined ? [] : [line ? `${file}:${line}` : file]),
    ...(count > 1 ? [`${count} times`] : []),
  ];
  return `${from}${to ? ` -> ${to}` : ''}${why ? `: ${why}` : ''}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}
