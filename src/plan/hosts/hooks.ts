import { type Hook, hooksOf } from '../../cluster/host-settings.ts';
import { type LayeredHost, layersOf } from '../../cluster/node-layers.ts';
import type { PlanContext } from '../core/context.ts';
import type { StepId, StepSpec } from '../core/round-builder.ts';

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
