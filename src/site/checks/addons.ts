import { presetNamesOf } from '../../desired/addons/presets.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import { isNode } from '../../schema/roles.ts';
import { nearest } from '../../util/suggest.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export function addonDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const addons = new Map(Object.entries(site.addons ?? {}));
  const presets = presetNamesOf(site);
  const known = [...addons.keys(), ...presets];
  const own = [...addons].flatMap(([name, addon]) => {
    const path = ['addons', name];
    const cycle = cycleFrom(addons, name);
    return [
      ...diagnosticIf(
        presets.includes(name),
        path,
        `the name ${name} is already used by a preset of this site`,
        'Choose another name.',
      ),
      ...sourceDiagnostics(addon, path),
      ...(addon.needs ?? []).flatMap((need, index) => {
        const near = nearest(need, known);
        const fix = near ? `Did you mean ${near}?` : 'Add it under addons, or remove it from the list.';
        return diagnosticIf(!known.includes(need), [...path, 'needs', index], `there is no add-on ${need}`, fix);
      }),
      ...diagnosticIf(
        cycle,
        [...path, 'needs'],
        `the add-ons have a dependency cycle: ${cycle?.join(' needs ')}`,
        'Remove one of these dependencies.',
      ),
    ];
  });
  return [...own, ...presetDiagnostics(site)];
}

function presetDiagnostics({
  network,
  addons,
  ingress,
  cloudProvider,
  openstack,
  roster,
}: ReadableSite): DiagnosticAt<Path>[] {
  const { driver, chart, proxyMode, addon = '' } = network ?? {};
  const pods = addons && Object.hasOwn(addons, addon) ? addons[addon] : undefined;
  return [
    ...diagnosticIf(
      chart && (driver === 'builtin' || driver === 'none'),
      ['network', 'chart'],
      `the driver ${driver} has no chart`,
      'Remove it.',
    ),
    ...diagnosticIf(
      addon && driver !== 'none' && proxyMode !== 'none',
      ['network', 'addon'],
      'network.addon can be used only with the driver none, or with proxyMode none',
      'Remove it, or set one of those.',
    ),
    ...diagnosticIf(addon && !pods, ['network', 'addon'], `there is no add-on ${addon}`, 'Add it under addons.'),
    ...diagnosticIf(
      pods?.needs?.length,
      ['addons', addon, 'needs'],
      driver === 'none'
        ? 'the pod network add-on cannot need other add-ons, because no pod can run before it'
        : 'the add-on that provides Services cannot need other add-ons, because it is installed before them',
      'Remove the list.',
    ),
    ...diagnosticIf(
      ingress && roster && !roster.some((host) => isNode(host) && host.group === ingress.group),
      ['ingress', 'group'],
      `no Node is in the group ${ingress?.group}, so Traefik cannot be scheduled`,
      'Put a host in that group, or name another.',
    ),
    ...diagnosticIf(
      cloudProvider?.openstack && !cloudProvider.config && !openstack?.controller,
      ['cloudProvider', 'openstack'],
      'the controllers have no cloud.conf',
      'Set cloudProvider.config, or openstack.controller.',
    ),
  ];
}

function sourceDiagnostics(addon: AddonEntry, path: Path): DiagnosticAt<Path>[] {
  const { chart, repository, version, manifests } = addon;
  if ([chart, addon.path, manifests].filter(Boolean).length !== 1)
    return diagnosticIf(true, path, 'an add-on needs one of chart, path and manifests', 'Give exactly one.');
  const isOci = chart?.startsWith('oci://');
  const idle = (key: keyof AddonEntry, isIdle: unknown, beside: string): DiagnosticAt<Path>[] =>
    diagnosticIf(isIdle && addon[key], [...path, key], `this key has no effect together with ${beside}`, 'Remove it.');
  const source = manifests ? 'manifests' : chart ? 'an oci:// chart' : 'path';
  return [
    ...diagnosticIf(chart && !version, path, 'the chart has no version', 'Pin one, as in version: 1.2.3.'),
    ...diagnosticIf(
      chart && !isOci && !repository,
      path,
      'the chart has no repository',
      'Add one, or write oci://host/path.',
    ),
    ...idle('repository', !chart || isOci, source),
    ...idle('version', !chart, source),
    ...(['values', 'valuesFiles', 'secretValues'] as const).flatMap((key) => idle(key, manifests, source)),
  ];
}

/** The shortest way from an add-on back to itself, if there is one. */
function cycleFrom(addons: Map<string, AddonEntry>, start: string): string[] | undefined {
  const ways = new Map([[start, [start]]]);
  for (const [name, way] of ways) {
    for (const need of addons.get(name)?.needs ?? []) {
      if (need === start) return [...way, start];
      if (!ways.has(need)) ways.set(need, [...way, need]);
    }
  }
  return undefined;
}
