import { servedOf, servedRef } from '../../cluster/served.ts';
import { joinsByScript } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { namesOf } from '../../util/compare.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';

export const awaitedOf = ({ site, observed: { awaited } }: PlanContext): SiteHost[] =>
  awaited ? site.hosts.filter(({ name }) => awaited.includes(name)) : [];

export function awaitedNotes(context: PlanContext): string[] {
  const hosts = awaitedOf(context);
  const [first] = hosts;
  if (!first) return [];
  const who = hosts.length === 1 ? 'has not joined yet. On that host' : 'have not joined yet. On each host';
  return [`${namesOf(hosts)} ${who}, run its join script, which you get with: garboard join-script ${first.name}`];
}

/** A host that was installed over SSH has no agent, and could be reached in neither way. */
export function checkWaysToJoin({ site, record }: PlanContext): Refusal[] {
  if (!site.serve || !record) return [];
  const overSsh = new Set(record.hosts.filter((host) => !joinsByScript(host)).map(({ name }) => name));
  return site.hosts
    .filter((host) => joinsByScript(host) && overSsh.has(host.name))
    .map(({ name }) => ({
      code: 'join-changed',
      message: `${name} was installed over SSH, and cannot change to join: script`,
      fix: 'Remove it from the site file, apply, and add it again.',
    }));
}

/** Else a host that the site file has taken over would come back once it was deleted from the file. */
export function planSpentEntries({ declared, observed, limit }: PlanContext, round: RoundBuilder): void {
  const counted = servedOf(declared, observed);
  for (const name of limit ? [] : Object.keys(observed.api?.served ?? {})) {
    if (Object.hasOwn(counted, name)) continue;
    const summary = `delete the join-service entry for ${name}`;
    round.add({ verb: `forget:${name}`, host: null, summary, action: { kind: 'delete-object', ref: servedRef(name) } });
  }
}
