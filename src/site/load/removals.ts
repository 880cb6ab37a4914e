import { toggle } from '../../schema/fields/setting-fields.ts';
import { childOf, nameOf, type Tree } from '../tree/tree.ts';

/** Takes the hosts with `remove: true` out of the tree, so that the rest is judged without them, and returns their names. */
export function takeOutRemovals(root: Tree): string[] {
  const hosts = childOf(root, 'hosts');
  if (hosts?.kind !== 'list') return [];
  const names: string[] = [];
  hosts.items = hosts.items.filter((host) => {
    const [mark, name] = [childOf(host, 'remove'), nameOf(host)];
    const isMarked = mark?.kind === 'text' ? toggle.safeParse(mark.text).data : undefined;
    if (host.kind !== 'map' || name === undefined || isMarked === undefined) return true;
    // `remove: false` would else show as a change of the record.
    host.entries.delete('remove');
    if (isMarked) names.push(name);
    return !isMarked;
  });
  return names;
}
