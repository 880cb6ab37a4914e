import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Place, Problem } from '../../errors/site-error.ts';
import { quoted } from '../../util/words.ts';
import { itemPath, keyPath, type ListTree, type MapTree, nameOf, problemAt, type Tree } from '../tree/tree.ts';

const BLANK_FLAG = new Diagnostic('this flag has no value', 'Write true for a boolean flag, or "" for empty text.');
const BLANK_LABEL = new Diagnostic('this label has no value', 'Write "" for an empty one.');
const NAMELESS = new Diagnostic('this host has no name', 'Give it one, as in name: w1.');

/** Lays a later file's tree over the tree so far, which it may change. */
export function layer(under: Tree | undefined, over: Tree, path: string, problems: Problem[]): Tree {
  const isHosts = path === 'hosts' && over.kind === 'list';
  // What an unreadable value held is unknown, so the same goes for the two together.
  if (under?.kind === 'broken' && (isHosts || over.kind === 'map')) return under;
  if (isHosts) return layerHosts(under?.kind === 'list' ? under : undefined, over, problems);
  if (over.kind === 'map') return layerMap(under?.kind === 'map' ? under : undefined, over, path, problems);
  // With nothing to delete, `profiling:` is an attempt to set a switch, and must not vanish.
  if (over.kind !== 'null' || !over.blank || under) return over;
  const diagnostic = /^components\.\w+\.args\./.test(path)
    ? BLANK_FLAG
    : /\.(static)?labels\./i.test(path) && BLANK_LABEL;
  return diagnostic ? { kind: 'broken', place: over.place, pending: [problemAt(over.place, path, diagnostic)] } : over;
}

function layerMap(under: MapTree | undefined, over: MapTree, path: string, problems: Problem[]): MapTree {
  const map: MapTree = under ?? { ...over, entries: new Map() };
  map.partial ||= over.partial;
  for (const [key, value] of over.entries) {
    map.entries.set(key, layer(map.entries.get(key), value, keyPath(path, key), problems));
  }
  return map;
}

function layerHosts(under: ListTree | undefined, over: ListTree, problems: Problem[]): ListTree {
  // A host whose name is in doubt is its own key, so that the rest of it is still checked.
  const hosts = new Map<string | Tree, Tree>(under?.items.map((host) => [nameOf(host) ?? host, host]));
  const seen = new Map<string, Place>();
  for (const [index, host] of over.items.entries()) {
    const name = nameOf(host);
    const path = itemPath('hosts', index, name);
    const first = name === undefined ? undefined : seen.get(name);
    if (host.kind !== 'map') {
      hosts.set(host, host);
    } else if (name === undefined || first) {
      const doubtful = breakName(host, first, path, problems);
      // In an overlay it may be meant as a change to another host, so the rest of it cannot be judged.
      hosts.set(host, under ? doubtful : host);
    } else {
      seen.set(name, host.place);
      if (!under || !isRemoval(host)) {
        hosts.set(name, layer(hosts.get(name), host, path, problems));
      } else if (!hosts.delete(name)) {
        const message = `there is no host ${quoted(name)} in the earlier files to remove`;
        problems.push(problemAt(host.place, path, new Diagnostic(message, 'Check the name, or drop this entry.')));
      }
    }
  }
  return { kind: 'list', place: (under ?? over).place, items: [...hosts.values()] };
}

/** Reports a name that is missing, or that repeats the one at `first`, and hides it from later checks. */
function breakName(host: MapTree, first: Place | undefined, path: string, problems: Problem[]): Tree {
  const written = host.entries.get('name');
  if (written?.kind === 'broken') return written;
  const place = written?.place ?? host.place;
  if (first) {
    const message = `the name ${quoted(nameOf(host) ?? '')} is already used at line ${first.line}`;
    problems.push(problemAt(place, `${path}.name`, new Diagnostic(message, 'Give each host its own name.')));
  } else if (!host.partial) {
    problems.push(problemAt(place, `${path}.name`, NAMELESS));
  }
  const name: Tree = { kind: 'broken', place, pending: [] };
  host.entries.set('name', name);
  return name;
}

/** `{ name: w2, roles: null }` and nothing else. A blank `roles:` is too easy to leave by accident. */
function isRemoval(host: MapTree): boolean {
  const roles = host.entries.get('roles');
  return host.entries.size === 2 && roles?.kind === 'null' && !roles.blank;
}
