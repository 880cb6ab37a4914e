import type { LiveHost, PlanContext } from '../core/context.ts';
import type { StepSpec } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import { awaitHealStep } from './healing.ts';
import { volumesOf } from './volumes.ts';

const volumesOn = (context: PlanContext, name: string): ReturnType<typeof volumesOf> =>
  volumesOf(context).filter(({ hosts }) => hosts.includes(name));

/** For a host that is to be taken out for maintenance. */
export function checkOtherReplicas(context: PlanContext, name: string, warnings: string[]): Refusal[] {
  const { observed, record } = context;
  if (!observed.hosts[name]) return [];
  return volumesOn(context, name).flatMap(({ name: volume, hosts }) => {
    if (hosts.length < 3) warnings.push(`Pods may lose access to the volume ${volume} while ${name} is down.`);
    const away = hosts.filter((other) => other !== name && (!observed.hosts[other] || record?.held?.includes(other)));
    const message = `${name} cannot be taken out of service, because the replica of the volume ${volume} on ${away.join(', ')} is already unavailable`;
    return away.length > 0
      ? { code: 'only-copy', message, fix: 'First bring back the hosts that are down or held for maintenance.' }
      : [];
  });
}

/** The host before this one may have come back a moment ago, and still lack what was written without it. */
export function healWaitSteps(context: PlanContext, host: LiveHost): StepSpec[] {
  return volumesOn(context, host.name).flatMap(({ name, hosts }) => {
    const other = hosts.find((each) => each !== host.name && context.observed.hosts[each]);
    return other ? awaitHealStep(other, name, host.ip) : [];
  });
}
