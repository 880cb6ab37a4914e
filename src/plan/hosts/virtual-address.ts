import type { HostState } from '../../cluster/observed.ts';
import { advertisesTo, LOAD_BALANCER_UNIT, VIRTUAL_ADDRESS_UNIT } from '../../components/index.ts';
import { isLoadBalancer } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import type { PreparedHost } from './prepare-host.ts';
import { isEstablished } from './unit-work.ts';
import type { UnitPlanner } from './units.ts';

const mayHold = (state: HostState | undefined): boolean => state?.units[VIRTUAL_ADDRESS_UNIT]?.active === true;

function successorOf({ live }: PlanContext, name: string): LiveHost | undefined {
  return live.find(
    (host) =>
      host.name !== name &&
      isLoadBalancer(host) &&
      mayHold(host.state) &&
      host.state.units[LOAD_BALANCER_UNIT]?.healthy,
  );
}

export function checkAddressSuccessor(context: PlanContext, name: string): Refusal[] {
  const others = context.site.hosts.filter((host) => isLoadBalancer(host) && host.name !== name);
  if (!mayHold(context.observed.hosts[name]) || others.length === 0 || successorOf(context, name)) return [];
  return [
    {
      code: 'last-balancer',
      message: `${name} cannot release the virtual address, because ${namesOf(others)} cannot take it over`,
      fix: 'First bring back another lb host, or remove the failed hosts from the site file.',
    },
  ];
}

/** A keepalived that stops tells its peers so, and one takes over at once. */
export function addressMoveSteps(
  context: PlanContext,
  name: string,
  allow: string[] = [],
  heir = 'no other host',
): StepSpec[] {
  if (!mayHold(context.observed.hosts[name])) return [];
  const successor = successorOf(context, name);
  const release: StepSpec = {
    verb: 'release-address',
    host: name,
    summary: `release the virtual address${successor ? ', if this host holds it' : `, which ${heir} can take over`}`,
    action: { kind: 'stop-units', units: [VIRTUAL_ADDRESS_UNIT] },
    allow,
  };
  if (!successor) return [release];
  const summary = 'wait for the API to be reachable at the virtual address';
  return [
    release,
    { verb: `await-address-from-${name}`, host: successor.name, summary, action: { kind: 'await-address' } },
  ];
}

/**
 * A keepalived that hears no other takes the address, and the others advertise only to the peers that they know. So
 * before a new one starts, those that stay load its address, and those that leave, which get no new files, stop.
 */
export function planVirtualAddress(
  context: PlanContext,
  round: RoundBuilder,
  units: UnitPlanner,
  prerequisites: (host: PreparedHost) => StepId[],
): void {
  const isNew = ({ host }: PreparedHost): boolean => !mayHold(host.state) && !isEstablished(host, VIRTUAL_ADDRESS_UNIT);
  units.plan(VIRTUAL_ADDRESS_UNIT, (each) => (isNew(each) ? undefined : prerequisites(each)));
  const before: StepId[] = units.stepsOf(VIRTUAL_ADDRESS_UNIT);
  const leaving = new Set(context.departures.filter(({ lostRoles }) => lostRoles.includes('lb')));
  units.plan(VIRTUAL_ADDRESS_UNIT, (each) => {
    if (!isNew(each)) return undefined;
    const { name, ip } = each.host;
    const unaware = holdersUnawareOf(context, ip);
    const outside = unaware.filter((other) => !context.inScope(other));
    if (outside.length > 0) round.refuse(secondHolder(name, outside));
    for (const departure of leaving) {
      if (!unaware.some((other) => other.name === departure.host.name)) continue;
      leaving.delete(departure);
      const needs = [...each.steps, ...prerequisites(each), ...before];
      const move = addressMoveSteps(context, departure.host.name, [departure.waiver], name);
      before.push(round.addInOrder(move.map((step) => ({ ...step, needs }))));
    }
    return [...prerequisites(each), ...(unaware.length > 0 ? before : [])];
  });
}

const holdersUnawareOf = ({ observed }: PlanContext, ip: string): { name: string }[] =>
  Object.entries(observed.hosts).flatMap(([name, state]) =>
    mayHold(state) && !advertisesTo(state, ip) ? { name } : [],
  );

const secondHolder = (name: string, unaware: { name: string }[]): Refusal => ({
  code: 'limit-too-narrow',
  message: `${name} would take the virtual address beside ${namesOf(unaware)}, where keepalived does not know it yet`,
  fix: 'Add those hosts to --limit, and release any that are held for maintenance.',
});
