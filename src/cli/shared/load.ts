import { type LoadedSite, loadSite } from '../../site/load/load.ts';

export async function loadWith(files: string[], flags: { timeout?: number }): Promise<LoadedSite> {
  return withTimeout(await loadSite(files), flags);
}

/** `--timeout` wins over the file's `timeouts.wait`. */
export function withTimeout<Loaded extends LoadedSite>(loaded: Loaded, { timeout }: { timeout?: number }): Loaded {
  const { site } = loaded;
  return { ...loaded, site: { ...site, timeouts: { ...site.timeouts, wait: timeout ?? site.timeouts.wait } } };
}
