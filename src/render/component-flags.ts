import type { Settings } from '../cluster/settings.ts';
import type { ComponentName } from '../schema/site.ts';
import { byKey } from '../util/compare.ts';
import type { Flags } from './unit-file.ts';

/** The site's flags for a Kubernetes component. Of a feature gate that is named twice, the last counts. */
export function siteFlags(
  { components, featureGates = {} }: Settings,
  name: Exclude<ComponentName, 'etcd' | 'containerd'>,
): Flags {
  const { args } = components[name];
  const gates = Object.entries(featureGates)
    .sort(byKey)
    .map(([gate, isOn]) => `${gate}=${isOn}`);
  return gates.length > 0
    ? { ...args, 'feature-gates': [...gates, args['feature-gates']].filter(Boolean).join(',') }
    : args;
}
