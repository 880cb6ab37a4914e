import { expect, test } from 'vitest';
import { SALVAGE } from '../../../src/cluster/observed.ts';
import { findCauses } from '../../../src/diagnose/causes.ts';
import { parseGathered } from '../../../src/diagnose/evidence.ts';
import type { HistoryEntry } from '../../../src/run/history.ts';
import { explainFailure } from '../../../src/ssh/failures.ts';
import { df, EXITED, healthy, journal, NOW, RETRIED, STARTED, STARTING, STOPPED } from './fixtures.ts';

type Case = ReturnType<typeof healthy>;
type Fault = (state: Case) => unknown;

function causesAfter(...faults: Fault[]) {
  const state = healthy();
  for (const fault of faults) fault(state);
  return findCauses(state);
}
const codesAfter = (...faults: Fault[]) => causesAfter(...faults).map(({ code }) => code);

function unreachable(name: string, reason = 'Connection timed out'): Fault {
  return ({ observed }) => {
    delete observed.hosts[name];
    observed.unreachable[name] = { reason, hostKeyChanged: false };
  };
}
function section(name: string, ...parts: string[]): Fault {
  return ({ logs }) => (logs[name] = parts.join(''));
}
function recorded(fields: Partial<Case['record']>): Fault {
  return ({ record }) => Object.assign(record, fields);
}
function wiped(name: string): Fault {
  return ({ observed }) => Object.assign(observed.hosts[name], { etcdData: undefined, units: {} });
}
function alarm(name: string): Fault {
  return ({ observed }) => observed.etcd?.alarms.push(name);
}
function ran(...results: HistoryEntry['result'][]): Fault {
  const run = {
    runId: '1',
    operator: 'ada',
    command: 'apply --limit w1',
    garboard: '0.1.0',
    started: 'noon',
    steps: 1,
  };
  return ({ history }) => history.push(...results.map((result) => ({ ...run, result })));
}
const etcdLog = (...parts: string[]) => section('logs/etcd', ...parts);
const stopped: Fault = ({ cp1 }) => (cp1.units.etcd = { active: false, enabled: true, healthy: false });
const unwell: Fault = ({ cp1 }) => (cp1.units.etcd = { active: true, enabled: true, healthy: false });
const noQuorum: Fault = ({ observed }) => {
  observed.etcd = undefined;
  for (const { units } of Object.values(observed.hosts)) if (units.etcd) units.etcd.healthy = false;
};
const unmounted: Fault = ({ cp1 }) => (cp1.missingEtcdMount = '/var/lib/etcd');
const noRecord: Fault = ({ observed }) => Object.assign(observed, { cluster: undefined, hosts: {} });

const FLAG = 'etcd[7]: flag provided but not defined: -qouta';
const PANIC = 'etcd[7]: panic: page 5 is already freed';
const SLOW = 'etcd[7]: {"level":"warn","msg":"slow fdatasync","took":"1.4s"}';
const OOM = 'kernel: Out of memory: Killed process 7 (etcd)';
const PEER = 'etcd[7]: {"msg":"prober detected unhealthy status","error":"dial tcp 192.0.2.12:2380: i/o timeout"}';
const RESTARTED = journal(9000, STARTING, STARTED) + journal(30, ...STOPPED);

test('a healthy cluster has no cause', () => {
  expect(causesAfter()).toEqual([]);
});

test.each<[string, string, ...Fault[]]>([
  ['disk-full', '97% of its space', section('disk', df(97, '/'))],
  ['disk-full', '100% of its inodes', section('inodes', df(100, '/var/lib/etcd'))],
  ['disk-unmounted', '/var/lib/etcd on cp1', unmounted],
  ['clock-off', '90 s behind', ({ gathered }) => (gathered.cp2.clockOffset = -90_000)],
  ['certificates-lapsed', '1 certificate on cp1', ({ cp1 }) => (Object.values(cp1.files)[0].expires = NOW - 1)],
  ['ca-lapsed', 'garboard rotate ca', ({ record }) => (record.keys.expires = NOW - 1)],
  ['drift', 'apiserver.crt (edited)', ({ cp1 }) => (Object.values(cp1.files)[0].condition = 'edited')],
  ['out-of-memory', 'Killed process 7', section('logs/kernel', journal(60, OOM))],
  ['out-of-memory', 'Killed process 7', section('logs/kernel', journal(60, OOM).replace('+00:00', '+0000'))],
  ['slow-disk', '3 times', etcdLog(journal(60, SLOW, SLOW, SLOW))],
  ['peer-unreachable', 'from cp1 to 192.0.2.12', etcdLog(journal(10, PEER))],
  ['dns-loop', '/etc/resolv.conf', section('logs/coredns', '[FATAL] plugin/loop: Loop (127.0.0.1:1 -> :53) detected')],
  ['backup-failing', 'HTTP 403', ({ cp1 }) => (cp1.backup = { error: 'HTTP 403' })],
  ['unit-stopped', 'etcd on cp1', stopped, etcdLog(RESTARTED)],
  ['unit-stopped', 'etcd on cp1', stopped, etcdLog(journal(30, STARTING, STOPPED[0], EXITED, STOPPED[1]))],
  ['bad-flag', '-qouta', stopped, etcdLog(RESTARTED, journal(2, STARTING, FLAG, EXITED))],
  ['bad-flag', '-qouta', unwell, etcdLog(journal(3, STARTING, FLAG, EXITED, RETRIED), journal(1, STARTING))],
  ['port-in-use', '2379', stopped, etcdLog(journal(2, STARTING, 'etcd[7]: :2379: address already in use', EXITED))],
  ['unit-crashing', 'already freed', stopped, etcdLog(RESTARTED, journal(2, STARTING, PANIC, EXITED))],
  ['unit-crashing', 'already freed', stopped, etcdLog(RESTARTED, journal(2, STARTED, PANIC, EXITED))],
  ['no-space', 'garboard etcd defrag', alarm('NOSPACE')],
  ['corrupt', 'garboard apply', alarm('CORRUPT')],
  ['quorum-lost', '"garboard recover"', wiped('cp2'), wiped('cp3'), noQuorum],
  ['quorum-held', 'maintain cp1 --release', recorded({ held: ['cp1'] }), stopped, wiped('cp2'), noQuorum],
  ['no-data', 'garboard restore', wiped('cp1'), wiped('cp2'), wiped('cp3'), noQuorum],
  ['no-data', 'garboard restore', noRecord, ({ observed }) => (observed.rememberedUid = 'uid')],
  ['not-installed', 'garboard apply', noRecord],
])('%s is named, and alone: %s', (code, words, ...faults) => {
  const causes = causesAfter(...faults);
  expect(causes).toMatchObject([{ code }]);
  expect(JSON.stringify(causes)).toContain(words);
});

test.each<[string, ...Fault[]]>([
  ["a full disk that is not the cluster's", section('disk', df(100, '/media/cdrom'), df(89, '/'))],
  ['a clock that is a little off', ({ gathered }) => (gathered.cp2.clockOffset = 3000)],
  ['a pod at its own memory limit', section('logs/kernel', journal(9, 'kernel: Memory cgroup out of memory: Killed'))],
  ['trouble that is over', etcdLog(journal(7200, OOM, SLOW, SLOW, SLOW), journal(600, PEER))],
  ['a line whose head was cut off', etcdLog(`5000 ${PEER}\n`)],
  ['one slow write', etcdLog(journal(9, SLOW))],
  ['a bad flag in the log of a healthy unit', etcdLog(journal(9, STARTING, FLAG, EXITED))],
  ['a flag that was corrected', unwell, etcdLog(journal(9, STARTING, FLAG, EXITED, STOPPED[1], STARTING))],
  ['a crash long ago', unwell, etcdLog(journal(9000, STARTING, PANIC, EXITED, RETRIED, STARTING, STARTED))],
  ['a held host whose units are stopped', stopped, recorded({ held: ['cp1'] })],
  ['a quorum that garboard could not ask', ({ observed }) => (observed.etcd = undefined)],
  ['a failed run that a later one finished', ran('failed', 'done')],
  ['a refused run', ran('refused')],
  ['a host whose logs were not gathered', ({ gathered }) => delete gathered.cp1],
])('%s is no cause', (_, ...faults) => {
  expect(causesAfter(...faults)).toEqual([]);
});

test.each([
  ['host-key', 'WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!\nSHA256:abc'],
  ['no-sudo', 'sudo: a password is required'],
  ['ssh-denied', 'ops@192.0.2.13: Permission denied (publickey).'],
  ['ssh-refused', 'ssh: connect to host 192.0.2.13 port 22: Connection refused'],
  ['ssh-timeout', 'ssh: connect to host 192.0.2.13 port 22: No route to host'],
  ['silent-host', 'ssh: Could not resolve hostname cp3'],
])('an unreachable host is explained as %s', (code, stderr) => {
  expect(causesAfter(unreachable('cp3', explainFailure('192.0.2.13', stderr).message))).toMatchObject([
    { code, host: 'cp3' },
  ]);
});

test('with two members unreachable, bringing them back comes before recover', () => {
  expect(causesAfter(unreachable('cp2'), unreachable('cp3'), noQuorum).at(-1)).toMatchObject({
    code: 'quorum-lost',
    next: expect.stringMatching(/cp2, cp3 .*garboard recover --allow abandon-hosts$/),
  });
});

test.each<[string, ...Fault[]]>([
  ['a majority still has its data', wiped('cp3')],
  ['the data may be on a disk that is not mounted', wiped('cp1'), wiped('cp2'), wiped('cp3'), unmounted],
  ['the hosts that may have it are unreachable', wiped('cp1'), unreachable('cp2'), unreachable('cp3')],
  ['no host is reachable', noRecord, unreachable('cp1')],
])('neither recover nor restore is advised while %s', (_, ...faults) => {
  expect(JSON.stringify(causesAfter(...faults, noQuorum))).not.toMatch(/recover|restore|not-installed/);
});

test('a peer that is down is not also blamed on the network', () => {
  expect(codesAfter(etcdLog(journal(10, PEER)), unreachable('cp2'))).toEqual(['ssh-timeout']);
});

const restoring = (source: string, etcdClusterId?: string) =>
  recorded({ etcdClusterId, operation: { kind: 'restoring', token: 't', source, revisionBump: 1 } });

test.each<[string, ...Fault[]]>([
  ['apply', recorded({ operation: { kind: 'founding', token: 't' } })],
  ['apply', ({ record }) => (record.upgrade = { from: record.versions })],
  ['restore FILE', restoring('digest')],
  ['recover', restoring(SALVAGE)],
  ['apply', restoring('digest', 'restored')],
  ['rotate ca --allow restart-pods', recorded({ rotation: { what: 'ca', phase: 'trust' } })],
  ['rotate encryption-key', recorded({ rotation: { what: 'encryption-key', phase: 'switch' } })],
  ['maintain, with the same hosts and flags', recorded({ maintenance: { job: 'j', pending: ['cp2'] } })],
  ['reset --allow destroy-cluster', ({ cp1 }) => Object.assign(cp1.record ?? {}, { resetting: true })],
  ['apply --limit w1', ran('done', 'unfinished')],
  [
    'maintain w1 --run COMMAND --reboot',
    ran('failed'),
    ({ history }) => (history[0].command = 'maintain w1 --run --reboot'),
  ],
])('unfinished work is finished by: garboard %s', (command, ...faults) => {
  expect(causesAfter(...faults)).toMatchObject([
    { code: 'unfinished-operation', next: expect.stringMatching(`: garboard ${command}$`) },
  ]);
});

test('a cause comes before what it explains', () => {
  const crash = etcdLog(journal(2, STARTING, PANIC, EXITED));
  expect(codesAfter(stopped, crash, section('disk', df(100, '/')))).toEqual(['disk-full', 'unit-crashing']);
});

test.each([
  ['100.5', 0],
  ['110', 8000],
  ['90', -10_000],
  ['date hangs', 0],
])('a clock that read %s between 100 and 102 is off by %i ms', (clock, clockOffset) => {
  expect(parseGathered(`clock\t${clock}\0logs/etcd\ta\tb\n\0`, 100_000, 102_000)).toEqual({
    sections: { clock, 'logs/etcd': 'a\tb\n' },
    clockOffset,
  });
});

function measured(name: string, report: object): Fault {
  return ({ observed }) =>
    Object.assign(observed.hosts[name], { network: { faults: {}, peers: {}, probeSeconds: 60, ...report } });
}

test('what a daemon measures is a cause, unless the peer that it misses has only just come up', () => {
  const missing = measured('cp1', { peers: { cp2: 'none' } });
  expect(codesAfter(missing, measured('cp2', {}))).toEqual(['pods-unreachable']);
  expect(codesAfter(missing, measured('cp2', { probeSeconds: 1 }))).toEqual([]);
  expect(codesAfter(missing)).toEqual([]);
  expect(codesAfter(measured('cp1', { peers: { cp2: 'small-only' } }), measured('cp2', {}))).toEqual(['mtu-too-large']);
  const stopsForwarding: Fault = ({ observed }) => (observed.hosts.cp2.kernelGaps = ['net.ipv4.ip_forward']);
  expect(codesAfter(missing, measured('cp2', {}), stopsForwarding)).toEqual(['forwarding-off']);
  expect(causesAfter(measured('cp1', { faults: { policies: 'nft: no such file' } }))).toMatchObject([
    { code: 'rules-not-loaded', host: 'cp1', evidence: 'nft: no such file' },
  ]);
});
