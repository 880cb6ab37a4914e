import type { HostState } from '../../cluster/observed.ts';
import { LOAD_BALANCER_UNIT, VIRTUAL_ADDRESS_UNIT } from '../../components/index.ts';
import { isLoadBalancer } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { StepSpec } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';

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
export function addressMoveSteps(context: PlanContext, name: string, allow: string[] = []): StepSpec[] {
  if (!mayHold(context.observed.hosts[name])) return [];
  const successor = successorOf(context, name);
  const release: StepSpec = {
    verb: 'release-address',
    host: name,
    summary: `release the virtual address${successor ? ', if this host holds it' : ', which no other host can take over'}`,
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
