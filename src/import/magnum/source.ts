import type { Setting } from '../core/setting.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import type { Parameters } from './parameters.ts';

export const DEFAULT = defaultOf('Magnum');

export interface Source {
  draft: Draft;
  values: Parameters;
  /** What the environments' `resource_registry` makes of one of Magnum's optional resources. */
  optional: (type: string) => Setting;
  /** Whether a count that is not given has a default, as in a whole stack's parameters. */
  isWholeStack: boolean;
}

/** Whether a toggle is on, or an optional resource has a real type. */
export function isOn(setting: Setting): boolean | undefined {
  const { text = '' } = setting;
  return text.includes('::') ? text !== 'OS::Heat::None' : setting.toggle;
}

/** For a key that the site cannot do without. */
export function carryOrOpen(draft: Draft, target: string, setting: Setting, name: string, meaning: string): void {
  if (setting.text !== undefined) return draft.carry(target, setting);
  const from = setting.isSet ? setting : { path: meaning };
  const cause = setting.trouble ?? 'the source does not set it';
  draft.set(target, draft.variable(name, meaning), from, `${cause}, so it is a variable`);
}
