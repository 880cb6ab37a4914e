import * as z from 'zod';
import { SETTING_KEYS, type Settings } from '../../cluster/settings.ts';
import { Diagnostic, type DiagnosticAt } from '../../errors/diagnostic.ts';
import { hostSchema } from '../../schema/host-schema.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { validAt } from './partial.ts';
import { childOf, nameOf, type Path, type Tree } from './tree.ts';

export interface PlacedHost extends SiteHost {
  path: Path;
}

/** The top-level keys and the hosts that have no problem of their own. */
export interface ReadableSite extends Partial<Omit<Site, 'hosts'>> {
  hosts: PlacedHost[];
  /** Of every host, also one that has no address yet. Absent if any is unreadable, since that may be the one sought. */
  roster?: Pick<SiteHost, 'roles' | 'group'>[];
}

const rosterEntry = z.object({ roles: hostSchema.shape.roles, group: hostSchema.shape.group });

function rosterOf(items: Tree[], hosts: SiteHost[]): ReadableSite['roster'] {
  const whole = items.filter((item) => item.kind === 'map' && !item.partial);
  const roster = hosts.length === items.length ? hosts : whole.flatMap((item) => validAt(item, [], rosterEntry) ?? []);
  return roster.length > 0 && roster.length === items.length ? roster : undefined;
}

/** One diagnostic if the condition holds, else none. */
export const diagnosticIf = (condition: unknown, path: Path, message: string, fix: string): DiagnosticAt<Path>[] =>
  condition ? [[path, new Diagnostic(message, fix)]] : [];

/** `site` is the whole of it, where that could be read. */
export function readableSite(root: Tree, site: Site | undefined): ReadableSite {
  const list = childOf(root, 'hosts');
  const items = list?.kind === 'list' ? list.items : [];
  const parsed = new Map(site?.hosts.map((host) => [host.name, host]));
  const hosts = items.flatMap((item, index) => {
    const host = parsed.get(nameOf(item) ?? '') ?? validAt(item, [], hostSchema);
    return host ? { ...host, path: ['hosts', index] } : [];
  });
  const sections = Object.entries(siteSchema.shape).filter(([key]) => !site && key !== 'hosts');
  const settings =
    site ?? Object.fromEntries(sections.map(([key, schema]) => [key, validAt<unknown>(root, [key], schema)]));
  return { ...settings, hosts, roster: rosterOf(items, hosts) };
}

/** With the default in place of each section that could not be read. */
export const withDefaults = (site: ReadableSite): Settings =>
  Object.fromEntries(
    SETTING_KEYS.map((key) => [key, site[key] ?? siteSchema.shape[key].safeParse(undefined).data]),
  ) as Settings;
