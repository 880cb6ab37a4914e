import type { HostState } from '../../../src/cluster/observed.ts';
import type { ClusterRecord } from '../../../src/cluster/record.ts';
import type { Evidence } from '../../../src/diagnose/evidence.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { clusterWith } from '../render/fixtures.ts';

export const NOW = Date.parse('2030-03-01T12:00:00Z');
const NAMES = ['cp1', 'cp2', 'cp3'];
const ipOf = (name: string) => `192.0.2.1${name.at(-1)}`;

/** Lines as journalctl prints them, all from this many seconds ago. */
export function journal(secondsAgo: number, ...lines: string[]): string {
  const time = new Date(NOW - secondsAgo * 1000).toISOString().replace('.000Z', '+00:00');
  return lines.map((line) => `${time} cp1 ${line}\n`).join('');
}

export const STARTING = 'systemd[1]: Starting etcd.service - etcd...';
export const STARTED = 'systemd[1]: Started etcd.service - etcd.';
export const STOPPED = ['systemd[1]: Stopping etcd.service - etcd...', 'systemd[1]: Stopped etcd.service - etcd.'];
export const EXITED = 'systemd[1]: etcd.service: Main process exited, code=exited, status=1/FAILURE';
export const RETRIED = 'systemd[1]: etcd.service: Scheduled restart job, restart counter is at 3.';

export const df = (percent: number | '-', mount: string) =>
  `Filesystem 1048576-blocks Used Available Capacity Mounted on\n/dev/vda1 100 50 50 ${percent}${percent === '-' ? '' : '%'} ${mount}\n`;

export function recordWith(): ClusterRecord {
  const { versions, keys, network, api } = clusterWith();
  return {
    epoch: 1,
    serial: 1,
    garboard: '0.1.0',
    etcdClusterId: 'c1',
    voters: NAMES.map((name) => ({ name, ip: ipOf(name) })),
    hosts: NAMES.map((name) => ({ name, ip: ipOf(name), roles: ['control-plane', 'etcd'], ssh: {} })),
    abandoned: [],
    settings: { name: 'prod', network, api },
    versions,
    keys: { ...keys, expires: NOW + 3000 * DAY_MS },
  };
}

export function hostWith(name: string, cluster = recordWith()): HostState {
  const well = () => ({ active: true, enabled: true, healthy: true });
  return {
    facts: {
      machineId: name,
      bootId: name,
      kernel: '6.1.0',
      hasSystemd: true,
      cgroupV2: true,
      inContainer: false,
      resolvConf: '/etc/resolv.conf',
      hasNameserver: true,
      addresses: [ipOf(name)],
    },
    record: {
      version: 1,
      uid: 'uid',
      site: 'prod',
      host: { name, machineId: name, roles: ['control-plane', 'etcd'] },
      cluster,
    },
    trustedAuthorities: [],
    files: { '/etc/kubernetes/pki/apiserver.crt': { recipe: 'r', condition: 'intact', expires: NOW + DAY_MS } },
    occupied: [],
    units: { etcd: well(), kubelet: well() },
    missingTools: [],
    kernelGaps: [],
    etcdData: { clusterId: 'c1', memberId: name },
    hasEtcdBootstrap: false,
    backup: { lastGood: NOW },
  };
}

/** Three healthy hosts, for a test to break. `cp1`, `logs` and `record` are parts of the evidence. */
export function healthy() {
  const record = recordWith();
  const each = <Value>(make: (name: string) => Value) => Object.fromEntries(NAMES.map((name) => [name, make(name)]));
  const evidence: Evidence = {
    observed: {
      now: NOW,
      hosts: each((name) => hostWith(name, record)),
      unreachable: {},
      formerAddresses: {},
      cluster: { uid: 'uid', name: 'prod', record },
      hasKeys: true,
      lockedVersions: {},
      etcd: { clusterId: 'c1', leaderId: 'cp1', members: [], alarms: [] },
      errors: {},
    },
    gathered: each(() => ({
      sections: { disk: df(40, '/'), inodes: df('-', '/'), 'logs/etcd': journal(9000, STARTING, STARTED) },
      clockOffset: 0,
    })),
    history: [],
  };
  return { ...evidence, record, cp1: evidence.observed.hosts.cp1, logs: evidence.gathered.cp1.sections };
}
