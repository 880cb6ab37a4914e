import type { Setting } from '../core/setting.ts';
import { OLD_GATES } from '../map/flags.ts';
import type { Draft } from '../write/draft.ts';

const COMPONENTS = Object.entries({
  'kube-apiserver': 'apiServer',
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
  'kube-proxy': 'kubeProxy',
  kubelet: 'kubelet',
});

/** A gate that names no component is for all of them. */
export function carryFeatureGates(draft: Draft, list: Setting): void {
  if (!draft.keepsVersion) return draft.report.drop(list, OLD_GATES);
  const gates = list.items().flatMap((gate) => {
    const [name, components] = [gate.get('name').text, gate.get('components').items()];
    return name ? { gate, name, isOn: `${gate.get('enabled').toggle ?? false}`, components } : [];
  });
  for (const { gate, name, isOn, components } of gates)
    if (components.length === 0) draft.set(['featureGates', name], isOn, gate);
  for (const [program, component] of COMPONENTS) {
    const own = gates.filter(({ components }) => components.some(({ text }) => text === program));
    const flag = own.map(({ name, isOn }) => `${name}=${isOn}`).join();
    for (const { gate } of own) draft.set(['components', component, 'args', 'feature-gates'], flag, gate);
  }
}
