import { CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { textFile } from '../../render/files.ts';
import { setupPart, setupUnit } from '../../render/setup-unit.ts';
import namesScript from './names.sh?raw';

export const names: Component = {
  docs: { hosts: 'hosts with `names`, a `domain` or an `externalIp`', job: "the site's lines in /etc/hosts" },
  runsOn: () => true,
  files: renderNames,
  unit: setupUnit('garboard-names'),
};

function renderNames({ names }: ClusterSpec, host: HostSpec): Part | undefined {
  const { name, externalIp, domain = names.domain } = host;
  const own = [
    externalIp ?? '127.0.0.1',
    ...(domain && !name.endsWith(`.${domain}`) ? [`${name}.${domain}`] : []),
    name,
  ];
  const lines = [...(externalIp || domain ? [own] : []), ...names.entries.map((entry) => [entry.ip, ...entry.names])];
  if (lines.length === 0) return undefined;
  // cloud-init may write /etc/hosts anew at each boot.
  const order = ["Description=The site's lines in /etc/hosts", 'After=cloud-init.service', 'Before=containerd.service'];
  const text = lines.map((words) => `${words.join(' ')}\n`).join('');
  return setupPart('garboard-names', namesScript, order, [textFile(`${CONFIG}/hosts`, text, 0o644)]);
}
