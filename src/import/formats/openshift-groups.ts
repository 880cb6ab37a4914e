import { BUILT_IN_GROUPS } from '../../cluster/node-layers.ts';
import { unique } from '../../util/lists.ts';
import { quoted } from '../../util/words.ts';
import type { Variables } from '../ansible/cluster.ts';
import { badSource } from '../core/bad-source.ts';
import { listOf } from '../core/data.ts';
import type { Setting } from '../core/setting.ts';
import type { Flag } from '../map/flags.ts';
import { carryKubeletFlags } from '../map/kubelet.ts';
import { carryLabels, pairsOf } from '../map/labels.ts';
import type { Draft, Key } from '../write/draft.ts';
import { nearestName } from '../write/hosts.ts';

interface NodeGroup {
  name: string;
  /** Whether it is for more than a master's own pods. */
  takesPods: boolean;
}

const BUILT_IN = /^node-config-(master|infra|compute|master-infra|all-in-one)(-crio)?$/;
const KEY_OF_EDIT = new Map([
  ['networkConfig.mtu', 'network.mtu'],
  ['dnsDomain', 'dns.domain'],
]);
const roleLabel = (role: string): string => `node-role.kubernetes.io/${role}`;

/** `openshift_node_groups`, or the built-in ones, as groups of the site. */
export class NodeGroups {
  readonly #draft: Draft;
  readonly #list: Setting;
  readonly #defined = new Map<string, NodeGroup>();
  readonly #names = new Set<string>();

  constructor(draft: Draft, variables: Variables) {
    this.#draft = draft;
    this.#list = variables('openshift_node_groups');
    for (const group of this.#list.items()) this.#define(group);
  }

  find(setting: Setting): { takesPods: boolean; assign: (at: Key[]) => void } | undefined {
    const { text, place = setting.path } = setting;
    if (text === undefined) return undefined;
    const group = this.#defined.get(text) ?? (this.#defined.size === 0 ? this.#builtIn(text, setting) : undefined);
    if (group) return { ...group, assign: (at) => this.#draft.set([...at, 'group'], group.name, setting) };
    if (this.#list.trouble || this.#list.items().some((item) => item.trouble ?? item.get('name').trouble)) {
      this.#draft.report.drop(setting, 'its group in openshift_node_groups could not be read');
      return undefined;
    }
    const fix = 'Add it to openshift_node_groups, which replaces the built-in groups when it is set.';
    throw badSource(place, `there is no node group ${quoted(text)}`, fix);
  }

  #builtIn(text: string, from: Setting): NodeGroup | undefined {
    const [, name, crio] = BUILT_IN.exec(text) ?? [];
    if (!name) return undefined;
    const roles = name === 'all-in-one' ? BUILT_IN_GROUPS : name.split('-');
    const origin = { path: `the built-in ${text}` };
    if (crio) this.#draft.report.add('changed', { ...origin, place: from.place }, 'every Node runs containerd');
    for (const role of roles.length > 1 ? roles : [])
      this.#draft.set(['groups', name, 'labels', roleLabel(role)], 'true', origin);
    return { name, takesPods: name !== 'master' };
  }

  #define(group: Setting): void {
    const [written, labels] = [group.get('name'), group.get('labels')];
    const refuse = (message: string): Error =>
      badSource(group.place ?? group.path, message, 'Give each node group a name of its own, and a list of labels.');
    if (group.data?.open || written.data?.open) return;
    if (!written.text) throw refuse('a node group has no name');
    if (this.#defined.has(written.text)) throw refuse(`the node group ${quoted(written.text)} is defined twice`);
    if (!listOf(labels.data) && !labels.data?.open)
      throw refuse(`the node group ${quoted(written.text)} has no list of labels`);

    const short = nearestName(written.text.replace(/^node-config-/, ''));
    const name = short && !this.#names.has(short) ? short : `group-${this.#defined.size + 1}`;
    const at = ['groups', name];
    const pairs = pairsOf(labels);
    this.#names.add(name);
    this.#defined.set(written.text, {
      name,
      takesPods: pairs.some(({ key }) => key === roleLabel('compute') || key === roleLabel('infra')),
    });
    this.#draft.set(at, {}, written);
    carryLabels(this.#draft, at, pairs);
    carryKubeletFlags(this.#draft, at, this.#kubeletFlags(group.get('edits')));
  }

  /** Plays the edits on an empty `kubeletArguments`, in which each flag is a list of values. */
  #kubeletFlags(edits: Setting): Flag[] {
    const { report } = this.#draft;
    const flags = new Map<string, { values: string[]; from: Setting }>();
    for (const edit of edits.items()) {
      const { text: key = '' } = edit.get('key');
      const value = edit.get('value');
      const isAbsent = edit.get('state').text === 'absent';
      const named = { path: `${edits.path} ${key}`, place: edit.place };
      if (!key) continue;
      edit.settle();
      const [, name, index] = /^kubeletArguments(?:\.([\w-]+))?(?:\.?\[(-?\d+)\])?$/.exec(key) ?? [];
      const target = KEY_OF_EDIT.get(key);
      if (target && value.text) this.#draft.set(target, value.text, named);
      else if (!/^kubeletArguments\b/.test(key)) report.add('dropped', named, "only OpenShift's nodes have this key");
      if (!/^kubeletArguments\b/.test(key)) continue;

      const changes: [string, Setting][] = name ? [[name, value]] : key === 'kubeletArguments' ? value.entries() : [];
      if (changes.length === 0) report.add('dropped', named, value.trouble ?? 'it names no flag');
      for (const [flag, given] of changes) {
        const earlier = flags.get(flag);
        const items = (listOf(given.data) ? given.items() : [given]).map(({ text }) => text);
        const from = edit.part(`${edits.path} kubeletArguments.${flag}`, '-');
        if (!isAbsent && items.includes(undefined)) {
          report.add('dropped', from, given.trouble ?? 'its value is not a list of text');
          continue;
        }
        if (earlier) report.add('carried', earlier.from, 'a later edit extends it or undoes it');
        if (isAbsent) report.add('carried', from, 'the flag is left out');
        const values = edited(
          earlier?.values ?? [],
          items.filter((item) => item !== undefined),
          edit,
          index,
        );
        if (values.length > 0) flags.set(flag, { values, from });
        else flags.delete(flag);
      }
    }
    return [...flags].map(([flag, { values, from }]) => [flag, from.part(from.path, values.join(','))]);
  }
}

function edited(values: string[], given: string[], edit: Setting, inKey: string | undefined): string[] {
  const action = edit.get('action').text;
  const written = inKey ?? edit.get('index').text;
  const current = edit.get('curr_value').text;
  const index = written === undefined ? undefined : Number(written);
  if (edit.get('state').text === 'absent') return index === undefined ? [] : values.toSpliced(index, 1);
  if (index !== undefined) return values.at(index) === undefined ? values : values.toSpliced(index, 1, ...given);
  if (action === 'update' && current !== undefined) return values.flatMap((each) => (each === current ? given : each));
  return action === 'append' || action === 'update' ? unique([...values, ...given]) : given;
}
