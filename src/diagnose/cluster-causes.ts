import { isBootstrap, restoreIn, unfinishedOperations } from '../cluster/in-progress.ts';
import { rotateCommand } from '../cluster/key-changes.ts';
import type { Observed } from '../cluster/observed.ts';
import { checkAgreement, DAMAGE, damageOn } from '../plan/core/agreement.ts';
import { holdsOurData } from '../plan/core/context.ts';
import { membersOf } from '../plan/core/members.ts';
import { NO_SPACE_ADVICE } from '../plan/etcd/alarms.ts';
import { corruptionAdvice } from '../plan/health/etcd.ts';
import { isEtcd, isWorker, poolRoleOf } from '../schema/roles.ts';
import type { Cause, Evidence } from './evidence.ts';

const SILENCES: [sign: RegExp, code: string, what: string, next?: string][] = [
  [
    /host key/i,
    'host-key',
    'has an SSH host key that this machine does not trust',
    'If it was re-imaged, run ssh-keygen -R with its address, log in once to check and accept the new key, then: garboard apply',
  ],
  [
    /sudo/,
    'no-sudo',
    'lets the SSH user in, but not become root',
    'Give the user sudo, and set ssh.sudoPassword if it asks.',
  ],
  [/Permission denied/, 'ssh-denied', 'turns the SSH login down', 'Check ssh.user, and that your key is in the agent.'],
  [/Connection refused/, 'ssh-refused', 'refuses SSH connections', 'Start sshd from its console, or correct ssh.port.'],
  [/timed out|no answer within|No route to host|is unreachable/i, 'ssh-timeout', 'is off, hung or cut off'],
];

export function silenceCauses({ observed }: Evidence): Cause[] {
  const held = observed.cluster?.record?.held ?? [];
  return Object.entries(observed.unreachable).map(([host, { reason }]) => {
    const [, code = 'silent-host', what = 'does not answer', next = deadHostAdvice(observed, host)] =
      SILENCES.find(([sign]) => sign.test(reason)) ?? [];
    const message = `${host}${held.includes(host) ? ', which is held for maintenance,' : ''} ${what}`;
    return { code, host, message, evidence: reason, next };
  });
}

/** A host's roles may be needed, as etcd's odd number is, so only a worker among others can simply be dropped. */
function deadHostAdvice({ cluster }: Observed, name: string): string {
  const hosts = cluster?.record?.hosts ?? [];
  const host = hosts.find((each) => each.name === name);
  const first = 'Check its power and network, with ssh -v. If it is gone for good,';
  if (host?.roles.join() === 'worker' && hosts.some((other) => other !== host && isWorker(other)))
    return `${first} take it out of the site file, then: garboard apply --allow remove-host=${name}`;
  const elsewhere = host && poolRoleOf(host) ? '' : `, or give ${name} the ip of a blank machine in the site file`;
  return `${first} put a blank machine at its address${elsewhere}, then: garboard apply`;
}

export function authorityCauses({ observed: { cluster, now } }: Evidence): Cause[] {
  const expires = cluster?.record?.keys.expires;
  if (expires === undefined || expires > now) return [];
  const message = `a CA of the cluster expired on ${new Date(expires).toISOString()}`;
  const next = `Check this machine's clock. If it is right: ${rotateCommand('ca')}`;
  return [{ code: 'ca-lapsed', host: null, message, next }];
}

export function etcdCauses({ observed }: Evidence): Cause[] {
  const { cluster, hosts, unreachable, etcd, rememberedUid } = observed;
  const cause = (code: string, message: string, next: string): Cause[] => [{ code, host: null, message, next }];
  const restore = 'garboard restore FILE, with the latest backup';
  if (!cluster?.record) {
    if (Object.keys(unreachable).length > 0) return [];
    return cluster || rememberedUid
      ? cause('no-data', 'no control-plane or etcd host has a record of the cluster any more', restore)
      : cause('not-installed', 'no host has a cluster', 'garboard apply');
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
        ? cause('no-space', "etcd's database has reached its quota, and takes no writes", NO_SPACE_ADVICE)
        : cause(
            'corrupt',
            'etcd has found that its members differ, and takes no writes',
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
    const message = `etcd has no quorum while maintenance holds ${held.join(' and ')}`;
    return cause('quorum-held', message, `garboard maintain ${held.join(' ')} --release`);
  }
  if (holders.length === 0 && unknown.length === 0)
    return cause('no-data', "no host has etcd's data undamaged", restore);
  // Silent members may be running well, out of this machine's sight.
  if (holders.length === 0) return [];
  return cause(
    'quorum-lost',
    `etcd has lost its quorum: of ${names.length} members, only ${holders.join(' and ')} can be seen to have its data`,
    unknown.length > 0
      ? `Bring back ${unknown.join(', ')} if you can. If not: garboard recover --allow abandon-hosts`
      : 'garboard recover',
  );
}

export function recordCauses({ observed: { cluster } }: Evidence): Cause[] {
  const message = "the cluster's record is lost or damaged on every host that answers, and etcd's data is not";
  return cluster?.isRebuilt ? [{ code: 'record-lost', host: null, message, next: 'garboard apply' }] : [];
}

export function operationCauses({ observed, history }: Evidence): Cause[] {
  const last = history.at(-1);
  const unfinished = (what: string, command: string, evidence?: string): Cause => ({
    code: 'unfinished-operation',
    host: null,
    message: `${what} was begun and not finished`,
    evidence,
    next: `Unless it is still running, run it again: ${command}`,
  });
  const recorded = unfinishedOperations(observed).map(({ what, command }) => unfinished(what, command));
  if (recorded.length > 0 || !last || !['unfinished', 'failed', 'interrupted'].includes(last.result)) return recorded;
  // The history leaves the operator's command out. Pasted as it is, the next flag would be run in its place.
  const command = last.command.replace(/ --run(?= |$)/, ' --run COMMAND');
  return [unfinished(`the run by ${last.operator} at ${last.started}`, `garboard ${command}`, last.error)];
}
