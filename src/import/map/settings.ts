import { kubernetesVersion } from '../../schema/fields/value-fields.ts';
import { quoted } from '../../util/words.ts';
import { STARTING_KUBERNETES } from '../../versions/minors.ts';
import { hasVariable } from '../core/placeholders.ts';
import { type Origin, type Setting, UNSET } from '../core/setting.ts';
import { type Draft, defaultOf, type Key } from '../write/draft.ts';
import { nearestName } from '../write/hosts.ts';

export const WORKLOAD = 'install it as a workload, once the cluster runs';
export const OWN_CERTIFICATES = 'garboard issues its own certificates; to use your own CA, see pki';

/** For a table of plain counterparts: the key of the site file, and its setting. */
export function carryAll(draft: Draft, table: Record<string, Setting>): void {
  for (const [target, setting] of Object.entries(table)) draft.carry(target, setting);
}

export function setAll(draft: Draft, table: Record<string, string>, from: Origin): void {
  for (const [target, value] of Object.entries(table)) draft.set(target, value, from);
}

export function carryName(draft: Draft, setting: Setting): void {
  const { text = '' } = setting;
  const name = hasVariable(text) ? text : nearestName(text);
  if (name) draft.set('name', name, setting, name === text ? undefined : `a site's name is one DNS label: ${name}`);
}

/** From text such as `v1.33.4+k0s.0`, or the tag of an image. */
export function carryVersion(draft: Draft, setting: Setting, text = setting.text): void {
  if (!setting.isSet || draft.entryAt('versions.kubernetes')) return;
  const [, minor, patch = '.0'] = /(?:^|[:/])v?(\d{1,9}\.\d{1,9})(\.\d{1,9})?(?![\d.])/i.exec(text ?? '') ?? [];
  const { data: version } = kubernetesVersion.safeParse(`${minor}${patch}`);
  draft.keepsVersion = version !== undefined;
  const cause = minor ? `Kubernetes ${minor} is not supported` : 'it does not name a Kubernetes release';
  const why = version ? undefined : `${setting.trouble ?? cause}, so the site has ${STARTING_KUBERNETES}`;
  draft.set('versions.kubernetes', version ?? STARTING_KUBERNETES, setting, why);
}

export function carryPodNetwork(draft: Draft, setting: Setting, usual: Origin & { name: string }): void {
  const name = setting.isSet ? quoted(setting.text ?? 'the plugin') : usual.name;
  const from = setting.isSet ? setting : usual;
  const plugin = (setting.isSet ? setting.text : usual.name)?.toLowerCase();
  const preset = ['calico', 'cilium', 'flannel'].find((driver) => driver === plugin);
  const isOwn = ['none', 'custom', 'cni', 'custom_cni'].includes(plugin ?? '');
  const isolation = plugin?.includes('multitenant')
    ? ', so projects are not isolated until you add NetworkPolicies'
    : '';
  if (preset || isOwn) draft.set('network.driver', preset ?? 'none', from);
  else draft.set('network.driver', 'builtin', from, `the built-in network replaces ${name}${isolation}`);
  // Left to itself, garboard would enforce policies that Flannel ignored, and run Cilium without kube-proxy.
  if (preset === 'flannel') draft.set('network.policy', 'false', defaultOf('Flannel'));
  if (preset === 'cilium') draft.set('network.proxyMode', 'nftables', defaultOf('Cilium'));
}

export function carryProxyMode(draft: Draft, setting: Setting): void {
  if (setting.text?.toLowerCase() !== 'ipvs') draft.carry('network.proxyMode', setting);
  else draft.set('network.proxyMode', 'nftables', setting, 'garboard has no IPVS mode');
}

export function carryProxy(draft: Draft, given: { http?: Setting; https?: Setting; noProxy: Setting }): void {
  for (const key of ['http', 'https'] as const) {
    const { [key]: setting = UNSET } = given;
    const { text = '@' } = setting;
    // Not HTTP_PROXY, which would also redirect garboard's own downloads.
    if (text.includes('@'))
      draft.carrySecret(['proxy', key], setting, `SITE_${key}_PROXY`, 'the proxy, with any login');
    else draft.set(['proxy', key], text.includes('://') || hasVariable(text) ? text : `http://${text}`, setting);
  }
  if (given.http?.isSet || given.https?.isSet) draft.carryEach('proxy.noProxy', given.noProxy.words());
  else draft.report.drop(given.noProxy, 'no proxy is set');
}

/** The key of a registry, from its name or URL. Whatever login the URL holds is left behind. */
export function registryAt(text: string): Key[] {
  const [host = ''] = text
    .replace(/^\w+:\/\//, '')
    .replace(/^.*@/s, '')
    .toLowerCase()
    .split('/');
  return ['registries', host];
}

export function carryLogin(draft: Draft, at: Key[], user: Setting, password: Setting, isExpected = false): void {
  draft.carry([...at, 'username'], user);
  const [name, meaning] = ['REGISTRY_PASSWORD', `the password for ${at[1]}`];
  draft.carrySecret([...at, 'password'], password, name, meaning);
  if (isExpected && user.isSet && !password.isSet)
    draft.set([...at, 'password'], draft.variable(name, meaning), user, 'its password is a variable');
}

export function carryInsecureRegistries(draft: Draft, list: Setting): void {
  for (const item of list.words()) {
    if (/^[\d.]+\/\d+$/.test(item.text ?? ''))
      draft.report.drop(item, 'each registry must be listed by name, not as an IP range');
    else if (item.text) draft.set([...registryAt(item.text), 'insecure'], 'true', item);
  }
}

export function carryMirrors(draft: Draft, registry: string, mirrors: Setting[]): void {
  draft.carryEach([...registryAt(registry), 'mirrors'], mirrors);
}

/** As OpenSSH's ProxyJump is written. */
export function carryBastion(draft: Draft, at: Key[], address: Setting, user: Setting, port: Setting): void {
  if (!address.text) return;
  const host = address.text.includes(':') ? `[${address.text}]` : address.text;
  const target = [...at, 'ssh', 'bastion'];
  for (const from of [address, user, port].filter(({ text }) => text))
    draft.set(target, `${user.text ? `${user.text}@` : ''}${host}${port.text ? `:${port.text}` : ''}`, from);
}

export function carryKeyFile(draft: Draft, target: Key[], setting: Setting): void {
  const isRelative = /^[\w.]/.test(setting.text ?? '');
  draft.carry(target, setting, isRelative ? 'the path is now relative to the site file' : undefined);
}

/** Docker's and systemd's sizes, such as `2g`, count in powers of two. */
export function carryMemory(draft: Draft, target: string, setting: Setting): void {
  const [, amount, unit = ''] = /^([\d.]+)([kmgt])b?$/i.exec(setting.text ?? '') ?? [];
  if (amount) draft.set(target, `${amount}${unit.toUpperCase()}i`, setting);
  else if (setting.text === '0') draft.report.note('carried', setting, 'there is no limit');
  else draft.carry(target, setting);
}
