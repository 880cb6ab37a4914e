import { isNode } from '../../schema/roles.ts';
import { type Draft, type Entry, type Key, OWN_DEFAULT } from './draft.ts';
import type { PlacedHost } from './hosts.ts';

/** Takes out what the site would have without being told. */
export function omitImplied(draft: Draft, hosts: PlacedHost[]): void {
  for (const key of ['network.pods', 'network.services']) {
    const entry = draft.entryAt(key);
    if (entry?.from === OWN_DEFAULT && !entry.why) draft.remove(key);
  }
  for (const index of hosts.keys()) {
    const at = (...keys: string[]): Key[] => ['hosts', index, ...keys];
    const entry = draft.entryAt(at('ssh', 'address'));
    const target = draft.entryAt(at('externalIp')) ?? draft.entryAt(at('ip'));
    if (!entry || entry.value !== target?.value) continue;
    draft.remove(entry.path);
    if (entry.from !== target.from) draft.report.add('carried', entry.from, "SSH goes to the host's address");
  }
}

/** Moves up what every host says alike: SSH settings to `ssh`, and the Nodes' edits, sysctls and runtimes to `nodes`. */
export function hoistShared(draft: Draft, hosts: PlacedHost[]): Entry[] {
  const entries = [...draft.entries.values()];
  // A host's edits come after its group's, and those of `nodes` before.
  const hasOtherEdits = entries.some(({ path }) => path[0] !== 'hosts' && path.at(-1) === 'edits');
  const candidates = new Map<string, Map<unknown, Entry[]>>();
  for (const entry of entries) {
    const [top, index, ...rest] = entry.path;
    const key = rest.join('.');
    const host = hosts[Number(index)];
    const isOfNode = host !== undefined && isNode(host) && /^(sysctls|runtimes)\./.test(key);
    if (top !== 'hosts' || !(isOfNode || /^ssh\.(?!address)/.test(key) || (key === 'edits' && !hasOtherEdits)))
      continue;
    const byHost = candidates.get(key) ?? new Map<unknown, Entry[]>();
    const own = byHost.get(index) ?? [];
    own.push(entry);
    candidates.set(key, byHost.set(index, own));
  }

  const repeats = new Set<Entry>();
  for (const [key, byHost] of candidates) {
    const lists = [...byHost.values()];
    const kinds = new Set(lists.map((list) => JSON.stringify(list.map(({ value }) => value))));
    const isSsh = key.startsWith('ssh.');
    if (kinds.size > 1 || lists.length < (isSsh ? hosts : hosts.filter(isNode)).length) continue;
    for (const entry of lists.flat()) entry.path = [...(isSsh ? [] : ['nodes']), ...entry.path.slice(2)];
    for (const entry of lists.slice(1).flat()) repeats.add(entry);
  }
  return entries.filter((entry) => !repeats.has(entry));
}
