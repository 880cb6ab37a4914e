import { type Hook, hooksOf } from '../../cluster/host-settings.ts';
import { type LayeredHost, layersOf } from '../../cluster/node-layers.ts';
import type { Site } from '../../schema/site.ts';
import type { PlanContext } from '../core/context.ts';
import type { StepId, StepSpec } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';

const VERBS: Record<Hook, string> = { beforeDrain: 'before-drain', beforeReturn: 'before-return' };

/** The site's own commands for a Node, as one step. Undefined if it has none. */
export function hookStep(
  { site }: PlanContext,
  host: LayeredHost & { name: string },
  hook: Hook,
  needs: StepId[] = [],
): StepSpec | undefined {
  const { commands, seconds } = hooksOf(layersOf(site, host), hook);
  if (commands.length === 0) return undefined;
  const summary = `wait for hooks.${hook} to succeed: ${commands.map((command) => command.replace(/\n.*/s, ' …')).join('; ')}`;
  return { verb: VERBS[hook], host: host.name, summary, action: { kind: 'run-hooks', hook, commands, seconds }, needs };
}

/** A group that is deleted together with its last hosts would take away the hooks that guard their removal. */
export function checkGroupHooks({ site, record }: PlanContext, name: string, group?: string): Refusal[] {
  const { groups = {} } = (record?.settings ?? {}) as Partial<Site>;
  if (!group || Object.hasOwn(site.groups, group) || !groups[group]?.hooks?.beforeDrain?.length) return [];
  const message = `${name} would be drained without the hooks of groups.${group}, which has left the site file`;
  return [{ code: 'hooks-dropped', message, fix: `Keep groups.${group} until its hosts have been removed.` }];
}
