import { quote } from 'shlex';

/** A command for the operator to paste. It names the site files, or it would read `site.yaml` instead. */
export function commandLine(words: string[], files: string[]): string {
  const options = files.join() === 'site.yaml' ? [] : files.flatMap((file) => ['-f', file]);
  return ['garboard', ...words, ...options].map(quote).join(' ');
}
