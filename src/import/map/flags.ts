import { carryCloudProvider } from './addons.ts';
import { repetitionOf } from '../../plan/adoption/repeated-flags.ts';
import { type ComponentName, whyReserved } from '../../schema/fields/reserved-args.ts';
import { remembered } from '../../util/memo.ts';
import { listOf, mapOf } from '../core/data.ts';
import { type Setting, UNSET } from '../core/setting.ts';
import { splitWords } from '../read/words.ts';
import type { Draft } from '../write/draft.ts';
import { ADMISSION_PLUGINS, KEY_OF_FLAG, TUNING_FLAGS, type TunedComponent } from './flag-tables.ts';
import { carryOidcFlag } from './oidc.ts';
import { carryProxyMode } from './settings.ts';

export type Flag = [name: string, value: Setting];

export const OLD_GATES = 'the Kubernetes version has changed, so these feature gates may no longer exist';

/** From a map of names to values or lists of them, or from words such as `--name=value` and `--name value`. */
export function writtenFlagsOf(setting: Setting): Flag[] {
  if (mapOf(setting.data)) return setting.entries().map(([name, value]) => [flagName(name), joined(value)]);
  const lines = listOf(setting.data) ? setting.items() : [setting];
  return lines.flatMap((line) => {
    const words = splitWords(line.text?.replaceAll('\u00a0', ' ') ?? '') ?? [];
    const seen = new Set<string>();
    return words.flatMap((word, index): Flag[] => {
      const [, name, value] = /^--?([a-z][\w-]*)(?:=(.*))?$/is.exec(word) ?? [];
      const next = words[index + 1];
      if (name === undefined) {
        // As a part that no format reads, it is reported.
        if (!/^--?[a-z][\w-]*$/i.test(words[index - 1] ?? '') && words.length > 1)
          line.part(`${setting.path} (a word that is not a flag)`, word);
        return [];
      }
      const text = value ?? (next === undefined || /^--?[a-z]/i.test(next) ? 'true' : next);
      // A part is known by its path.
      const path = `${setting.path} --${name}${seen.has(name) ? `[${index}]` : ''}`;
      seen.add(name);
      return [[flagName(name), line.part(path, text)]];
    });
  });
}

/** The flags of a component of Kubernetes or of etcd, each once. */
export const flagsOf = (setting: Setting): Flag[] => inEffect(writtenFlagsOf(setting));

/** Each flag once, with the value that its component takes. Further `separate` values stay unread, and so are reported. */
export function inEffect(flags: Flag[]): Flag[] {
  const byName = new Map<string, Setting[]>();
  for (const [name, value] of flags) remembered(byName, name, () => []).push(value);
  return [...byName].map(([name, values]) => {
    const [first = UNSET, last = UNSET] = [values[0], values.at(-1)];
    const repetition = repetitionOf(name);
    if (values.length === 1 || repetition === 'separate') return [name, first];
    const texts = (repetition === 'list' ? values : [last]).flatMap(({ text }) => text ?? []);
    for (const earlier of values.slice(0, -1)) earlier.settle();
    return [name, last.part(first.path, texts.join())];
  });
}

export const flagName = (name: string): string => name.trim().replace(/^-+/, '').replaceAll('_', '-').toLowerCase();

/** A flag that is given several times, as one value with commas. */
export function joined(setting: Setting, items = listOf(setting.data) && setting.items()): Setting {
  if (!items || items.some(({ text }) => text === undefined)) return setting;
  for (const item of items) item.settle();
  return setting.part(setting.path, items.map(({ text }) => text).join(','));
}

export function carryFlags(draft: Draft, component: TunedComponent, flags: Flag[]): void {
  for (const [name, value] of flags) {
    if (!value.isSet || carryAsKey(draft, name, value)) continue;
    const target = ['components', component, 'args', name];
    if (component === 'apiServer' && name === 'secure-port') draft.carry('api.port', value);
    else if (component === 'scheduler' && name === 'config')
      draft.report.drop(value, "copy the file's fields into scheduler.config");
    else if (name === 'authorization-mode' && /^(Node,RBAC|RBAC,Node)$/.test(value.text ?? ''))
      draft.report.add('carried', value, 'garboard uses the same modes');
    else if (name === 'feature-gates' && draft.keepsVersion && component !== 'etcd') draft.carry(target, value);
    else if (TUNING_FLAGS[component].includes(name)) draft.carry(target, value);
    else dropFlag(draft, component, [name, value]);
  }
}

/** Returns whether the site file has a key for the flag. */
export function carryAsKey(draft: Draft, name: string, value: Setting): boolean {
  const key = KEY_OF_FLAG.get(name);
  const [, change] = /^(enable|disable)-admission-plugins$/.exec(name) ?? [];
  if (key) draft.carry(key, value);
  else if (name === 'proxy-mode') carryProxyMode(draft, value);
  else if (name === 'cloud-provider') carryCloudProvider(draft, value);
  else if (name === 'audit-policy-file') carryAuditPolicy(draft, value);
  else if (name === 'audit-log-maxsize' && value.text) draft.set('apiServer.audit.maxSize', `${value.text}Mi`, value);
  else if (change || name === 'admission-control') carryPlugins(draft, change ?? 'enable', value);
  else return carryOidcFlag(draft, name, value);
  return true;
}

export const carryAuditPolicy = (draft: Draft, setting: Setting): void =>
  draft.carryFile('apiServer.audit.policy', setting, { name: 'AUDIT_POLICY_FILE', holds: 'the audit Policy' });

/** Carry the policy first. `names` has the source's name for each of the flags `audit-log-*`. */
export function carryAudit(
  draft: Draft,
  enabled: Setting,
  names: Record<'path' | 'maxage' | 'maxbackup' | 'maxsize', string>,
  read: (name: string) => Setting,
): void {
  if (enabled.toggle === false) draft.set('apiServer.audit.enabled', 'false', enabled);
  if (!enabled.toggle) return;
  const why = "the policy is garboard's, until you set apiServer.audit.policy";
  draft.set('apiServer.audit', {}, enabled, draft.entryAt('apiServer.audit.policy') ? undefined : why);
  for (const [flag, name] of Object.entries(names)) carryAsKey(draft, `audit-log-${flag}`, read(name));
}

function carryPlugins(draft: Draft, change: string, list: Setting): void {
  for (const plugin of list.words()) {
    const { text = '' } = plugin;
    if (ADMISSION_PLUGINS.includes(text)) draft.append(['apiServer', 'admission', change], text, plugin);
    else if (text)
      draft.report.drop(plugin, `the admission plugin ${text} has been removed, or needs a configuration file`);
  }
}

export function dropFlag(draft: Draft, component: ComponentName, [name, value]: Flag): void {
  const owned = whyReserved(component, name);
  const why = owned
    ? `garboard owns this flag: ${owned.because}`
    : 'the flag may have been removed, or may depend on the old installation';
  draft.report.drop(value, name === 'feature-gates' ? OLD_GATES : why);
}
