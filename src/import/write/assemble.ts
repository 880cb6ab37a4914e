import type { Place } from '../../errors/site-error.ts';
import type { ListTree, MapTree, Tree } from '../../site/tree/tree.ts';
import type { Entry, Key, Plain } from './draft.ts';

export interface Assembly {
  root: MapTree;
  /** The entries behind each node. The `column` of a node's place is its index here, so a problem leads back to them. */
  owners: { path: readonly Key[]; entries: Entry[] }[];
}

/** Puts entries together as the site's checks take them. One for which `valueOf` gives nothing is left out. */
export function assemble(entries: Iterable<Entry>, valueOf: (entry: Entry) => Plain | undefined): Assembly {
  const owners: Assembly['owners'] = [];
  const placeFor = (path: readonly Key[], { file = 'the source', line = 1 }: Partial<Place> = {}): Place => ({
    file,
    line,
    column: owners.push({ path, entries: [] }) - 1,
  });
  const own = <Node extends Tree>(node: Node, entry: Entry): Node => {
    owners[node.place.column]?.entries.push(entry);
    return node;
  };
  const root = emptyMap(placeFor([]));

  for (const entry of entries) {
    const value = valueOf(entry);
    if (value === undefined) continue;
    const { path, isItem, from } = entry;
    const steps = isItem ? [...path, -1] : path;
    let parent: Tree = root;
    for (const [index, key] of steps.entries()) {
      const known: Tree | undefined =
        parent.kind === 'list'
          ? parent.items[Number(key)]
          : parent.kind === 'map'
            ? parent.entries.get(`${key}`)
            : root;
      const next = steps[index + 1];
      const place: Place = known?.place ?? placeFor(steps.slice(0, index + 1), from.place);
      const node: Tree = known ?? treeOf(next === undefined ? value : typeof next === 'number' ? [] : {}, place);
      if (!known) attach(parent, key, node);
      parent = own(node, entry);
    }
  }
  return { root, owners };
}

const emptyMap = (place: Place): MapTree => ({ kind: 'map', place, entries: new Map(), partial: false });

function attach(parent: Tree, key: Key, child: Tree): void {
  if (parent.kind === 'map') parent.entries.set(String(key), child);
  if (parent.kind === 'list') parent.items.push(child);
}

function treeOf(value: Plain, place: Place): Tree {
  if (typeof value === 'string') return { kind: 'text', place, text: value };
  const tree: MapTree | ListTree = Array.isArray(value) ? { kind: 'list', place, items: [] } : emptyMap(place);
  for (const [key, child] of Object.entries(value)) if (child !== undefined) attach(tree, key, treeOf(child, place));
  return tree;
}
