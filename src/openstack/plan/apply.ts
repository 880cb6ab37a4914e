import type { Observed } from '../../cluster/observed.ts';
import type { Refusal } from '../../plan/core/step.ts';
import { unlessAllowed } from '../../plan/core/waivers.ts';
import { isCore } from '../../schema/roles.ts';
import type { Template } from '../template/hot.ts';
import { backupWarnings, dataRefusals, withDataLoss } from './data-loss.ts';
import { type DesiredStack, isBroken, isUpToDate, keeping } from './desired-stack.ts';
import { CLEAR_FAILURE, membershipRefusals, type StackContext } from './guards.ts';
import { type Presence, presenceOf } from './presence.ts';
import type { BuiltMachine } from './stack.ts';
import { buildSteps, type StackPlan, step } from './steps.ts';

export interface Decision {
  plan: StackPlan;
  /** What to send now, if anything. While hosts have yet to leave, it keeps their machines. */
  template?: Template;
  /** The hosts whose machines that template deletes or replaces. */
  lost: string[];
  /** The hosts that must leave the cluster next. */
  leavers: string[];
}

/** New machines come first, then hosts leave the cluster, and only then are their machines deleted. */
export function planStack(context: StackContext, desired: DesiredStack, observed: Observed): Decision {
  const { design, stack, allow } = context;
  const wanted = new Set(design.hosts.map(({ name }) => name));
  // The cluster knows a name, which has passed to the machine that replaced this one.
  const isSuperseded = ({ host }: BuiltMachine): boolean => desired.kept.some((other) => other.host === host);
  const toDelete = desired.toDelete.filter((machine) => !isSuperseded(machine));
  const presence = (machine: BuiltMachine): Presence => presenceOf(machine, observed);
  const members = toDelete.filter((machine) => presence(machine) === 'member');
  const leavers = members.filter(({ host }) => !wanted.has(host));
  const toLose = toDelete.filter((machine) => leavers.includes(machine) || !members.includes(machine));
  const steps = buildSteps(desired, stack).map((each) => {
    const replaced = each.change === 'replace' && toLose.find(({ host }) => host === each.host);
    return replaced ? withDataLoss(each, replaced, observed) : each;
  });
  const refusals = [
    ...members.filter(({ host }) => wanted.has(host)).map(liveRefusal),
    ...toDelete.flatMap((machine) => membershipRefusals(machine.host, presence(machine), observed, allow)),
    ...lastCoreRefusals(leavers, observed),
    ...toLose.flatMap((machine) => dataRefusals(machine, observed, allow)),
  ];
  for (const { host } of leavers) {
    const waiver = `remove-host=${host}`;
    steps.push(
      step('drain', host, host, 'drain the host and remove it from the cluster, as garboard apply does', [waiver]),
    );
    refusals.push(
      ...unlessAllowed(
        waiver,
        allow,
        `${host} is in the cluster, but is no longer in its pool`,
        "If the host should stay, check the pool's count.",
      ),
    );
  }
  for (const machine of desired.toDelete.filter((each) => !wanted.has(each.host) || isSuperseded(each))) {
    const waivers = presence(machine) === 'unknown' && !isSuperseded(machine) ? ['abandon-hosts'] : [];
    const deletion = step('delete', machine.key, machine.host, 'delete the machine and its volumes', waivers);
    steps.push(isSuperseded(machine) ? deletion : withDataLoss(deletion, machine, observed));
  }
  if (steps.length === 0 && !isUpToDate(stack, desired.template))
    steps.push(step('update', 'stack', null, 'send the template again, to bring the stack up to date'));

  const next = stack && leavers.length > 0 ? keeping(desired.template, stack, leavers) : desired.template;
  return {
    plan: {
      stack: design.stack,
      steps,
      warnings: [...warningsOf(context, desired), ...backupWarnings(toLose, observed)],
      refusals,
    },
    template: isUpToDate(stack, next) ? undefined : next,
    lost: toDelete.filter((machine) => !leavers.includes(machine)).map(({ host }) => host),
    leavers: leavers.map(({ host }) => host),
  };
}

const numberOf = (host: string): string => host.replace(/.*-/, '');

function liveRefusal(machine: BuiltMachine): Refusal {
  const { host } = machine;
  const [why, fix] = isBroken(machine)
    ? [
        'Heat has marked one of its resources as failed',
        `${CLEAR_FAILURE} If the machine is lost, also add ${numberOf(host)} to the key without of its pool.`,
      ]
    : [
        'its image, flavor, key, zone, server group, volumes or network changed',
        "Undo that change, and put the new settings in a new pool. Then lower the old pool's count, which drains its hosts.",
      ];
  return { code: 'live-host', message: `${host} is in the cluster, and its machine would be replaced: ${why}`, fix };
}

function lastCoreRefusals(leavers: BuiltMachine[], { cluster }: Observed): Refusal[] {
  const core = cluster?.record?.hosts.filter(isCore) ?? [];
  if (core.length === 0 || core.some(({ name }) => !leavers.some(({ host }) => host === name))) return [];
  return [
    {
      code: 'last-core-host',
      message:
        'every etcd and control-plane host would be removed at the same time, so the new hosts would have no cluster to join',
      fix: 'Keep one of them until the new ones have joined.',
    },
  ];
}

function warningsOf({ stack }: StackContext, { template, kept }: DesiredStack): string[] {
  if (!stack) return [];
  const sourceIn = ({ resources }: Template, name: string): unknown => resources[name]?.properties?.floating_network;
  const isLost = (name: string): boolean =>
    name in stack.resources &&
    (!template.resources[name] || sourceIn(template, name) !== sourceIn(stack.template, name));
  const shared = Object.keys(stack.resources).filter((name) => /^(api|etcd)-(balancer|floating-ip)\./.test(name));
  return [
    ...(stack.status.endsWith('_FAILED') ? [`the stack is ${stack.status}: ${stack.reason}`] : []),
    ...[...shared, ...kept.map(({ key }) => `${key}.floating-ip`)]
      .filter(isLost)
      .map((name) => `the address of ${name} will be released, and anything that uses it will stop working`),
  ];
}
