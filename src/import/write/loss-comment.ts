import type { ReportEntry } from '../core/report.ts';

const MAX_LINES = 40;
const MAX_LINE_LENGTH = 300;

/** The lines with which a site file starts, if the import lost some meaning. */
export function lossComment(report: ReportEntry[]): string[] {
  const losses = report.filter(({ loss }) => loss);
  if (losses.length === 0) return [];
  const lines = losses.slice(0, MAX_LINES).map(({ loss, from, why = 'it has no counterpart' }) => {
    const line = `- ${loss}: ${from}: ${why}`;
    return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}...` : line;
  });
  const rest = losses.length - lines.length;
  return [
    'Check these first. This cluster will differ from the source in:',
    ...lines,
    ...(rest > 0 ? [`- and ${rest} more, which the report lists`] : []),
  ];
}
