import * as z from 'zod';
import { isNode, joinsByScript } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { byName } from '../util/compare.ts';
import { indexByName } from '../util/lists.ts';
import { memoized, perObject } from '../util/memo.ts';
import { labelsOf, layersOf } from './node-layers.ts';
import type { KubeObject, ObjectRef, Observed } from './observed.ts';

const labels = z.record(z.string(), z.string());

/** What callers of `serve` have said of one Node. */
export const servedEntrySchema = z.object({
  version: z.literal(1),
  /** For a worker that the site file does not list. */
  host: z.object({ ip: z.string(), externalIp: z.string().optional(), domain: z.string().optional() }).optional(),
  labels,
  staticLabels: labels,
  kubectl: z.literal(true).optional(),
});

export type ServedEntry = z.infer<typeof servedEntrySchema>;
/** By the Node's name. */
export type Served = Record<string, ServedEntry>;

export const EMPTY_ENTRY: ServedEntry = { version: 1, labels: {}, staticLabels: {} };

/** `serve` reaches no other host, so it leaves an entry in the API. From there `apply` copies it to the record. */
export const SERVED = { namespace: 'kube-system', prefix: 'garboard-served.', label: 'garboard/served' };

export const servedRef = (name: string): ObjectRef => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: SERVED.prefix + name, namespace: SERVED.namespace },
});

export function servedObject(name: string, entry: ServedEntry): KubeObject {
  const { metadata, ...ref } = servedRef(name);
  return {
    ...ref,
    metadata: { ...metadata, labels: { [SERVED.label]: 'true' } },
    data: { entry: JSON.stringify(entry) },
  };
}

type Seen = Pick<Observed, 'cluster' | 'api'>;

const listsScriptHost = perObject((site: Site) => site.hosts.some(joinsByScript));

/** The service stays until the last host that is reached through it has been removed. */
export const runsServe = (site: Site, { cluster }: Seen): boolean =>
  site.serve !== undefined || listsScriptHost(site) || cluster?.record?.hosts.some(joinsByScript) === true;

/** The entries that count. The file takes over a host once it lists it, and labels end with their Node. */
export function servedOf(site: Site, { cluster, api }: Seen): Served {
  const listed = (name: string): SiteHost | undefined => indexByName(site.hosts).get(name);
  const entries = Object.entries({ ...cluster?.record?.served, ...api?.served }).filter(([name, { host }]) => {
    const own = listed(name);
    return host ? !own : own && isNode(own);
  });
  return Object.fromEntries(entries);
}

/** The site file, and what has come through `serve`. */
export function wholeSite(site: Site, seen: Seen): Site {
  const isPlain = !seen.cluster?.record?.served && !seen.api?.served && !runsServe(site, seen);
  return isPlain ? site : extensionsOf(site)(servedOf(site, seen), runsServe(site, seen));
}

const extensionsOf = perObject((site: Site) =>
  memoized((served: Served, serves: boolean): Site => {
    const guests = Object.entries(served).flatMap(([name, { host }]): SiteHost[] =>
      host ? [{ name, ...host, roles: ['worker'], ssh: {}, join: 'script' }] : [],
    );
    const hosts = [...site.hosts, ...guests].map((host) =>
      Object.hasOwn(served, host.name) ? withEntry(site, host, served[host.name] ?? EMPTY_ENTRY) : host,
    );
    return { ...site, serve: site.serve ?? (serves || guests.length > 0 ? {} : undefined), hosts: hosts.sort(byName) };
  }),
);

/** A label that the site file gives the Node wins. */
function withEntry(site: Site, host: SiteHost, entry: ServedEntry): SiteHost {
  const fromFile = labelsOf(layersOf(site, host)).all;
  const added = (kind: 'labels' | 'staticLabels'): Partial<SiteHost> => {
    const pairs = Object.entries(entry[kind]).filter(([key]) => !Object.hasOwn(fromFile, key));
    return pairs.length > 0 ? { [kind]: { ...Object.fromEntries(pairs), ...host[kind] } } : {};
  };
  return { ...(entry.kubectl && { kubectl: true }), ...host, ...added('labels'), ...added('staticLabels') };
}
