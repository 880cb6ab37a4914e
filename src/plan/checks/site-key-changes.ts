import { backupSettingsOf, scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { poolRangesOf } from '../../cluster/daemon/load-balancer.ts';
import type { LayeredHost } from '../../cluster/node-layers.ts';
import { secretFile } from '../../render/files.ts';
import { EXTRA_FOLDER, extraFiles, filesNamedIn } from '../../render/shipped-files.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { same } from '../../util/compare.ts';
import { ipRangeOf, rangeText, subtractRanges } from '../../util/ip-range.ts';
import { isBootstrapping, type PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import { GUARDS } from './guarded-settings.ts';

// Changes that no flag shows.

const apiNamesOf = ({ api }: Partial<Site>): string[] => [api?.address ?? [], api?.extraNames ?? []].flat();

export function keyWarnings(context: PlanContext): string[] {
  const { site, record } = context;
  if (!record || isBootstrapping(context)) {
    const plugins = [...site.apiServer.admission.enable, site.components.apiServer.args['enable-admission-plugins']];
    return plugins.some((names) => names?.includes('AlwaysPullImages'))
      ? [
          "With the admission plug-in AlwaysPullImages, CoreDNS starts only if a mirror for localhost in registries has garboard's images.",
        ]
      : [];
  }
  const was = record.settings as Partial<Site>;
  const isLost = (name: string): boolean => !apiNamesOf(site).includes(name);
  const lost = (key: string, names: string[], clients: string): string | false =>
    names.length > 0 && `${key} no longer includes ${names.join(', ')}: ${clients} that use it stop working.`;
  const lifetime = was.pki?.certificateLifetime ?? site.pki.certificateLifetime;
  return [
    lost('api.address', [was.api?.address ?? []].flat().filter(isLost), 'kubeconfigs'),
    lost('api.extraNames', (was.api?.extraNames ?? []).filter(isLost), 'kubeconfigs'),
    lost(
      'etcd.extraNames',
      (was.etcd?.extraNames ?? []).filter((name) => !site.etcd.extraNames?.includes(name)),
      'etcd clients',
    ),
    was.etcd?.frontend && !site.etcd.frontend && 'etcd.frontend is disabled: etcd clients that use it stop working.',
    backupWarning(context, was),
    was.apiServer?.podSecurity &&
      site.apiServer.podSecurity &&
      !same(was.apiServer.podSecurity, site.apiServer.podSecurity) &&
      'apiServer.podSecurity changes: pods that are rejected now may be admitted, and running pods may be rejected when they are recreated.',
    poolWarning(was, site),
    ...guardedFileWarnings(context),
    lifetime !== site.pki.certificateLifetime &&
      'pki.certificateLifetime applies to each certificate when it is next renewed. To renew them all now, run: garboard rotate certificates',
  ].filter((text) => typeof text === 'string');
}

/** Once, in the plan that brings the two together. */
export function cloudWarnings({ site, record }: PlanContext): string[] {
  const hasBoth = ({ loadBalancer, cloudProvider }: Partial<Site> = {}): boolean =>
    Boolean(loadBalancer && cloudProvider);
  return hasBoth(site) && !hasBoth(record?.settings as Partial<Site> | undefined)
    ? [
        "loadBalancer is set beside cloudProvider: if the cloud's controller also serves LoadBalancer Services, turn that off, or the two overwrite each other's addresses.",
      ]
    : [];
}

function backupWarning({ site, live }: PlanContext, was: Partial<Site>): string | undefined {
  // With no key, an earlier release made none.
  const before = was.backup || live.some(({ state }) => state.backup) ? scheduledBackupsOf(was) : undefined;
  if (!before || before.folder === scheduledBackupsOf(site)?.folder) return undefined;
  const change = before.folder === backupSettingsOf(site).folder ? 'backup.enabled is false' : 'backup.folder changes';
  return `${change}: the backups in ${before.folder} stay there, hold the cluster's keys, and are no longer pruned.`;
}

function poolWarning(was: Partial<Site>, site: Site): string | undefined {
  const lost = subtractRanges(poolRangesOf(was).map(ipRangeOf), poolRangesOf(site).map(ipRangeOf)).map(rangeText);
  if (lost.length === 0) return undefined;
  return site.loadBalancer
    ? `loadBalancer.addresses no longer includes ${lost.join(', ')}: a Service with such an address gets another if one is free, and clients that use the old one stop working.`
    : `loadBalancer is removed: Services lose their addresses in ${lost.join(', ')}, and clients that use them stop working.`;
}

/** What such a file holds matters as much as the flag, but garboard cannot judge it. */
function guardedFileWarnings({ site, live }: PlanContext): string[] {
  const changed = extraFiles(site).filter(({ path, recipe }) =>
    live.some(({ state }) => (state.files[path]?.recipe ?? recipe) !== recipe),
  );
  return Object.entries(GUARDS).flatMap(([name, guards]) =>
    Object.entries(site.components[name as keyof typeof GUARDS].args).flatMap(([flag, value]) => {
      const guard = guards.find((each) => each.flag === flag && each.level !== 'warning');
      return guard && filesNamedIn(value, changed).length > 0
        ? `The content of the file in components.${name}.args.${flag} changes. garboard cannot check it, so review it yourself: ${guard.effect}.`
        : [];
    }),
  );
}

/** Its reader would pass its restart, since the file is deleted only afterwards, and fail at the next. */
export function checkRemovedFiles({ site, record }: PlanContext): Refusal[] {
  const { components, nodes, groups, hosts, apiServer } = site;
  const removed = Object.keys((record?.settings as Partial<Site> | undefined)?.apiServer?.files ?? {}).filter(
    (name) => !Object.hasOwn(apiServer.files, name),
  );
  if (removed.length === 0) return [];
  const settings = JSON.stringify([components, nodes.edits, groups, hosts.map(({ edits }) => edits)]);
  const standIns = removed.map((name) => secretFile(`${EXTRA_FOLDER}/${name}`, ''));
  return filesNamedIn(settings, [...extraFiles(site), ...standIns])
    .filter((file) => standIns.includes(file))
    .map(({ path }) => ({
      code: 'file-in-use',
      message: `${path} was removed from apiServer.files, but a flag, an edit or another of those files still refers to it`,
      fix: 'Add the file again, or also remove the references to it.',
    }));
}

/** A group that is deleted together with its last hosts would take away the hooks that guard their removal. */
export function checkGroupHooks({ site, record, departures }: PlanContext): Refusal[] {
  const { groups = {} } = (record?.settings ?? {}) as Partial<Site>;
  return departures.flatMap(({ host, state }): Refusal[] => {
    const { group = '' } = (host.settings ?? {}) as LayeredHost;
    const isGuarded = state && isNode(host) && groups[group]?.hooks?.beforeDrain?.length;
    if (!isGuarded || Object.hasOwn(site.groups, group)) return [];
    const message = `${host.name} would be drained without the hooks of groups.${group}, which has left the site file`;
    return [{ code: 'hooks-dropped', message, fix: `Keep groups.${group} until its hosts have been removed.` }];
  });
}
