import { stringify } from 'yaml';
import { makeStdoutPrivate } from './stdio.ts';
import { harmless, print, printJson, tell } from './terminal.ts';

/** A site file from a record, headed by what that lacks. `holder` is where the record was, as in `A backup`. */
export function printStoredSite(site: object, omissions: string[], holder: string, json = false): void {
  // A flag or a chart's value may hold a secret, which a restore needs as it is.
  makeStdoutPrivate();
  const notice = harmless(
    [
      `${holder} does not contain these settings, so they are missing from this file:`,
      ...omissions.map((line) => `- ${line}`),
    ].join('\n'),
  );
  if (json) {
    tell(notice);
    printJson(site);
  } else print(`${notice.replace(/^/gm, '# ')}\n${stringify(site, { lineWidth: 0 }).trimEnd()}`);
}
