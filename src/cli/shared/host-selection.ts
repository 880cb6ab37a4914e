import { usageError } from '../../errors/error.ts';
import type { Site } from '../../schema/site.ts';
import { unique } from '../../util/lists.ts';

export interface SelectionFlags {
  all?: boolean;
  role?: string[];
  group?: string[];
}

/** Every host that is named, has one of the roles, or is in one of the groups. */
export function selectHosts(
  { hosts }: Site,
  names: string[],
  { all, role = [], group = [] }: SelectionFlags,
): string[] {
  const choose = (
    what: string,
    wanted: string[],
    of: (host: Site['hosts'][number]) => (string | undefined)[],
  ): string[] =>
    wanted.flatMap((value) => {
      // The site file's words are read in any letter case too.
      const found = hosts.filter((host) => of(host).some((own) => own?.toLowerCase() === value.toLowerCase()));
      if (found.length > 0) return found.map(({ name }) => name);
      const known = what === '' ? [] : unique(hosts.flatMap(of)).filter(Boolean);
      throw usageError(
        `the site has no host ${what}${value}`,
        known.length > 0 ? `Use one of ${known.join(', ')}.` : 'Check its spelling.',
      );
    });
  const chosen = [
    ...choose('', names, ({ name }) => [name]),
    ...choose('with the role ', role, ({ roles }) => roles),
    ...choose('in the group ', group, (host) => [host.group]),
  ];
  if (all && chosen.length > 0)
    throw usageError('--all cannot be used with hosts, roles or groups', 'Give one or the other.');
  if (!all && chosen.length === 0)
    throw usageError('no host is chosen', 'Name hosts, or add --all, --role or --group.');
  return all ? hosts.map(({ name }) => name) : unique(chosen);
}
