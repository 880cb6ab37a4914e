import { type AppliedSettings, entriesOf, modulesOf, settingLayersOf } from '../cluster/host-settings.ts';
import { STATIC_PODS } from '../cluster/paths.ts';
import { isNode } from '../schema/roles.ts';
import { unique } from '../util/lists.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from './desired.ts';
import { NOTICE, secretFile, textFile } from './files.ts';

/** The site's own settings of one host. Undefined if it has none. */
export function renderHostSettings(
  cluster: ClusterSpec,
  host: HostSpec,
): { files: DesiredFile[]; applied: AppliedSettings } | undefined {
  const layers = settingLayersOf(cluster, host);
  const nodeLayers = isNode(host) ? layers : [];
  const sysctls = entriesOf(layers, 'sysctls');
  // At a boot, nothing else has loaded it by the time that the sysctls are set.
  const tracking = sysctls.some(([name]) => /^net[./](netfilter[./])?nf_conntrack/.test(name)) ? ['nf_conntrack'] : [];
  const modules = unique([...modulesOf(layers), ...tracking]);
  const programs = entriesOf(nodeLayers, 'runtimes').flatMap(([, { binary }]) => binary ?? []);
  const own = new Map(entriesOf(layers, 'files'));
  const forBoot = (path: string, lines: string[]): DesiredFile[] =>
    lines.length > 0 ? [textFile(path, `${NOTICE}${lines.join('\n')}\n`, 0o644)] : [];
  const files = [
    ...[...own].map(([path, { source, secret, mode = secret ? '600' : '644' }]) =>
      (secret ? secretFile : textFile)(path, textOf(source), Number.parseInt(mode, 8)),
    ),
    ...entriesOf(nodeLayers, 'staticPods').map(([name, manifest]) =>
      textFile(`${STATIC_PODS}/${name}.yaml`, textOf(manifest)),
    ),
    ...forBoot('/etc/modules-load.d/garboard-site.conf', modules),
    // Named to sort after 99-sysctl.conf.
    ...forBoot(
      '/etc/sysctl.d/99-zz-garboard-site.conf',
      sysctls.map(([name, value]) => `${name} = ${value}`),
    ),
  ];
  if (files.length + programs.length === 0) return undefined;
  const notes = files.map(({ path, recipe }) => [path, { recipe, restart: own.get(path)?.restart ?? [] }]);
  return {
    files,
    applied: { files: Object.fromEntries(notes), sysctls: Object.fromEntries(sysctls), modules, programs },
  };
}
