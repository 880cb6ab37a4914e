import minVersion from 'semver/ranges/min-version.js';
import type { ForeignCluster } from '../../cluster/adoption.ts';
import type { UnitName } from '../../cluster/units.ts';
import { compact, unique } from '../../util/lists.ts';
import { needsOf, supports } from '../../versions/minors.ts';
import type { Versions } from '../../versions/software.ts';
import { compareVersions } from '../../versions/upgrade-path.ts';

type Programs = ForeignCluster['programs'][string];

/** Oldest first. */
export const versionsOf = (hosts: Programs[], unit: UnitName): string[] =>
  unique(compact(hosts.map((programs) => programs[unit]?.version))).sort(compareVersions);

/**
 * The one that runs or, if garboard does not install that, the next that it does. Within a major version, either of
 * the two takes over the other's containers.
 */
export function containerdFor(running: string, kubernetes: string): string | undefined {
  const needs = needsOf(kubernetes);
  if (supports(needs, 'containerd', running)) return running;
  return compact((needs.supported.containerd ?? '').split('||').map((range) => minVersion(range)?.version)).find(
    (version) => version.split('.')[0] === running.split('.')[0] && compareVersions(version, running) > 0,
  );
}

/** What a cluster of that Kubernetes goes on with, where its site file pins nothing else. */
export function runningVersionsOf(hosts: Programs[], kubernetes: string): Partial<Versions> {
  const [etcd, newest] = [versionsOf(hosts, 'etcd').at(-1), versionsOf(hosts, 'containerd').at(-1)];
  const containerd = newest && containerdFor(newest, kubernetes);
  return { ...(etcd && { etcd }), ...(containerd && { containerd }) };
}
