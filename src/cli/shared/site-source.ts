import { usageError } from '../../errors/error.ts';
import { loadFromHost } from '../../operations/from-host.ts';
import { type LoadedSite, loadSite } from '../../site/load/load.ts';
import type { SecretCommands } from '../../site/load/secret-sources.ts';

/** The flags that say where the site comes from, as they were given. */
export interface SiteSource {
  files?: string[];
  from?: string;
  sshConfig?: string;
}

export async function loadFrom(
  { files, from, sshConfig }: SiteSource,
  signal?: AbortSignal,
  commands?: SecretCommands,
): Promise<LoadedSite> {
  if (from !== undefined) {
    if (files) throw usageError('--from cannot be used with -f', 'Give the site file or a host, not both.');
    return loadFromHost(from, { sshConfig, signal });
  }
  if (sshConfig !== undefined)
    throw usageError('--ssh-config is only for --from', 'With a site file, set ssh.configFile in it.');
  return loadSite(files ?? ['site.yaml'], process.env, commands);
}
