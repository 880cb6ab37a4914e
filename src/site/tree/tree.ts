import type { Diagnostic } from '../../errors/diagnostic.ts';
import type { Place, Problem } from '../../errors/site-error.ts';
import type { WrittenSecret } from '../../schema/fields/secret-fields.ts';

/** A site file's values, each with the place that set it: its key, or its start in a list. */
export type Tree = TextTree | SecretTree | MapTree | ListTree | NullTree | BrokenTree;

export interface TextTree {
  kind: 'text';
  place: Place;
  text: string;
  /** Among a chart's values, where no schema could tell a number or a switch from text. */
  typed?: number | boolean;
}

export interface SecretTree {
  kind: 'secret';
  place: Place;
  secret: WrittenSecret;
  /** Where its value is still to come from, once the files are layered. */
  source?: SecretSource;
}

/** `path` is the key's. */
export type SecretSource = { path: string } & ({ file: string } | { command: string; directory: string });

export interface MapTree {
  kind: 'map';
  place: Place;
  entries: Map<string, Tree>;
  /** A reported problem may have hidden some of its keys, so a missing one is not reported again. */
  partial: boolean;
}

export interface ListTree {
  kind: 'list';
  place: Place;
  items: Tree[];
}

/** Stays after layering, so that a deleted key can be traced to its `null`. */
export interface NullTree {
  kind: 'null';
  place: Place;
  /** Nothing was written after the colon. */
  blank: boolean;
  /** Among a chart's values it is passed on, since there it deletes the chart's default. */
  isValue?: boolean;
}

/** A value that could not be read. No check looks at it, so one mistake makes one problem. */
export interface BrokenTree {
  kind: 'broken';
  place: Place;
  /** Reported unless a later file replaces the value. */
  pending: Problem[];
}

export type Path = readonly PropertyKey[];

export function problemAt(place: Place, path: string, { message, fix }: Diagnostic): Problem {
  return { ...place, path, message, fix };
}

export function childOf(tree: Tree | undefined, key: PropertyKey): Tree | undefined {
  if (tree?.kind === 'map') return tree.entries.get(String(key));
  return tree?.kind === 'list' ? tree.items[Number(key)] : undefined;
}

export function treeAt(root: Tree, path: Path): Tree | undefined {
  return path.reduce<Tree | undefined>(childOf, root);
}

export function nameOf(host: Tree | undefined): string | undefined {
  const name = host?.kind === 'map' ? host.entries.get('name') : undefined;
  return name?.kind === 'text' ? name.text.trim().toLowerCase() || undefined : undefined;
}

export function keyPath(parent: string, key: string): string {
  const shown = /^[\w.<=-]{1,80}$|^[\w.-]{1,80}(:\d{1,5}|\/[\w.-]{1,63})$/.test(key) ? key : '…';
  return parent ? `${parent}.${shown}` : shown;
}

export function itemPath(parent: string, index: number, name: string | undefined): string {
  return `${parent}[${name !== undefined && /^[\w.-]{1,80}$/.test(name) ? name : index}]`;
}

/** A problem at `path`, or at the nearest thing above it that a file has. */
export function problemIn(root: Tree, path: Path, diagnostic: Diagnostic): Problem {
  let tree: Tree | undefined = root;
  let place = root.place;
  let shown = '';
  for (const key of path) {
    tree = childOf(tree, key);
    place = tree?.place ?? place;
    shown = typeof key === 'number' ? itemPath(shown, key, nameOf(tree)) : keyPath(shown, String(key));
  }
  return problemAt(place, shown, diagnostic);
}

/** Stands for a broken value. Every part of the schema rejects it, so no default takes its place. */
const UNREADABLE = Symbol('unreadable');

export function plainValue(tree: Tree | undefined): unknown {
  switch (tree?.kind) {
    case 'text':
      return tree.typed ?? tree.text;
    case 'null':
      return tree.isValue ? null : undefined;
    case 'secret':
      return tree.secret;
    case 'list':
      return tree.items.map(plainValue);
    case 'map':
      return Object.fromEntries(
        [...tree.entries]
          .filter(([, value]) => value.kind !== 'null' || value.isValue)
          .map(([key, value]) => [key, plainValue(value)]),
      );
    case 'broken':
      return UNREADABLE;
    default:
      return undefined;
  }
}

export function pendingProblems(tree: Tree): Problem[] {
  if (tree.kind === 'map') return [...tree.entries.values()].flatMap(pendingProblems);
  if (tree.kind === 'list') return tree.items.flatMap(pendingProblems);
  return tree.kind === 'broken' ? tree.pending : [];
}
