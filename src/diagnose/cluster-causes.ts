import { isBootstrap, restoreIn, unfinishedOperations } from '../cluster/in-progress.ts';
import { rotateCommand } from '../cluster/key-changes.ts';
import type { Observed } from '../cluster/observed.ts';
import { checkAgreement, DAMAGE, damageOn } from '../plan/core/agreement.ts';
import { holdsOurData } from '../plan/core/context.ts';
import { membersOf } from '../plan/core/members.ts';
import { NO_SPACE_ADVICE } from '../plan/etcd/alarms.ts';
import { corruptionAdvice } from '../plan/health/etcd.ts';
import { isEtcd, isWorker, poolRoleOf } from '../schema/roles.ts';
import { isoTime } from '../util/time.ts';
import type { Cause, Evidence } from './evidence.ts';

const SSH_FAILURES: [sign: RegExp, code: string, what: string, next?: string][] = [
  [
    /host key/i,
    'host-key',
    'has an SSH host key that this machine does not trust',
    'If it was re-imaged, run ssh-keygen -R with its address, log in once to check and accept the new key, then: garboard apply',
  ],
  [
    /sudo/,
    'no-sudo',
    'accepts the SSH login, but the user cannot become root with sudo',
    'Give the user sudo, and set ssh.sudoPassword if sudo asks for a password.',
  ],
  [
    /Permission denied/,
    'ssh-denied',
    'rejects the SSH login',
    'Check ssh.user, and that your key is loaded in ssh-agent.',
  ],
  [/Connection refused/, 'ssh-refused', 'refuses SSH connections', 'Start sshd from its console, or correct ssh.port.'],
  [
    /timed out|No route to host|is unreachable/i,
    'ssh-timeout',
    'is unreachable: it is powered off, hung or disconnected from the network',
  ],
];

export function unreachableCauses({ observed }: Evidence): Cause[] {
  const held = observed.cluster?.record?.held ?? [];
  return Object.entries(observed.unreachable).map(([host, { reason }]) => {
    const [, code = 'silent-host', what = 'is unreachable', next = failedHostAdvice(observed, host)] =
      SSH_FAILURES.find(([sign]) => sign.test(reason)) ?? [];
    const message = `${host}${held.includes(host) ? ', which is held for maintenance,' : ''} ${what}`;
    return { code, host, message, evidence: reason, next };
  });
}

/** A host's roles may be needed, as etcd's odd number is, so only a worker among others can simply be dropped. */
function failedHostAdvice({ cluster }: Observed, name: string): string {
  const hosts = cluster?.record?.hosts ?? [];
  const host = hosts.find((each) => each.name === name);
  const first = 'Check its power and network, and try ssh -v. If it is permanently lost,';
  if (host?.roles.join() === 'worker' && hosts.some((other) => other !== host && isWorker(other)))
    return `${first} remove it from the site file, then: garboard apply --allow remove-host=${name}`;
  const elsewhere = host && poolRoleOf(host) ? '' : `, or give ${name} the ip of a blank machine in the site file`;
  return `${first} put a blank machine at its address${elsewhere}, then: garboard apply`;
}

export function authorityCauses({ observed: { cluster, now } }: Evidence): Cause[] {
  const expires = cluster?.record?.keys.expires;
  if (expires === undefined || expires > now) return [];
  const message = `a CA of the cluster expired on ${isoTime(expires)}`;
  const next = `Check this machine's clock. If the clock is correct, run: ${rotateCommand('ca')}`;
  return [{ code: 'ca-lapsed', host: null, message, next }];
}

export function etcdCauses({ observed }: Evidence): Cause[] {
  const { cluster, hosts, unreachable, etcd, rememberedUid } = observed;
  const cause = (code: string, message: string, next: string): Cause[] => [{ code, host: null, message, next }];
  const restore = 'garboard restore FILE, with the latest backup';
  if (!cluster?.record) {
    if (Object.keys(unreachable).length > 0) return [];
    return cluster || rememberedUid
      ? cause('no-data', "the cluster's record is missing from every control-plane and etcd host", restore)
      : cause('not-installed', 'no cluster is installed on any host', 'garboard apply');
  }
  const { uid, record } = cluster;
  const members = membersOf(record, observed);
  const split = checkAgreement(observed, members);
  if (split) return cause(split.code, split.message, split.fix);
  if (etcd) {
    const damaged = members.flatMap(({ name, damage }) =>
      damage
        ? {
            code: 'member-damaged',
            host: name,
            message: `etcd's data on ${name} ${DAMAGE[damage.kind]}`,
            evidence: damage.evidence,
            next: 'garboard apply',
          }
        : [],
    );
    const alarms = etcd.alarms.flatMap((alarm) =>
      alarm === 'NOSPACE'
        ? cause(
            'no-space',
            "etcd's database has reached its quota (NOSPACE alarm), so etcd rejects writes",
            NO_SPACE_ADVICE,
          )
        : cause(
            'corrupt',
            "the data of etcd's members is inconsistent (CORRUPT alarm), so etcd rejects writes",
            corruptionAdvice({ observed, members }),
          ),
    );
    return [...damaged, ...alarms];
  }

  const names = (record.voters.length > 0 ? record.voters : record.hosts.filter(isEtcd)).map(({ name }) => name);
  // An operation explains its own gaps, and a healthy member has a quorum although garboard could not ask it.
  if (isBootstrap(record) || restoreIn(record) || names.some((name) => hosts[name]?.units.etcd?.healthy)) return [];
  // The data may well be on the disk that is not mounted.
  if (names.some((name) => hosts[name]?.missingEtcdMount)) return [];
  const holders = names.filter(
    (name) => hosts[name] && holdsOurData({ uid, record }, hosts[name]) && !damageOn(hosts[name]),
  );
  const unknown = names.filter((name) => !hosts[name]);
  if (holders.length > names.length / 2) {
    const held = holders.filter((name) => record.held?.includes(name));
    if (holders.length - held.length > names.length / 2) return [];
    const message = `etcd has no quorum, because these members are held for maintenance: ${held.join(', ')}`;
    return cause('quorum-held', message, `garboard maintain ${held.join(' ')} --release`);
  }
  if (holders.length === 0 && unknown.length === 0)
    return cause('no-data', "etcd's data is missing or damaged on every host", restore);
  // Members that this machine cannot reach may still be healthy.
  if (holders.length === 0) return [];
  return cause(
    'quorum-lost',
    `etcd has lost quorum: only ${holders.length} of ${names.length} members ${holders.length > 1 ? 'are' : 'is'} reachable with intact data (${holders.join(', ')})`,
    unknown.length > 0
      ? `Bring ${unknown.join(', ')} back online if you can. If you cannot, run: garboard recover --allow abandon-hosts`
      : 'garboard recover',
  );
}

export function recordCauses({ observed: { cluster } }: Evidence): Cause[] {
  const message = "the cluster's record is missing or damaged on every reachable host, but etcd's data is intact";
  return cluster?.isRebuilt ? [{ code: 'record-lost', host: null, message, next: 'garboard apply' }] : [];
}

export function operationCauses({ observed, history }: Evidence): Cause[] {
  const last = history.at(-1);
  const unfinished = (what: string, command: string, evidence?: string): Cause => ({
    code: 'unfinished-operation',
    host: null,
    message: `${what} was started but has not finished`,
    evidence,
    next: `Unless it is still running, run it again: ${command}`,
  });
  const recorded = unfinishedOperations(observed).map(({ what, command }) => unfinished(what, command));
  if (recorded.length > 0 || !last || !['unfinished', 'failed', 'interrupted'].includes(last.result)) return recorded;
  // The history leaves the operator's command out. Pasted as it is, the next flag would be run in its place.
  const command = last.command.replace(/ --run(?= |$)/, ' --run COMMAND');
  return [unfinished(`the run by ${last.operator} at ${last.started}`, `garboard ${command}`, last.error)];
}
