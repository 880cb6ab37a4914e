import { presetNamesOf } from '../../desired/addons/presets.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import { isNode } from '../../schema/roles.ts';
import { nearest } from '../../util/suggest.ts';
import { fault, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export function addonFindings(site: ReadableSite): DiagnosticAt<Path>[] {
  const addons = new Map(Object.entries(site.addons ?? {}));
  const presets = presetNamesOf(site);
  const known = [...addons.keys(), ...presets];
  const own = [...addons].flatMap(([name, addon]) => {
    const path = ['addons', name];
    const cycle = cycleFrom(addons, name);
    return [
      ...fault(presets.includes(name), path, `a preset of this site is called ${name}`, 'Choose another name.'),
      ...sourceFindings(addon, path),
      ...(addon.needs ?? []).flatMap((need, index) => {
        const near = nearest(need, known);
        const fix = near ? `Did you mean ${near}?` : 'Add it, or take it out of the list.';
        return fault(!known.includes(need), [...path, 'needs', index], `there is no add-on ${need}`, fix);
      }),
      ...fault(cycle, [...path, 'needs'], `it needs itself: ${cycle?.join(' needs ')}`, 'Take one of those out.'),
    ];
  });
  return [...own, ...presetFindings(site)];
}

function presetFindings({
  network,
  addons,
  ingress,
  cloudProvider,
  openstack,
  hosts,
  hasAllHosts,
}: ReadableSite): DiagnosticAt<Path>[] {
  const { driver, chart, addon = '' } = network ?? {};
  const pods = addons && Object.hasOwn(addons, addon) ? addons[addon] : undefined;
  return [
    ...fault(
      chart && (driver === 'builtin' || driver === 'none'),
      ['network', 'chart'],
      `the driver ${driver} has no chart`,
      'Remove it.',
    ),
    ...fault(
      addon && driver !== 'none',
      ['network', 'addon'],
      'this is only for the driver none',
      'Remove it, or set driver: none.',
    ),
    ...fault(addon && !pods, ['network', 'addon'], `there is no add-on ${addon}`, 'Add it under addons.'),
    ...fault(
      pods?.needs?.length,
      ['addons', addon, 'needs'],
      'no pod can run before the pod network, so it can need nothing',
      'Remove the list.',
    ),
    ...fault(
      ingress && hasAllHosts && !hosts.some((host) => isNode(host) && host.group === ingress.group),
      ['ingress', 'group'],
      `no Node is in the group ${ingress?.group}, so Traefik could run nowhere`,
      'Put a host in that group, or name another.',
    ),
    ...fault(
      cloudProvider?.openstack && !cloudProvider.config && !openstack?.controller,
      ['cloudProvider', 'openstack'],
      'the controllers have no cloud.conf',
      'Set cloudProvider.config, or openstack.controller.',
    ),
  ];
}

function sourceFindings(addon: AddonEntry, path: Path): DiagnosticAt<Path>[] {
  const { chart, repository, version, manifests } = addon;
  if ([chart, addon.path, manifests].filter(Boolean).length !== 1)
    return fault(true, path, 'an add-on needs one of chart, path and manifests', 'Give exactly one.');
  const isOci = chart?.startsWith('oci://');
  const idle = (key: keyof AddonEntry, isIdle: unknown, beside: string): DiagnosticAt<Path>[] =>
    fault(isIdle && addon[key], [...path, key], `this does nothing beside ${beside}`, 'Remove it.');
  const source = manifests ? 'manifests' : chart ? 'an oci:// chart' : 'path';
  return [
    ...fault(chart && !version, path, 'the chart has no version', 'Pin one, as in version: 1.2.3.'),
    ...fault(chart && !isOci && !repository, path, 'the chart has no repository', 'Add one, or write oci://host/path.'),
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
