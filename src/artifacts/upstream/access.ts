import { GarboardError } from '../../errors/error.ts';
import type { Secret } from '../../util/secret.ts';
import type { RegistryEntry, UpstreamSettings } from '../artifact-store.ts';

/** Where the system images are pulled from. */
export interface Registry extends RegistryEntry {
  /** What comes before `v2/`. */
  base: string;
  /** What comes before the name of each repository. */
  namespace: string;
  /** Its key under `registries`. */
  host: string;
  /** An image's name has no scheme, so for an insecure registry it has to be found out. */
  mayBePlain: boolean;
}

export function registryOf({ imageMirror, imagePrefix = 'registry.k8s.io', registries }: UpstreamSettings): Registry {
  const [authority = '', ...path] = imageMirror ? [] : imagePrefix.split('/');
  const base = imageMirror ? baseOf(imageMirror, 'imageMirror') : `https://${authority}/`;
  const { host, port, protocol } = new URL(base);
  // A URL drops its scheme's own port, and a key may have it.
  const keys = [authority, host, port ? '' : `${host}:${protocol === 'https:' ? 443 : 80}`];
  const key = keys.find((each) => registries && Object.hasOwn(registries, each)) ?? host;
  const entry = registries?.[key];
  const namespace = path.map((part) => `${part}/`).join('');
  return { ...entry, base, namespace, host: key, mayBePlain: !imageMirror && entry?.insecure === true };
}

/** A command that downloads has already required these to have values. */
export const revealed = (secrets: (Secret | undefined)[]): string[] => secrets.flatMap((each) => each?.reveal() ?? []);

export function baseOf(url: string, key: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password) {
    return `${parsed.origin}${parsed.pathname.replace(/\/*$/, '/')}`;
  }
  // The value is left out, since it may hold a password.
  throw new GarboardError(
    'invalid-mirror',
    `artifacts.${key} must be an http or https URL with no user name or password`,
    {
      fix: `Set artifacts.${key} to a URL such as https://mirror.example.com/k8s.`,
    },
  );
}
