import { ROLES, type Role } from '../../src/schema/roles.ts';
import type { ComponentName, Site, SiteHost } from '../../src/schema/site.ts';
import { siteSchema } from '../../src/schema/site-schema.ts';

/** Roles by host, each by its first letter, and `r` for glusterfs-registry. With `s` it joins by script. */
export type Layout = Record<string, string>;

export const ONE_HOST: Layout = { cp1: 'cew' };
export const STACKED: Layout = { cp1: 'ce', cp2: 'ce', cp3: 'ce', w1: 'w', w2: 'w' };
export const THREE: Layout = { cp1: 'cew', cp2: 'cew', cp3: 'cew' };
export const SEPARATE: Layout = { cp1: 'c', cp2: 'c', e1: 'e', e2: 'e', e3: 'e', w1: 'w' };

const letterOf = (role: Role) => (role === 'glusterfs-registry' ? 'r' : role[0]);
const BLOCKS: Record<string, number> = { cp: 10, w: 20, e: 30, h: 40, lb: 50 };

/** From the range for documentation. Nothing contacts them. */
export const ipOf = (name: string): string => `192.0.2.${BLOCKS[name.slice(0, -1)] + Number(name.slice(-1))}`;

export function hostOf(name: string, letters: string, ip = ipOf(name)): SiteHost {
  const host = { name, ip, roles: ROLES.filter((role) => letters.includes(letterOf(role))), ssh: {} };
  return letters.includes('s') ? { ...host, join: 'script' } : host;
}

export const siteOf = (hosts: SiteHost[]): Site =>
  siteSchema.parse({
    apiVersion: 'garboard/v1',
    kind: 'Site',
    name: 'prod',
    versions: { kubernetes: '1.34.3' },
    timeouts: { wait: '15s' },
    hosts,
  });

export const withArgs = (site: Site, component: ComponentName, args: Record<string, string>): Site => ({
  ...site,
  components: { ...site.components, [component]: { args } },
});

export const describeHosts = ({ hosts }: Site): string =>
  hosts.map(({ name, ip, roles }) => `${name}${ip === ipOf(name) ? '' : `@${ip}`} (${roles.join(', ')})`).join(', ');
