import type { Refusal } from '../../plan/core/step.ts';
import { same } from '../../util/compare.ts';
import { count } from '../../util/words.ts';
import type { Template } from '../template/hot.ts';
import { keyOf, readResourceName } from '../template/names.ts';
import type { DesiredStack } from './desired-stack.ts';
import type { Stack } from './stack.ts';

export interface StackStep {
  id: string;
  change: 'create' | 'update' | 'replace' | 'drain' | 'delete';
  /** Null for what the hosts share. */
  host: string | null;
  summary: string;
  allow: string[];
}

export interface StackPlan {
  stack: string;
  steps: StackStep[];
  warnings: string[];
  refusals: Refusal[];
}

export function step(
  change: StackStep['change'],
  subject: string,
  host: string | null,
  summary: string,
  allow: string[] = [],
): StackStep {
  return { id: `${change}:${subject}`, change, host, summary, allow };
}

/** A step for each machine that is new or changes, and for each shared resource. */
export function buildSteps(
  { machines, template, kept, toDelete }: DesiredStack,
  stack: Stack | undefined,
): StackStep[] {
  const changes = changesOf(stack, template);
  const own = machines.flatMap(({ id, host }) => {
    const { name, image, flavor, zone } = host;
    const what = `${flavor} from ${image}${zone ? ` in ${zone}` : ''}`;
    if (!kept.some(({ key }) => key === keyOf(id))) {
      return toDelete.some((machine) => machine.host === name)
        ? step('replace', name, name, `replace the machine and its volumes with a new ${what}`)
        : step('create', name, name, `create a machine, ${what}`);
    }
    const parts = changes.filter(([resource]) => resource.startsWith(`${keyOf(id)}.`));
    const list = parts.map(([resource, change]) => {
      const part = readResourceName(resource)?.part;
      return part === 'server'
        ? 'update its user data in Heat (the running server ignores it)'
        : `${change} its ${part}`;
    });
    return list.length > 0 ? step('update', name, name, list.join(', ')) : [];
  });
  const shared = changes.filter(([name]) => !readResourceName(name));
  const rules = (['create', 'update', 'delete'] as const).flatMap((change) => {
    const names = shared.flatMap(([name, its]) => (its === change && name.startsWith('rule.') ? name.slice(5) : []));
    const summary = `${change} ${count(names.length, 'security rule')}${stack ? `: ${names.join(', ')}` : ''}`;
    return names.length > 0 ? step(change, 'rules', null, summary) : [];
  });
  return [
    ...shared.flatMap(([name, change]) =>
      name.startsWith('rule.') ? [] : step(change, name, null, `${change} ${name}`),
    ),
    ...rules,
    ...own,
  ];
}

function changesOf(stack: Stack | undefined, { resources }: Template): [name: string, change: StackStep['change']][] {
  const names = new Set([...Object.keys(resources), ...Object.keys(stack?.resources ?? {})]);
  return [...names].flatMap((name): [string, StackStep['change']][] => {
    if (!resources[name]) return [[name, 'delete']];
    if (/^(INIT_|CREATE_FAILED)/.test(stack?.resources[name] ?? 'INIT_')) return [[name, 'create']];
    return same(resources[name], stack?.template.resources[name]) ? [] : [[name, 'update']];
  });
}
