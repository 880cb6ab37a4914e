import { same } from '../../util/compare.ts';
import type { Design } from '../template/design.ts';
import { referencesIn, type Template } from '../template/hot.ts';
import { type Machine, machineFingerprint } from '../template/machine.ts';
import { hostOutput, keyOf } from '../template/names.ts';
import { templateOf } from '../template/template.ts';
import { type BuiltMachine, hasFailed, machinesIn, type Stack } from './stack.ts';

/** What the site file asks of a stack, before it is known which hosts are in the cluster. */
export interface DesiredStack {
  machines: Machine[];
  template: Template;
  kept: BuiltMachine[];
  /** Machines that the template would delete, also to replace them. */
  toDelete: BuiltMachine[];
}

/** The parts whose loss is the loss of a host or its data. */
export const isVital = (part: string): boolean => /^(server|port)$|-(volume|attachment)$/.test(part);

/** Heat replaces a resource that has failed. One whose update failed it keeps, if that is still sound. */
export const isBroken = ({ isUnfinished, parts }: BuiltMachine): boolean =>
  isUnfinished ||
  Object.entries(parts).some(([part, status]) => isVital(part) && hasFailed(status) && status !== 'UPDATE_FAILED');

export function desiredStackOf(design: Design, stack: Stack | undefined): DesiredStack {
  const built = machinesIn(stack);
  const machines = design.hosts.map((host): Machine => {
    const fingerprint = machineFingerprint(design, host);
    const own = built.filter((machine) => machine.host === host.name);
    const fit = own.find((machine) => machine.fingerprint === fingerprint && !machine.isReleased && !isBroken(machine));
    const attempt = fit?.attempt ?? Math.max(0, ...own.map((machine) => machine.attempt)) + 1;
    const given = fit && stack?.template.resources[`${fit.key}.ready`]?.properties?.timeout;
    return {
      id: { host: host.name, fingerprint, attempt },
      host,
      bootTimeout: Math.ceil(Number(given ?? design.openstack.bootTimeout)),
    };
  });
  const wanted = new Set(machines.map(({ id }) => keyOf(id)));
  return {
    machines,
    template: templateOf(design, machines),
    kept: built.filter(({ key }) => wanted.has(key)),
    toDelete: built.filter(({ key }) => !wanted.has(key)),
  };
}

/** The template, with these machines and all that they need just as the stack has them. */
export function keeping(template: Template, stack: Stack, machines: BuiltMachine[]): Template {
  const [resources, outputs] = [{ ...template.resources }, { ...template.outputs }];
  const names = machines.flatMap(({ key, parts }) => Object.keys(parts).map((part) => `${key}.${part}`));
  for (const name of names) {
    const resource = stack.template.resources[name];
    if (!resource || name in resources) continue;
    resources[name] = resource;
    const rules = Object.entries(stack.template.resources).filter(
      ([other, rule]) => other.startsWith('rule.') && referencesIn(rule).includes(name),
    );
    names.push(...referencesIn(resource), ...rules.map(([other]) => other));
  }
  for (const { host } of machines) {
    const output = stack.template.outputs[hostOutput(host)];
    if (output) outputs[hostOutput(host)] = output;
  }
  return { ...template, resources, outputs };
}

export const isUpToDate = (stack: Stack | undefined, template: Template): boolean =>
  stack !== undefined && !hasFailed(stack.status) && same(stack.template, template);
