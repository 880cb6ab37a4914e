import { type Data, listOf, mapOf, plainOf, whyOpen } from '../core/data.ts';
import type { Setting } from '../core/setting.ts';
import type { Draft, Plain, Target } from '../write/draft.ts';
import { BARE } from '../write/site-text.ts';

/** A draft holds only text, from which the site file gets whole numbers and booleans back, and no other type. */
function keepsTypes(data: Data): boolean {
  const children = listOf(data) ?? mapOf(data)?.values();
  if (children) return [...children].every(keepsTypes);
  return (typeof data.value !== 'string') === BARE.test(String(plainOf(data)));
}

function textOf(value: unknown): Plain {
  if (Array.isArray(value)) return value.map(textOf);
  if (typeof value !== 'object' || value === null) return String(value);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, textOf(child)]));
}

/** For a key that takes another program's configuration as it is. `key` names it in the report. */
export function carryValue(draft: Draft, target: Target, setting: Setting, key: string): void {
  const { data } = setting;
  if (!data || !setting.isSet) return;
  const trouble = whyOpen(data) ?? (keepsTypes(data) ? undefined : 'the import would change the type of a value');
  if (trouble) draft.report.drop(setting, `${trouble}, so copy it into ${key} yourself`);
  else draft.set(target, textOf(plainOf(data)), setting);
}

export const carrySchedulerField = (draft: Draft, field: string, setting: Setting): void =>
  carryValue(draft, ['scheduler', 'config', field], setting, 'scheduler.config');

/** From Go's spelling of a duration, such as `8760h0m0s`. */
export function carryCertificateLifetime(draft: Draft, setting: Setting): void {
  if (setting.text) draft.set('pki.certificateLifetime', setting.text.replace(/(?<=[hm])(0m)?(0s)?$/, ''), setting);
}
