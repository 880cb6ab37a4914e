import type { HostState, Observed } from '../cluster/observed.ts';
import { UNIT_NAMES } from '../desired/units.ts';
import { damageOn } from '../plan/core/agreement.ts';
import { hostPort } from '../util/ip.ts';
import { HOUR_MS, MINUTE_MS } from '../util/time.ts';
import { count } from '../util/words.ts';
import type { Cause, Gathered } from './evidence.ts';
import { lastRun, linesSince } from './logs.ts';

interface HostEvidence extends Gathered {
  name: string;
  state: HostState;
  /** By the host's clock, as its log is. */
  now: number;
  /** Its units are stopped on purpose. */
  isHeld: boolean;
}

type HostCause = Omit<Cause, 'host'>;
type Rule = (host: HostEvidence, observed: Observed) => HostCause[];

const MAX_SKEW_MS = 5000;
/** The kubelet starts to evict pods here. */
const FULL_PERCENT = 90;
/** One slow write proves nothing. */
const SLOW_WRITES = 3;
const OUR_MOUNTS = /^\/(var(\/log|\/lib(\/(etcd|kubelet|containerd|garboard))?)?|opt|etc|run)?$/;
const BAD_FLAG =
  /unknown (shorthand )?flag|flag provided but not defined|invalid argument .* for .* flag|invalid (boolean )?value .* for (flag )?-|unrecognized feature gate/;
const PORT_IN_USE = /address already in use/i;

const diskFull: Rule = ({ name, sections }) =>
  (['disk', 'inodes'] as const).flatMap((kind) =>
    (sections[kind] ?? '').split('\n').flatMap((line): HostCause[] => {
      const [, percent, mount = ''] = /\s(\d+)% +(\/.*)$/.exec(line) ?? [];
      if (!OUR_MOUNTS.test(mount) || Number(percent) < FULL_PERCENT) return [];
      const message = `${mount} on ${name} has used ${percent}% of its ${kind === 'disk' ? 'space' : 'inodes'}`;
      return [{ code: 'disk-full', message, evidence: line, next: 'Free some space there, then: garboard apply' }];
    }),
  );

const diskUnmounted: Rule = ({ name, state: { missingEtcdMount: mount } }) =>
  when(mount, {
    code: 'disk-unmounted',
    message: `${mount} on ${name} should hold etcd's data, but is not mounted`,
    next: 'Mount it, then: garboard apply',
  });

const clockOff: Rule = ({ name, clockOffset }) =>
  when(Math.abs(clockOffset) > MAX_SKEW_MS, {
    code: 'clock-off',
    message: `the clock of ${name} is ${Math.round(Math.abs(clockOffset) / 1000)} s ${clockOffset > 0 ? 'ahead of' : 'behind'} this machine's`,
    next: 'On the machine whose clock is wrong, run: timedatectl set-ntp true',
  });

const expiredCertificates: Rule = ({ name, state }, { now }) => {
  const expired = Object.entries(state.files).filter(([, { expires }]) => expires !== undefined && expires <= now);
  return when(expired.length > 0, {
    code: 'certificates-lapsed',
    message: `${count(expired.length, 'certificate')} on ${name} expired`,
    evidence: expired.map(([path]) => path).join(', '),
    next: 'garboard apply',
  });
};

const unitDown: Rule = ({ name, state, sections, now, isHeld }) =>
  UNIT_NAMES.flatMap((unit): HostCause[] => {
    const status = state.units[unit];
    if (!status || status.healthy || isHeld || (unit === 'etcd' && damageOn(state))) return [];
    const run = lastRun(sections[`logs/${unit}`], now);
    const find = (sign: RegExp): string | undefined => run.findLast((line) => sign.test(line));
    const [flag, port, exit] = [find(BAD_FLAG), find(PORT_IN_USE), find(/Main process exited/)];
    const found = (code: string, what: string, evidence: string | undefined, next: string): HostCause[] => [
      { code, message: `${unit} on ${name} ${what}`, evidence, next },
    ];
    if (flag)
      return found(
        'bad-flag',
        'exits because of an invalid flag',
        flag,
        'Correct it under components in the site file, then: garboard apply',
      );
    if (port)
      return found(
        'port-in-use',
        'cannot listen on its port: the address is already in use',
        port,
        'Stop the process that uses the port (find it with ss -ltnp on that host), then: garboard apply',
      );
    if (status.hung)
      return found('unit-hung', 'is running, but does not respond to requests', undefined, 'garboard apply');
    const read = `Read hosts/${name}/logs/${unit}.txt in the archive, fix the cause, then: garboard apply`;
    if (exit && !find(/systemd\[1\]: Stopping /)) {
      const own = run.slice(0, run.lastIndexOf(exit)).filter((line) => !line.includes('systemd[1]:'));
      const lastWords = own.find((line) => /: (panic|fatal error): /.test(line)) ?? own.at(-1);
      return found('unit-crashing', 'has crashed', lastWords ?? exit, read);
    }
    if (!status.active) return found('unit-stopped', 'is stopped', undefined, 'garboard apply');
    return [];
  });

const drift: Rule = ({ name, state }) => {
  const changed = Object.entries(state.files).filter(([, { condition }]) => condition !== 'intact');
  return when(changed.length > 0, {
    code: 'drift',
    message: `files on ${name} were changed by hand`,
    evidence: changed.map(([path, { condition }]) => `${path} (${condition})`).join(', '),
    next: 'garboard plan shows the changes, and garboard apply reverts them.',
  });
};

const outOfMemory: Rule = ({ name, sections, now }) => {
  // A pod that meets its own limit is "Memory cgroup out of memory", and no fault of the host.
  const evidence = Object.entries(sections)
    .flatMap(([section, text]) => (section.startsWith('logs/') ? linesSince(text, now - HOUR_MS) : []))
    .findLast((line) => /kernel: Out of memory: Kill|systemd\[1\]: .*(killed by the OOM killer|'oom-kill')/.test(line));
  return when(evidence, {
    code: 'out-of-memory',
    message: `${name} ran out of memory within the last hour`,
    evidence,
    next: 'Give it more memory, or set memory limits on its pods.',
  });
};

const slowDisk: Rule = ({ name, sections, now }) => {
  const slow = linesSince(sections['logs/etcd'], now - HOUR_MS).filter((line) => /slow fdatasync|slow disk/.test(line));
  return when(slow.length >= SLOW_WRITES, {
    code: 'slow-disk',
    message: `the disk under etcd on ${name} was too slow ${slow.length} times within the last hour`,
    evidence: slow.at(-1),
    next: 'Give etcd a fast disk of its own, or stop other processes that write to this disk.',
  });
};

const peersUnreachable: Rule = ({ name, sections, now }, { cluster, hosts }) => {
  const failures = linesSince(sections['logs/etcd'], now - 2 * MINUTE_MS).filter((line) =>
    /i\/o timeout|no route to host|network is unreachable/.test(line),
  );
  const { clientPort = 2379, peerPort = 2380 } = (cluster?.record?.settings.etcd ?? {}) as Record<string, number>;
  // A peer that is down has a cause of its own.
  const peers = (cluster?.record?.voters ?? []).filter(
    (peer) => peer.name !== name && hosts[peer.name]?.units.etcd?.active,
  );
  return peers.flatMap((peer) => {
    const evidence = failures.findLast((line) => line.includes(`dial tcp ${hostPort(peer.ip, peerPort)}`));
    return when(evidence, {
      code: 'peer-unreachable',
      message: `etcd on ${name} cannot reach ${peer.name}, although etcd is running there`,
      evidence,
      next: `Open TCP ports ${clientPort} and ${peerPort} from ${name} to ${peer.ip}, and check the routes between them.`,
    });
  });
};

const dnsLoop: Rule = ({ name, state, sections }) => {
  const evidence = sections['logs/coredns']?.split('\n').findLast((line) => line.includes('plugin/loop: Loop'));
  return when(evidence, {
    code: 'dns-loop',
    message: `CoreDNS on ${name} forwards queries to itself`,
    evidence,
    next: `Set an upstream DNS server in ${state.facts.resolvConf} on that host, then: kubectl -n kube-system rollout restart deployment coredns`,
  });
};

const backupFailing: Rule = ({ name, state }) =>
  when(state.backup?.error, {
    code: 'backup-failing',
    message: `the last scheduled backup on ${name} failed`,
    evidence: state.backup?.error,
    next: state.backup?.noRoom
      ? 'Free some space, or set backup.folder or a lower etcd.quota. The schedule tries again by itself.'
      : 'Repair the backup target, or correct the key backup in the site file. To try it again: garboard apply',
  });

const nodeDeleted: Rule = ({ name, state, isHeld }, { api }) =>
  when(api && !api.nodes[name] && state.units.kubelet?.healthy && !isHeld, {
    code: 'node-missing',
    message: `the kubelet on ${name} is running, but the API has no Node with that name`,
    next: 'garboard apply',
  });

/** In the order in which one explains the next. */
export const HOST_RULES: Rule[] = [
  diskUnmounted,
  diskFull,
  clockOff,
  expiredCertificates,
  outOfMemory,
  peersUnreachable,
  drift,
  unitDown,
  nodeDeleted,
  slowDisk,
  dnsLoop,
  backupFailing,
];

function when(sign: boolean | string | undefined, cause: HostCause): HostCause[] {
  return sign ? [cause] : [];
}
