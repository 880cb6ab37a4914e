import type { Template } from '../template/hot.ts';
import { isVital } from './desired-stack.ts';
import { machinesIn, type Stack } from './stack.ts';

/**
 * The resources that Heat must fail on rather than replace: the vital ones that the stack has and the template keeps.
 * Its preview cannot stand in for this, since it calls every server in a group replaced, whatever has changed.
 */
export function irreplaceableIn(template: Template, stack: Stack | undefined): string[] {
  const own = machinesIn(stack)
    .flatMap(({ key, parts }) => Object.keys(parts).flatMap((part) => (isVital(part) ? `${key}.${part}` : [])))
    .filter((name) => name in template.resources);
  const shared = Object.keys(template.resources).filter((name) => /^(network|subnet)\./.test(name));
  return own.length > 0 ? [...own, ...shared] : [];
}
