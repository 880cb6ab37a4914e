import { byName } from '../cluster/compare.ts';
import { isControlPlane } from '../cluster/roles.ts';
import type { ClusterSpec, DesiredHost, HostSpec } from '../render/desired.ts';
import { renderHost } from '../render/host.ts';
import { votersOf } from './members.ts';
import { memoized } from './memo.ts';
import { type LiveHost, type Situation, servesApi } from './situation.ts';

export type Stage = (host: LiveHost) => DesiredHost;

// Rendering is most of a plan's cost. Each cluster's table is unbounded, so that a site of any size fits in it.
const renderedFor = memoized((_cluster: ClusterSpec, _secrets: unknown) => new Map<string, DesiredHost>());

/** What each host should have in this round, which differs from the final state while hosts come and go. */
export function stageOf(situation: Situation): Stage {
  const { name, network, api, components, backup } = situation.site;
  const cluster: ClusterSpec = {
    name,
    network,
    api,
    components,
    backup,
    certificateSerial: situation.record?.certificateSerial,
    versions: situation.versions,
    keys: situation.keys,
    apiServers: apiServersOf(situation),
  };
  const hosts = renderedFor(cluster, [backup?.s3?.accessKeyId.reveal(), backup?.s3?.secretAccessKey.reveal()]);
  return (host) => {
    const spec = hostSpecOf(situation, host);
    const key = JSON.stringify(spec);
    const desired = hosts.get(key) ?? renderHost(cluster, spec);
    hosts.set(key, desired);
    return desired;
  };
}

function hostSpecOf(situation: Situation, host: LiveHost): HostSpec {
  const { name, ip, externalIp, roles } = host;
  const { arch = 'amd64', cgroupV2, inContainer, resolvConf } = host.state.facts;
  return {
    name,
    ip,
    externalIp,
    roles,
    arch,
    cgroupV2,
    inContainer,
    resolvConf,
    etcdServers: isControlPlane(host) ? etcdServersOf(situation, host) : [],
  };
}

/**
 * A departing API server stays listed until one that stays can take over, and while `--limit` keeps it from leaving.
 * One that missed a restore is not.
 */
function apiServersOf({ site, live, departures, record, observed, inScope }: Situation): ClusterSpec['apiServers'] {
  const takenOver = live.some((host) => isControlPlane(host) && host.state.units['kube-apiserver']?.healthyWith);
  const departing = departures.filter(
    ({ host, lostRoles, state }) =>
      lostRoles.includes('control-plane') && (!inScope(host) || (!takenOver && servesApi(state))),
  );
  return [...site.hosts.filter(isControlPlane), ...departing.map(({ host }) => host)]
    .filter(({ name }) => !(record?.fenced?.includes(name) && !observed.hosts[name]))
    .map(({ name, ip }) => ({ name, ip }))
    .sort(byName);
}

/**
 * An API server beside a voter uses only that one: a dead remote member would stall a share of its requests, whereas
 * a dead local one just takes it out of the balancers. Learners serve no requests, and are never listed.
 */
function etcdServersOf({ members, inScope }: Situation, host: LiveHost): string[] {
  const voters = votersOf(members);
  const staying = voters.filter((voter) => voter.fate !== 'leaves' || !inScope(voter));
  if (staying.some(({ ip }) => ip === host.ip)) return [host.ip];
  return (staying.length > 0 ? staying : voters).map(({ ip }) => ip).sort();
}
