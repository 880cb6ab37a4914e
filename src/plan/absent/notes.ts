import type { Behind } from '../../cluster/record.ts';
import { isNode, joinsByScript } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { compact } from '../../util/lists.ts';
import { listed } from '../../util/words.ts';
import { SOFTWARE } from '../../versions/software.ts';
import { absentOf, isHeld, missedBy } from '../core/absence.ts';
import type { PlanContext } from '../core/context.ts';

/** Who is behind, and how each host that is or may be locked out gets back. */
export function behindNotes(context: PlanContext, hosts: SiteHost[] = context.site.hosts): string[] {
  return hosts.flatMap((host) => {
    const missed = missedBy(context, host.name);
    return compact([
      missed &&
        `${host.name} is behind: ${whatItMissed(context, missed)}.${effectsOn(host, missed)} ${cure(context, host)}`,
      joinsByScript(host) && context.observed.unreachable[host.name] && scriptAdvice(host, missed),
    ]);
  });
}

/** A plan has steps for the others. */
export const behindWarnings = (context: PlanContext): string[] => behindNotes(context, absentOf(context));

function whatItMissed({ versions: now, target }: PlanContext, { versions: own, rotations = [] }: Behind): string {
  // With the target too, every round of a plan says the same.
  const older = SOFTWARE.flatMap((each) =>
    own && each !== 'etcd' && (own[each] !== now[each] || own[each] !== target[each]) ? `${each} ${own[each]}` : [],
  );
  const missed = compact([
    own && `an upgrade${older.length > 0 ? ` (it may still run ${older.join(', ')})` : ''}`,
    ...rotations.map((what) => `the rotation of the ${what}`),
  ]);
  return `it missed ${listed(missed, 'and')}`;
}

function effectsOn(host: SiteHost, { rotations }: Behind): string {
  return isNode(host) && rotations?.includes('ca')
    ? ' Without the new CAs it cannot use the API, so Kubernetes evicts its pods.'
    : '';
}

function cure(context: PlanContext, { name }: SiteHost): string {
  if (isHeld(context, name)) return 'It catches up when it is released.';
  return context.observed.hosts[name]
    ? 'It catches up with: garboard apply'
    : 'It catches up at the first garboard apply after its return.';
}

function scriptAdvice({ name }: SiteHost, missed: Behind | undefined): string {
  const why = missed?.rotations?.includes('ca')
    ? `The agent on ${name} cannot connect without the new CAs. Once the rotation is finished and the host is up,`
    : `If ${name} is up, the certificate of its agent may have expired. In that case,`;
  return `${why} run a new join script on it, which keeps its Node: garboard join-script ${name}`;
}
