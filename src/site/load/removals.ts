import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Problem } from '../../errors/site-error.ts';
import { toggle } from '../../schema/fields/setting-fields.ts';
import { childOf, nameOf, problemIn, type Tree } from '../tree/tree.ts';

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

/** For once the pools are expanded, which brings a marked host of theirs back. */
export function poolRemovalProblems(root: Tree, removals: string[]): Problem[] {
  const hosts = childOf(root, 'hosts');
  const names = hosts?.kind === 'list' ? hosts.items.map(nameOf) : [];
  const fix = 'Take it out of its pool in openstack.pools instead, and run garboard openstack apply.';
  return removals
    .filter((name) => names.includes(name))
    .map((name) =>
      problemIn(root, ['hosts'], new Diagnostic(`${name} is in a pool, so remove: true cannot remove it`, fix)),
    );
}
