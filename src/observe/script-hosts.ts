import type { HostState, Observed } from '../cluster/observed.ts';
import type { RecordedHost } from '../cluster/record.ts';
import { JOIN_SERVICE_UNIT } from '../components/index.ts';
import { joinsByScript } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { perObject } from '../util/memo.ts';
import type { Reading } from './readings.ts';

/** Those of the site, and those that only the record still lists. */
export function scriptHostsOf(site: Site, { cluster }: Observed): (SiteHost | RecordedHost)[] {
  const listed = new Set(site.hosts.map(({ name }) => name));
  const departed = (cluster?.record?.hosts ?? []).filter(({ name }) => !listed.has(name));
  return [...site.hosts, ...departed].filter(joinsByScript);
}

/** `reached` gathers, over a run, the hosts that were reachable. */
export function addScriptHosts(
  site: Site,
  observed: Observed,
  reports: Map<string, Reading>,
  reached: Set<string>,
): void {
  const joined = new Set(observed.cluster?.record?.hosts.flatMap((host) => (host.joined ? host.name : [])));
  const listed = new Set(site.hosts.map(({ name }) => name));
  for (const [name, report] of reports) {
    const hasNode = Object.hasOwn(observed.api?.nodes ?? {}, name);
    if ('state' in report) {
      observed.hosts[name] = asWorker(report.state);
      reached.add(name);
    } else if (!hasNode && !joined.has(name)) {
      observed.awaited = [...(observed.awaited ?? []), name];
    } else if (hasNode || listed.has(name) || !reached.has(name)) {
      // What is left is a host that this run has cleaned, of its agent too.
      observed.unreachable[name] = report;
    }
  }
}

/** Anyone with a join script can send a report, so it gets no say in what the cluster is or where it is served. */
const asWorker = perObject(({ record, units, ...state }: HostState): HostState => {
  const { etcd: _etcd, 'kube-apiserver': _api, [JOIN_SERVICE_UNIT]: _serve, ...own } = units;
  return {
    ...state,
    units: own,
    record: record && { ...record, cluster: undefined },
    unreadableRecord: state.unreadableRecord && { ...state.unreadableRecord, kind: 'invalid' },
  };
});
