import { quote } from 'shlex';
import type { SiteSource } from './site-source.ts';

/** A command for the operator to paste. It names the site files, or it would read `site.yaml` instead. */
export function commandLine(words: string[], files: string[]): string {
  const options = files.join() === 'site.yaml' ? [] : files.flatMap((file) => ['-f', file]);
  return ['garboard', ...words, ...options].map(quote).join(' ');
}

/** The same for a command that may have been given `--from`. */
export function commandLineFor(words: string[], { files = ['site.yaml'], from, sshConfig }: SiteSource): string {
  const options = [...(from ? ['--from', from] : []), ...(sshConfig ? ['--ssh-config', sshConfig] : [])];
  return commandLine([...words, ...options], files);
}
