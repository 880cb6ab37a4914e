import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { GarboardError } from '../../errors/error.ts';
import { type Registry, revealed } from './access.ts';
import { type DownloadOptions, download, HttpStatusError, RETRY_POLICY } from './download.ts';

export interface Repository {
  urlOf(resource: string): string;
  /** Downloads `manifests/…` or `blobs/…` into a file. */
  get(resource: string, path: string, options: DownloadOptions): Promise<void>;
}

const tokenSchema = z.union([
  z.object({ token: z.string() }).transform(({ token }) => token),
  z.object({ access_token: z.string() }).transform(({ access_token }) => access_token),
]);

/** Read access to one repository of an OCI registry. The login is sent only once the registry asks for it. */
export function openRepository(registry: Registry, repository: string, trustedCas: string[]): Repository {
  const name = registry.namespace + repository;
  const { origin } = new URL(registry.base);
  const trust = { cas: [...trustedCas, ...revealed([registry.ca])], unchecked: registry.insecure ? origin : undefined };
  const login = loginOf(registry);
  let base: string | undefined = registry.mayBePlain ? undefined : registry.base;
  let credentials: Record<string, string> = {};
  const urlOf = (resource: string): string => `${base ?? registry.base}v2/${name}/${resource}`;

  async function get(resource: string, path: string, { headers, ...rest }: DownloadOptions): Promise<void> {
    const options = { ...rest, trust };
    base ??= await reachableBase(registry.base, path, { signal: rest.signal, trust });
    // fetch drops the login or token on a redirect to another origin, such as a blob store.
    const attempt = (): Promise<void> =>
      download(urlOf(resource), path, { ...options, headers: { ...headers, ...credentials } });
    try {
      await attempt();
    } catch (error) {
      // A challenge from another origin must not decide where the login goes.
      if (!isDenial(error) || error.status !== 401 || error.origin !== new URL(base).origin) throw error;
      credentials = await answer(error, path, rest.signal).catch(explain);
      await attempt().catch(explain);
    }
  }

  async function answer(denial: HttpStatusError, path: string, signal?: AbortSignal): Promise<Record<string, string>> {
    const challenge = denial.headers.get('www-authenticate') ?? '';
    const url = tokenUrlOf(challenge, name);
    if (!url) {
      if (login && /^basic\b/i.test(challenge)) return login;
      throw denial;
    }
    if (login && url.startsWith('http:') && denial.origin.startsWith('https:') && !registry.insecure) {
      throw new GarboardError(
        'registry-unusable',
        `the registry ${registry.host} asks for the credentials to be sent unencrypted to ${url}`,
        {
          fix: `Give its token service an https URL, or set insecure: true under registries."${registry.host}".`,
        },
      );
    }
    await download(url, path, { signal, trust, headers: login });
    return { authorization: `Bearer ${await readJson(path, tokenSchema, url, 'a token')}` };
  }

  function explain(error: unknown): never {
    if (!isDenial(error)) throw error;
    const entry = `registries."${registry.host}"`;
    const reason = login ? `rejected the credentials of ${registry.username}` : 'requires authentication';
    throw new GarboardError('registry-login', `the registry ${registry.host} ${reason}: ${error.message}`, {
      fix: login
        ? `Check the username and password under ${entry}, and that this user may pull ${name}.`
        : `Set username and password under ${entry}.`,
      cause: error,
    });
  }

  return { urlOf, get };
}

const isDenial = (error: unknown): error is HttpStatusError =>
  error instanceof HttpStatusError && [401, 403].includes(error.status);

function loginOf({ username, password }: Registry): { authorization: string } | undefined {
  if (username === undefined) return undefined;
  return { authorization: `Basic ${Buffer.from(`${username}:${password?.reveal() ?? ''}`).toString('base64')}` };
}

/** Plain HTTP only if it answers and TLS does not, so that any other failure is reported for TLS. */
async function reachableBase(secure: string, path: string, options: DownloadOptions): Promise<string> {
  for (const base of [secure, secure.replace('https:', 'http:')]) {
    const answers = await download(`${base}v2/`, path, {
      ...options,
      retryPolicy: { ...RETRY_POLICY, attempts: 1 },
    }).then(
      () => true,
      (error: unknown) => error instanceof HttpStatusError,
    );
    if (answers) return base;
  }
  return secure;
}

function tokenUrlOf(challenge: string, name: string): string | undefined {
  const parameters = /^bearer\s(.*)/i.exec(challenge)?.[1] ?? '';
  const { realm, service } = Object.fromEntries(
    [...parameters.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)),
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
    throw new GarboardError('registry-unusable', `${url} did not return ${what}`, {
      fix: 'Check that artifacts.imagePrefix names an OCI registry, or that artifacts.imageMirror is the base URL of one, without /v2.',
    });
  }
}
