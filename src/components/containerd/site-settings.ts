import { parse, stringify } from 'smol-toml';
import { containerdSettingsOf, entriesOf, type Runtime } from '../../cluster/host-settings.ts';
import { runtimeLabel } from '../../cluster/node-layers.ts';
import type { KubeObject } from '../../cluster/observed.ts';
import type { NodeLayer } from '../../schema/node-schema.ts';
import { merged } from '../../util/json.ts';

// What the site file adds to containerd's configuration.

export const RUNTIME_CLASS_LABEL = 'garboard/runtime';
const RUNC = 'io.containerd.runc.v2';

function runtimeTable({ binary, type = RUNC, options }: Runtime): object {
  const own = { ...(type === RUNC && { SystemdCgroup: true }), ...(binary && { BinaryName: binary }), ...options };
  return { runtime_type: type, ...(Object.keys(own).length > 0 && { options: own }) };
}

/** A Node with no such settings keeps the very text that it has. `plugin` is the one with the runtimes. */
export function withSiteSettings(config: string, plugin: string, layers: NodeLayer[]): string {
  const runtimes = entriesOf(layers, 'runtimes').map(([name, runtime]) => [name, runtimeTable(runtime)]);
  const settings = containerdSettingsOf(layers);
  if (runtimes.length + Object.keys(settings).length === 0) return config;
  const added = { plugins: { [plugin]: { containerd: { runtimes: Object.fromEntries(runtimes) } } } };
  return stringify(merged(merged(parse(config), added), settings));
}

export const renderRuntimeClass = (name: string): KubeObject => ({
  apiVersion: 'node.k8s.io/v1',
  kind: 'RuntimeClass',
  metadata: { name, labels: { [RUNTIME_CLASS_LABEL]: name } },
  handler: name,
  scheduling: { nodeSelector: { [runtimeLabel(name)]: 'true' } },
});
