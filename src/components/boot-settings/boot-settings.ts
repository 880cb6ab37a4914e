import type { Component } from '../../render/component.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { unique } from '../../util/lists.ts';
import { acceptRaSysctlsOf } from '../kernel/kernel.ts';

/** Named to sort after 99-sysctl.conf, where hardened images turn forwarding off. */
export const BOOT_SYSCTLS = '/etc/sysctl.d/99-zz-garboard.conf';

export const bootSettings: Component = {
  docs: { hosts: 'hosts that need modules or sysctls', job: 'brings those back at each boot' },
  runsOn: () => true,
  files: renderBootSettings,
};

function renderBootSettings(cluster: ClusterSpec, host: HostSpec, neighbours: readonly Component[]): Part {
  const needs = neighbours.flatMap(({ needs = [] }) => needs).filter(({ when }) => when?.(cluster, host) ?? true);
  const file = (path: string, lines: string[]): DesiredFile[] =>
    lines.length > 0 ? [textFile(path, `${NOTICE}${unique(lines).join('\n')}\n`, 0o644)] : [];
  const extras = [
    ...file(
      '/etc/modules-load.d/garboard.conf',
      needs.flatMap((need) => ('module' in need ? need.module : [])),
    ),
    ...file(BOOT_SYSCTLS, [
      ...acceptRaSysctlsOf(cluster, host, host.raInterfaces).map((sysctl) => `${sysctl} = 2`),
      ...needs.flatMap((need) => ('sysctl' in need ? `${need.sysctl} = 1` : [])),
    ]),
  ];
  return { inputs: [], extras };
}
