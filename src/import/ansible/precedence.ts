import { byName } from '../../util/compare.ts';
import type { Group, Host, Vars } from './inventory.ts';
import type { AnsibleFiles } from './read.ts';

const byPrecedence = (a: Group, b: Group): number => a.depth - b.depth || a.priority - b.priority || byName(a, b);

/** Returns the sets of variables that apply to a host, the winning one first. */
export function layerFinder({ inventory, folders, extra }: AnsibleFiles): (host: Host) => Vars[] {
  // Most hosts are in the same groups as many others.
  const shared = new Map<string, Vars[]>();

  function ofGroups(host: Host): Vars[] {
    const groups = inventory.reach(host.groups, 'parents').sort(byPrecedence);
    const filed = (names: string[]): (Vars | undefined)[] =>
      folders.flatMap((folder) => names.map((name) => folder.groups.get(name)));
    const others = groups.map(({ name }) => name).filter((name) => name !== 'all');
    return winnerFirst([...groups.map(({ vars }) => vars), ...filed(['all']), ...filed(others)]);
  }

  return (host) => {
    const key = [...host.groups].map(({ name }) => name).join('\n');
    const inherited = shared.get(key) ?? ofGroups(host);
    shared.set(key, inherited);
    return [...winnerFirst([host.vars, ...folders.map(({ hosts }) => hosts.get(host.name)), extra]), ...inherited];
  };
}

const winnerFirst = (layers: (Vars | undefined)[]): Vars[] =>
  layers.filter((vars): vars is Vars => vars !== undefined && vars.size > 0).reverse();
