import type { UnitName } from '../../../src/cluster/units.ts';
import type { Datacenter } from '../datacenter.ts';
import { minorOf } from '../kubernetes.ts';
import type { Machine, Unit } from '../machine.ts';
import { isMovable } from '../pods.ts';
import { dormantSkewFault } from './absence-rules.ts';

/** How many minors each may be behind an API server. None may be ahead of one that it reaches. */
const MAX_BEHIND: Partial<Record<UnitName, number>> = {
  'kube-controller-manager': 1,
  'kube-scheduler': 1,
  kubelet: 3,
  'kube-proxy': 3,
};
/** The patch that every member needs before one leaves that minor of etcd 3. */
const ETCD_FLOORS: Record<number, number> = { 5: 32, 6: 11 };

const patchOf = (version: string): number => Number(version.split('.')[2]);
const seriesOf = (version = ''): string => version.split('.', 2).join('.');

const CONTAINERD_MINORS = ['1.7', '2.0', '2.1', '2.2', '2.3'];

/** From one long-term release to the next counts as one step. */
const skipsMinor = (from: string, to: string): boolean =>
  CONTAINERD_MINORS.includes(from) &&
  CONTAINERD_MINORS.indexOf(to) > CONTAINERD_MINORS.indexOf(from) + 1 &&
  !(from === '1.7' && to === '2.3');

function versionOn(machine: Machine, unit: UnitName): string | undefined {
  const process = machine.units[unit]?.process;
  return process?.fault ? undefined : process?.version;
}

/** The rule that a process broke by starting, if any. It is asked before the others have heard of that process. */
export function versionFault(
  datacenter: Datacenter,
  machine: Machine,
  unit: UnitName,
  former?: Unit,
): string | undefined {
  const version = versionOn(machine, unit);
  if (!version) return undefined;
  if (unit === 'etcd') return etcdFault(datacenter, machine, version);
  const wasRunning = former?.process && !former.process.fault;
  const needsDrain = (unit === 'kubelet' || unit === 'containerd') && seriesOf(former?.ran) !== seriesOf(version);
  if (wasRunning && needsDrain && !isDrained(datacenter, machine)) return `took ${unit} to ${version} without a drain`;
  const serverFault =
    unit === 'kube-apiserver' && (hopFault(datacenter, version, former) ?? dormantSkewFault(datacenter, version));
  if (unit === 'containerd' && skipsMinor(seriesOf(former?.ran), seriesOf(version)))
    return `took containerd from ${former?.ran} to ${version}`;
  return serverFault || skewFault(datacenter, machine, unit);
}

/** The only Node has nowhere to send its pods, and those of one that is not Ready never finish leaving. */
export function isDrained({ api: { nodes, pods }, apiServers }: Datacenter, { label, units }: Machine): boolean {
  // Until an API server is up, restored data still calls a Node Ready whose kubelet is stopped.
  const isReady = nodes[label]?.ready && (apiServers.size > 0 || units.kubelet?.process);
  if (!isReady || Object.keys(nodes).length === 1) return true;
  return nodes[label].drained === true && !pods.some((pod) => pod.node === label && isMovable(pod));
}

function hopFault({ api, lastSaved }: Datacenter, version: string, former?: Unit): string | undefined {
  if (api.minor === undefined) return undefined;
  const minor = minorOf(version);
  const skips = minor > api.minor && minor > minorOf(former?.ran) + 1;
  if (skips || Math.abs(minor - api.minor) > 1) return `made an API server skip a minor, to ${version}`;
  if (minor > api.minor && lastSaved?.api.minor !== api.minor)
    return `began the upgrade step to ${version} without a snapshot`;
  return undefined;
}

function skewFault({ machines }: Datacenter, machine: Machine, unit: UnitName): string | undefined {
  const isServer = unit === 'kube-apiserver';
  if (!isServer && !MAX_BEHIND[unit]) return undefined;
  for (const other of machines) {
    const [server, client] = isServer ? [machine, other] : [other, machine];
    const serving = versionOn(server, 'kube-apiserver');
    if (!serving) continue;
    for (const each of isServer ? (Object.keys(client.units) as UnitName[]) : [unit]) {
      const version = versionOn(client, each);
      if (!version || version === serving) continue;
      const behind = minorOf(serving) - minorOf(version);
      const most = MAX_BEHIND[each];
      // Controllers talk to their own host's API server, and the rest to whichever their load balancer lists.
      const talks =
        most === 1 ? client === server : client.units['garboard-haproxy']?.process?.backends.includes(server.ip);
      const breaks = each === 'kube-apiserver' ? Math.abs(behind) > 1 : most && talks && (behind < 0 || behind > most);
      if (breaks) return `left ${each} ${version} on ${client.label} with the API server ${serving} on ${server.label}`;
    }
  }
  return undefined;
}

function etcdFault(
  { clusters, lastSaved }: Datacenter,
  { data, bootstrap }: Machine,
  version: string,
): string | undefined {
  const cluster = data ? clusters.find(({ id }) => id === data.clusterId) : bootstrap ? clusters.at(-1) : undefined;
  const versions = cluster?.members.flatMap((member) => member.version ?? []) ?? [];
  const [minor, lowest] = [minorOf(version), Math.min(...versions.map((each) => minorOf(each)))];
  if (versions.length === 0 || minor === lowest) return undefined;
  if (minor !== lowest + 1) return `took a member of etcd 3.${lowest} to ${version}`;
  const early = versions.find((each) => minorOf(each) === lowest && patchOf(each) < ETCD_FLOORS[lowest]);
  if (early) return `took a member to ${version} while one runs ${early}`;
  const own = cluster?.members.find(({ id }) => id === data?.memberId);
  if (minor >= 7 && cluster && own && (own.snapshotIndex ?? 0) <= cluster.lastV2Index)
    return `started ${version} on a log with a v2 request after its last Raft snapshot`;
  const isFirst = versions.every((each) => minorOf(each) === lowest);
  if (isFirst && !versions.includes(lastSaved?.etcdVersion ?? ''))
    return `began the upgrade step to ${version} without a snapshot`;
  return undefined;
}
