import { MANIFESTS } from '../../cluster/paths.ts';
import { KUBELET_DATA } from '../../schema/default-folders.ts';
import { listOf, mapOf, plainOf } from '../core/data.ts';
import type { Setting } from '../core/setting.ts';
import type { Flag } from '../map/flags.ts';
import { carryKubeletField, carryKubeletFlags } from '../map/kubelet.ts';
import { carryLogin, carryMirrors, registryAt } from '../map/settings.ts';
import type { Draft, Key, Plain } from '../write/draft.ts';
import { summarize } from './component-flags.ts';

/** Where a setting belongs: under `nodes` if every Node has it alike, and else under its host. */
export type Placing = (name: string) => Key[];

const ALIKE = 'settings that garboard gives the kubelet and containerd alike';
const OWN_FIELDS =
  /^(apiVersion|kind|cgroupDriver|containerRuntimeEndpoint|healthz(Port|BindAddress)|rotateCertificates|serverTLSBootstrap|tls(Cert|PrivateKey)File|port)$/;
const USUAL_FIELDS = new Map(
  Object.entries<RegExp>({
    resolvConf: /^\/(etc|run\/systemd\/resolve)\/resolv\.conf$/,
    failSwapOn: /^false$/,
    clusterDomain: /^cluster\.local$/,
  }),
);

const leavesOf = (setting: Setting): string[] =>
  JSON.stringify(setting.data && plainOf(setting.data, true))?.match(/(?<=[:[,]|^)"[^"]*"(?!:)/g) ?? [];

/** kubeadm writes the zero value of each field that it leaves to the component. */
export const isZero = (setting: Setting): boolean => leavesOf(setting).every((leaf) => /^"(0|0s|false|)"$/.test(leaf));

/** `keepsManifests`: the host has static pods of its own. Set `dns.address` first. */
export function carryKubeletConfiguration(
  draft: Draft,
  config: Setting,
  place: Placing,
  keepsManifests: boolean,
): void {
  for (const [key, field] of config.entries()) {
    const text =
      mapOf(field.data) || listOf(field.data) ? leavesOf(field).join().replaceAll('"', '') : (field.text ?? '');
    const isUsual = USUAL_FIELDS.get(key)?.test(text) || (key === 'clusterDNS' && text === draft.textAt('dns.address'));
    if (key === 'authentication' || key === 'authorization') carrySignIn(draft, key, field);
    else if (key === 'staticPodPath' && text === MANIFESTS && !keepsManifests) field.settle();
    else if (text === '0s' || (key === 'logging' && isZero(field))) field.settle();
    else if (isUsual || OWN_FIELDS.test(key)) summarize(draft, field, ALIKE);
    else if (key === 'clusterDomain') draft.carry('dns.domain', field);
    else carryKubeletField(draft, place(key), key, field);
  }
}

function carrySignIn(draft: Draft, key: string, field: Setting): void {
  const isOpen =
    key === 'authentication' ? field.get('anonymous', 'enabled').toggle : field.get('mode').text === 'AlwaysAllow';
  if (isOpen)
    draft.report.add('changed', field, 'the API server authenticates and authorizes every request to a kubelet');
  else summarize(draft, field, ALIKE);
}

const OWN_FLAGS =
  /^(bootstrap-kubeconfig|kubeconfig|config|hostname-override|node-ip|container-runtime-endpoint|pod-infra-container-image|cgroup-driver|cert-dir|rotate-.*)$/;

export function carryKubeletArguments(draft: Draft, flags: Flag[], place: Placing): void {
  for (const [name, value] of flags) {
    if (OWN_FLAGS.test(name) || (name === 'root-dir' && value.text === KUBELET_DATA)) summarize(draft, value, ALIKE);
    else if (name === 'register-with-taints')
      // One that was meant for the start only would else come back, and could evict every pod.
      draft.report.add('changed', value, 'a Node keeps the taints that it has now. To have them kept up, set taints');
    else if (name === 'root-dir') draft.carry('nodes.kubeletDir', value);
    else if (name === 'cloud-provider' && value.text === 'external') draft.set('cloudProvider', {}, value);
    else carryKubeletFlags(draft, place(name), [[name, value]]);
  }
}

const OWN_CONTAINERD =
  /^(version|imports|sandbox_image|pinned_images\.sandbox|restrict_oom_score_adj|cni\.(bin_dirs?|conf_dir)|containerd\.runtimes\.runc\.(runtime_type|options\.SystemdCgroup))$/;

/** `config` has only what differs from containerd's defaults. */
export function carryContainerd(draft: Draft, config: Setting, place: Placing, keys: string[] = []): void {
  for (const [key, setting] of config.entries()) {
    const path = [...keys, key];
    const name = path.slice(path[0] === 'plugins' && /\.cri\b/.test(path[1] ?? '') ? 2 : 0).join('.');
    if (OWN_CONTAINERD.test(name)) summarize(draft, setting, ALIKE);
    else if (name === 'root') draft.carry('nodes.containerdDir', setting);
    else if (/^(containerd\.)?snapshotter$/.test(name)) draft.carry('nodes.snapshotter', setting);
    else if (name === 'registry') carryRegistries(draft, setting);
    else if (mapOf(setting.data)) carryContainerd(draft, setting, place, path);
    else if (setting.data)
      draft.set([...place(setting.path), 'containerd', ...path], plainOf(setting.data, true) as Plain, setting);
  }
}

function carryRegistries(draft: Draft, registry: Setting): void {
  const why = 'the files in that folder stay in use on these hosts. For a new host, list them under registries';
  draft.report.note('changed', registry.get('config_path'), why);
  for (const [name, mirror] of registry.get('mirrors').entries())
    carryMirrors(draft, name, mirror.get('endpoint').items());
  for (const [name, config] of registry.get('configs').entries()) {
    const at = registryAt(name.replace(/^registry-1\.(?=docker\.io$)/, ''));
    carryLogin(draft, at, config.get('auth', 'username'), config.get('auth', 'password'));
    draft.carry([...at, 'insecure'], config.get('tls', 'insecure_skip_verify'));
  }
}
