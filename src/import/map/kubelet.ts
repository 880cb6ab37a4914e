import { KUBELET_FIELDS } from '../../render/edits/fields.ts';
import { plainOf, whyOpen } from '../core/data.ts';
import type { Setting } from '../core/setting.ts';
import type { Draft, Key, Plain } from '../write/draft.ts';
import { FIELD_OF_FLAG, HOST_BOUND_FIELD } from './flag-tables.ts';
import { carryAsKey, dropFlag, type Flag, OLD_GATES } from './flags.ts';
import { carryLabels, pairsOf } from './labels.ts';

const FIELDS = new Map(Object.entries(KUBELET_FIELDS.fields).map(([key, type]) => [key.toLowerCase(), { key, type }]));

/** Flags become edits, which `validate` can check and a group or host can have. `at` is `nodes`, a group or a host. */
export function carryKubeletFlags(draft: Draft, at: Key[], flags: Flag[]): void {
  for (const [name, value] of flags) {
    if (!value.isSet) continue;
    if (name === 'node-labels') carryLabels(draft, at, pairsOf(value), 'staticLabels');
    else if (name === 'register-with-taints') draft.carryEach([...at, 'taints'], value.words());
    else if (name === 'cluster-domain') carryAsKey(draft, name, value);
    else if (name === 'cloud-provider' && !draft.keepsHosts) carryAsKey(draft, name, value);
    else if (name === 'root-dir' && at[0] === 'nodes') draft.carry('nodes.kubeletDir', value);
    else carryAsEdit(draft, at, [name, value]);
  }
}

function carryAsEdit(draft: Draft, at: Key[], [name, value]: Flag): void {
  const field = FIELDS.get(name.replaceAll('-', ''));
  const key = FIELD_OF_FLAG.get(name) ?? field?.key;
  if (key === undefined && draft.keepsHosts) return draft.carry(['components', 'kubelet', 'args', name], value);
  if (key === undefined) return dropFlag(draft, 'kubelet', [name, value]);
  const { kind } = field?.type ?? {};
  const { text } = value;
  if (text === undefined) return;
  const pairs = (): Plain =>
    Object.fromEntries(
      pairsOf(value, key === 'evictionHard' || key === 'evictionSoft' ? '<' : '=').map((pair) => [
        pair.key,
        pair.value,
      ]),
    );
  const isMap = kind === 'struct' || kind === 'dictionary';
  addEdit(draft, at, key, isMap ? pairs() : kind === 'list' ? text.split(',').map((item) => item.trim()) : text, value);
}

/** A map of fields of the KubeletConfiguration. */
export function carryKubeletConfig(draft: Draft, at: Key[], config: Setting): void {
  for (const [key, field] of config.entries()) carryKubeletField(draft, at, key, field);
}

export function carryKubeletField(draft: Draft, at: Key[], key: string, field: Setting): void {
  if (!field.data || !field.isSet) return;
  const open = whyOpen(field.data);
  if (open) draft.report.drop(field, open);
  else if (!FIELDS.has(key.toLowerCase())) draft.report.drop(field, 'no supported kubelet has this field');
  else addEdit(draft, at, key, plainOf(field.data, true) as Plain, field);
}

function addEdit(draft: Draft, at: Key[], key: string, value: Plain, from: Setting): void {
  if (key === 'featureGates' && !draft.keepsVersion) draft.report.add('dropped', from, OLD_GATES);
  else if (HOST_BOUND_FIELD.test(key) && !draft.keepsHosts)
    draft.report.add('dropped', from, 'it refers to a file, cgroup or address of the old hosts');
  else draft.append([...at, 'edits'], { key, value }, from);
}
