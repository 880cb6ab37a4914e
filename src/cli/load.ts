import { type LoadedSite, loadSite } from '../site/load.ts';

/** `--timeout` wins over the file's `timeouts.wait`. */
export async function loadWith(files: string[], { timeout }: { timeout?: number }): Promise<LoadedSite> {
  const { site, file } = await loadSite(files);
  return { file, site: { ...site, timeouts: { ...site.timeouts, wait: timeout ?? site.timeouts.wait } } };
}
