import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { status, watchStatus } from '../../operations/read.ts';
import type { HostStatus, Status } from '../../plan/health/status.ts';
import { inSeconds, isoTime } from '../../util/time.ts';
import { count } from '../../util/words.ts';
import { statusLine } from '../output/status-line.ts';
import { harmless, interruption, type Paint, painterFor, print, printJson, table } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

const API_STATES: Record<Status['api']['state'], string> = {
  up: 'up',
  down: 'down',
  rejecting: "rejects hosts' credentials",
  unknown: 'in an unknown state',
};

export async function statusCommand(
  source: SiteSource,
  { json, oneline, watch }: { json?: boolean; oneline?: boolean; watch?: boolean },
): Promise<ExitCode> {
  const readerGone = new AbortController();
  process.stdout.on('error', () => readerGone.abort());
  const signal = AbortSignal.any([interruption(), readerGone.signal]);
  const loaded = await loadFrom(source, signal, 'login');
  const textOf = (report: Status): string =>
    oneline ? statusLine(report) : statusText(report, painterFor(process.stdout));
  if (watch)
    return watchStatus(loaded, { signal }, await watcher(textOf, oneline ? ' ' : '\n')).catch((error: unknown) => {
      if (!signal.aborted) throw error;
      return EXIT.done;
    });
  const report = await status(loaded, { signal });
  if (json) printJson(report);
  else print(textOf(report));
  return report.healthy ? EXIT.done : EXIT.failed;
}

/** A terminal is redrawn. A log gets only the reports that differ from the one before. */
async function watcher(textOf: (report: Status) => string, gap: string): Promise<(report: Status) => void> {
  const draw =
    process.stdout.isTTY && (await import('log-update')).createLogUpdate(process.stdout, { showCursor: true });
  let last = '';
  return (report) => {
    const [time, text] = [inSeconds(isoTime(Date.now())), textOf(report)];
    // The figures of the one-line form differ every time.
    const news = text.replace(/ \| problems=.*/, '');
    if (draw) draw(time + gap + text);
    else if (news !== last) print(time + gap + text);
    last = news;
  };
}

export function statusText(
  { site, uid, healthy, problems, notes, versions, hosts, etcd, api, backup }: Status,
  paint: Paint,
): string {
  // An unreachable host may have a cluster.
  const absence = hosts.every(({ reachable, awaited }) => reachable || awaited)
    ? 'not installed'
    : 'in an unknown state';
  const verdict = healthy ? paint('green', 'healthy') : paint('red', uid ? 'degraded' : absence);
  const good = (ok: boolean, yes: string, no: string): string => (ok ? paint('green', yes) : paint('red', no));
  const hostRow = ({ name, ip, roles, reachable, awaited, held, node, units, certificates }: HostStatus): string[] => {
    const [soonest] = certificates;
    const conditions = Object.values(units);
    const up = `${conditions.filter((condition) => condition === 'healthy').length}/${conditions.length}`;
    const running = reachable ? up : 'unreachable';
    const isHealthy = reachable && conditions.every((condition) => condition === 'healthy');
    return [
      name,
      ip,
      roles.join(','),
      awaited
        ? paint('yellow', 'not joined')
        : held
          ? paint('yellow', `${running},held`)
          : good(isHealthy, running, running),
      node ? good(node.ready, 'Ready', 'NotReady') + (node.cordoned ? ',cordoned' : '') : '-',
      harmless(node?.kubeletVersion || '-'),
      soonest ? (soonest.daysLeft < 0 ? paint('red', 'expired') : count(soonest.daysLeft, 'day')) : '-',
    ];
  };
  const members = etcd.members.map(({ name, id, healthy: up, state, learner, leader }) => [
    harmless(name),
    id ?? '-',
    learner ? 'learner' : leader ? 'leader' : 'voter',
    good(up, state, state),
  ]);
  const about = versions && [
    `Kubernetes ${versions.kubernetes}, etcd ${versions.etcd}, containerd ${versions.containerd}`,
    `API ${good(api.available, 'up', API_STATES[api.state])}, etcd ${good(etcd.quorum, 'has quorum', etcd.quorumIsKnown ? 'has no quorum' : 'in an unknown state')}, CoreDNS replicas: ${api.dnsReplicas ?? 'unknown'}`,
    backupText(backup),
  ];
  return [
    [`${paint('bold', `Cluster ${site}`)} is ${verdict}`, ...(about ?? [])].join('\n'),
    table([['HOST', 'IP', 'ROLES', 'UNITS', 'NODE', 'KUBELET', 'CERTIFICATES'], ...hosts.map(hostRow)]),
    members.length > 0 && table([['MEMBER', 'ID', 'ROLE', 'STATE'], ...members]),
    [
      ...problems.map((problem) => `${paint('red', 'Problem:')} ${harmless(problem)}`),
      ...notes.map((note) => `${paint('yellow', 'Note:')} ${harmless(note)}`),
    ].join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function backupText({ scheduled, lastGood, ageSeconds }: Status['backup']): string {
  if (lastGood === null)
    return scheduled ? 'Backups are scheduled, but no successful backup was found' : 'No backups are scheduled';
  const when = ageSeconds === null ? harmless(lastGood) : `${ageText(ageSeconds)} ago (${harmless(lastGood)})`;
  return `Last successful backup: ${when}${scheduled ? '' : '; no more are scheduled'}`;
}

function ageText(seconds: number): string {
  const minutes = Math.max(0, Math.floor(seconds / 60));
  if (minutes < 120) return count(minutes, 'minute');
  return minutes < 48 * 60 ? count(Math.floor(minutes / 60), 'hour') : count(Math.floor(minutes / 1440), 'day');
}
