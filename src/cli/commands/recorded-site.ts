import { usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { siteFileFromHost } from '../../operations/from-host.ts';
import { printStoredSite } from '../output/stored-site.ts';
import { interruption } from '../output/terminal.ts';
import type { SiteSource } from '../shared/site-source.ts';

export async function siteCommand({ from, sshConfig }: SiteSource, { json }: { json?: boolean }): Promise<ExitCode> {
  if (from === undefined)
    throw usageError('site needs --from HOST', 'Name a control-plane host, as in --from ops@cp1.');
  const { document, omissions } = await siteFileFromHost(from, { sshConfig, signal: interruption() });
  printStoredSite(document, omissions, "The cluster's record", json);
  return EXIT.done;
}
