import type { Observed } from '../../cluster/observed.ts';
import { unlessAllowed } from '../../plan/core/waivers.ts';
import { count } from '../../util/words.ts';
import { dataRefusals, withDataLoss } from './data-loss.ts';
import { membershipRefusals, type StackContext } from './guards.ts';
import { presenceOf } from './presence.ts';
import { machinesIn } from './stack.ts';
import { type StackPlan, step } from './steps.ts';

export function planDestroy({ design, stack, allow }: StackContext, observed: Observed): StackPlan {
  const plan: StackPlan = { stack: design.stack, steps: [], warnings: [], refusals: [] };
  if (!stack) return plan;
  const members = new Set<string>();
  for (const machine of machinesIn(stack)) {
    const { key, host } = machine;
    const presence = presenceOf(machine, observed);
    if (presence === 'member') members.add(host);
    plan.refusals.push(
      ...membershipRefusals(host, presence, observed, allow),
      ...dataRefusals(machine, observed, allow),
    );
    const waivers = presence === 'unknown' ? ['abandon-hosts'] : [];
    plan.steps.push(
      withDataLoss(step('delete', key, host, 'delete the machine and its volumes', waivers), machine, observed),
    );
  }
  const summary = `delete the stack (${count(Object.keys(stack.resources).length, 'resource')} in total)`;
  plan.steps.push(step('delete', 'stack', null, summary, ['destroy-cluster']));
  plan.warnings.push('snapshots and backups that are stored only on these machines are deleted with them');
  if (members.size > 0) {
    plan.refusals.push({
      code: 'live-host',
      message: `these hosts are still in the cluster: ${[...members].join(', ')}`,
      fix: 'Take a backup if you want one, and then run: garboard reset --allow destroy-cluster',
    });
  }
  plan.refusals.push(
    ...unlessAllowed(
      'destroy-cluster',
      allow,
      `this deletes every machine and volume of the stack ${stack.name}`,
      'Check the site file.',
    ),
  );
  return plan;
}
