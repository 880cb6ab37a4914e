import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { GarboardError } from '../../errors.ts';
import { type DownloadOptions, download, HttpRefusal } from './download.ts';

export interface Repository {
  urlOf(resource: string): string;
  /** Downloads `manifests/…` or `blobs/…` into a file. */
  get(resource: string, path: string, options: DownloadOptions): Promise<void>;
}

const tokenSchema = z.union([
  z.object({ token: z.string() }).transform(({ token }) => token),
  z.object({ access_token: z.string() }).transform(({ access_token }) => access_token),
]);

/** Anonymous access to one repository of an OCI registry. */
export function openRepository(registry: string, name: string): Repository {
  const urlOf = (resource: string): string => `${registry}v2/${name}/${resource}`;
  let credentials: Record<string, string> = {};

  async function get(resource: string, path: string, options: DownloadOptions): Promise<void> {
    // fetch drops the token on a redirect to another origin, such as a blob store.
    const attempt = (): Promise<void> =>
      download(urlOf(resource), path, { ...options, headers: { ...options.headers, ...credentials } });
    try {
      await attempt();
    } catch (error) {
      const url = error instanceof HttpRefusal && error.status === 401 && tokenUrlOf(error.headers, name);
      if (!url) throw error;
      await download(url, path, { signal: options.signal });
      credentials = { authorization: `Bearer ${await readJson(path, tokenSchema, url, 'a token')}` };
      await attempt();
    }
  }

  return { urlOf, get };
}

function tokenUrlOf(headers: Headers, name: string): string | undefined {
  const challenge = /^bearer\s(.*)/i.exec(headers.get('www-authenticate') ?? '')?.[1] ?? '';
  const { realm, service } = Object.fromEntries(
    [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)),
  );
  if (!URL.canParse(realm)) return undefined;
  const url = new URL(realm);
  if (service) url.searchParams.set('service', service);
  url.searchParams.set('scope', `repository:${name}:pull`);
  return url.href;
}

export async function readJson<T>(path: string, schema: z.ZodType<T>, url: string, what: string): Promise<T> {
  const text = await readFile(path, 'utf8');
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // No cause is kept: it may quote a token.
    throw new GarboardError('registry-unusable', `${url} did not answer with ${what}`, {
      fix: 'Check that artifacts.imageMirror is the base URL of an OCI registry, without /v2.',
    });
  }
}
