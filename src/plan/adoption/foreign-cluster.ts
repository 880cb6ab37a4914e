import type { ForeignCluster, Installation } from '../../cluster/adoption.ts';
import type { KeyFingerprints } from '../../cluster/keys.ts';
import type { KnownCluster, Observed } from '../../cluster/observed.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import type { Diagnostic } from '../../errors/diagnostic.ts';
import { isControlPlane, isEtcd } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { compact } from '../../util/lists.ts';
import { resolveVersions } from '../../versions/resolve.ts';
import { recordedHost, recordedSettingsOf } from '../record/records.ts';
import { obstaclesIn } from './obstacles.ts';
import { runningVersionsOf } from './versions.ts';

export const runsKubeadm = (site: Site, hosts: Observed['hosts']): boolean =>
  site.hosts.some((host) => isControlPlane(host) && hosts[host.name]?.predecessors?.units['kube-apiserver']);

/** `keyObstacles` are what is wrong with its keys. */
export function foreignClusterOf(
  installations: Record<string, Installation>,
  keyObstacles: Diagnostic[],
): ForeignCluster {
  const byHost = <Value>(valueOf: (installation: Installation) => Value): Record<string, Value> =>
    Object.fromEntries(Object.entries(installations).map(([name, each]) => [name, valueOf(each)]));
  const ends = compact(Object.values(installations).map(({ expires }) => expires));
  return {
    obstacles: [...obstaclesIn(installations), ...keyObstacles],
    apiNames: byHost(({ apiNames }) => apiNames),
    otherManifests: byHost(({ otherManifests }) => otherManifests),
    expires: ends.length > 0 ? Math.min(...ends) : undefined,
    // containerd's configuration and the environments may hold logins.
    programs: byHost(({ programs }) =>
      Object.fromEntries(
        Object.entries(programs).map(([unit, program]) => [
          unit,
          {
            version: program?.version,
            flags: program?.flags ?? {},
            config: unit === 'containerd' ? undefined : program?.config,
          },
        ]),
      ),
    ),
  };
}

/** The cluster as the first round of its adoption records it. */
export function adoptedCluster(
  site: Site,
  { hosts, lockedVersions, bundled }: Pick<Observed, 'hosts' | 'lockedVersions' | 'bundled'>,
  foreign: ForeignCluster,
  { uid, keys, release }: { uid: string; keys: KeyFingerprints; release: string },
): KnownCluster {
  const members = site.hosts.filter(isEtcd);
  const { kubernetes } = site.versions;
  const record: ClusterRecord = {
    epoch: 1,
    serial: 0,
    garboard: release,
    adopted: true,
    adoption: 'prepare',
    wayBackEnds: foreign.expires,
    etcdClusterId: compact(members.map(({ name }) => hosts[name]?.etcdData?.clusterId))[0],
    voters: members.map(({ name, ip }) => ({ name, ip })),
    hosts: site.hosts.map((host) => recordedHost(host, host.roles)),
    abandoned: [],
    settings: recordedSettingsOf(site),
    versions: resolveVersions({
      pinned: { ...runningVersionsOf(Object.values(foreign.programs), kubernetes), ...site.versions },
      locked: lockedVersions,
      bundled,
      source: site.artifacts.source,
    }),
    keys,
  };
  return { uid, name: site.name, record };
}
