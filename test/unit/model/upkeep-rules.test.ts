import { describe, expect, test } from 'vitest';
import { SALVAGE } from '../../../src/cluster/observed.ts';
import type { UnitName } from '../../../src/cluster/units.ts';
import { snapshotOf } from '../../model/backups.ts';
import type { Datacenter } from '../../model/datacenter.ts';
import { EtcdCluster } from '../../model/etcd.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { inUse } from '../../model/histories/journeys.ts';
import type { File } from '../../model/key-files.ts';
import { changeNode } from '../../model/kubernetes.ts';
import { startUnit } from '../../model/machine.ts';
import { Invariants } from '../../model/rules/invariants.ts';
import { restoreFault, waysToReplaced } from '../../model/rules/restore-rules.ts';
import { STACKED } from '../../model/sites.ts';
import { PATHS } from '../../model/tls.ts';

const VERSIONS = { kubernetes: '1.32.3', etcd: '3.5.19', containerd: '2.1.9' };

/** Restarts a unit on changed files, as a careless tool would. */
function restart(datacenter: Datacenter, host: string, unit: UnitName, changes: Record<string, Partial<File>>) {
  const machine = datacenter.machine(host);
  for (const [path, change] of Object.entries(changes))
    machine.files = { ...machine.files, [path]: { recipe: '', condition: 'intact', ...change } };
  new Invariants(datacenter, {}).across('a restart', () => startUnit(machine, unit, datacenter.clock.now), machine);
  datacenter.wait(5);
}

function upgrade(datacenter: Datacenter, host: string, unit: UnitName, version: string) {
  const binary = `/opt/garboard/any/${version}/${unit}`;
  restart(datacenter, host, unit, { [binary]: {}, [`/usr/local/bin/${unit}`]: { text: binary } });
}

const save = (datacenter: Datacenter) => (datacenter.lastSaved = snapshotOf(datacenter, datacenter.machine('cp1')));

describe('versions', () => {
  test.each([
    ['cp1', 'kube-apiserver', '1.34.3', 'skip a minor'],
    ['cp1', 'kube-apiserver', '1.33.1', 'without a snapshot'],
    ['cp1', 'kube-scheduler', '1.33.1', 'left kube-scheduler 1.33.1 on cp1 with the API server 1.32.3'],
    ['w1', 'kube-proxy', '1.33.1', 'left kube-proxy 1.33.1'],
    ['w1', 'kubelet', '1.31.1', 'without a drain'],
    ['w1', 'containerd', '2.2.4', 'without a drain'],
    ['cp1', 'etcd', '3.6.14', 'while one runs 3.5.19'],
    ['cp1', 'etcd', '3.7.1', 'took a member of etcd 3.5 to 3.7.1'],
  ] as const)('%s: %s going straight to %s is caught', async (host, unit, version, rule) => {
    const { datacenter } = await inUse(STACKED, VERSIONS);
    expect(() => upgrade(datacenter, host, unit, version)).toThrow(rule);
  });

  test('so is a second upgrade step before the first is finished', async () => {
    const { datacenter } = await inUse(STACKED, VERSIONS);
    save(datacenter);
    upgrade(datacenter, 'cp1', 'kube-apiserver', '1.33.1');
    save(datacenter);
    expect(() => upgrade(datacenter, 'cp1', 'kube-apiserver', '1.34.3')).toThrow(/left kube-.* 1.32.3/);
  });

  test('so is one cordon too many', async () => {
    const { datacenter, site } = await inUse(STACKED);
    const cordon = (name: string) =>
      new Invariants(datacenter, { site }).across('cp1: api cordon', () =>
        changeNode(datacenter.api, name, { cordonedBy: 'garboard' }),
      );
    cordon('w1');
    expect(() => cordon('w2')).toThrow('too many workers cordoned');
  });
});

describe('trust', () => {
  test.each([
    ['etcd', PATHS.etcdCa, { accepts: ['new'] }, /etcd\/ca.crt as loaded on cp1 rejects/],
    ['kube-apiserver', PATHS.apiServer, { presents: 'new' }, /kubelet on \w+ rejects the API server/],
    ['kube-apiserver', PATHS.tokenKey, { presents: 'new' }, /sa.pub as loaded/],
    ['kube-apiserver', PATHS.encryption, { presents: 'new', accepts: ['new', 'key-uid-1'] }, /encryption.yaml as/],
    ['kubelet', PATHS.kubeletClient, { presents: 'new' }, /rejects kubelet on cp1/],
  ])('%s restarting with a new %s alone is caught', async (unit, path, file, rule) => {
    const { datacenter } = await inUse(STACKED);
    datacenter.authoritiesMade++;
    expect(() => restart(datacenter, 'cp1', unit as UnitName, { [path]: file })).toThrow(rule);
  });

  test.each([
    [PATHS.tokenKey, PATHS.tokenPublicKeys, 'the token of the pod web-a'],
    [PATHS.encryption, PATHS.encryption, 'Secrets under key-uid-1'],
  ])('so is dropping the old %s while it is in use', async (signer, verifier, rule) => {
    const { datacenter } = await inUse({ cp1: 'cew' });
    datacenter.authoritiesMade++;
    const file = { presents: 'new', accepts: ['new'] };
    stopUnit(datacenter, 'cp1', 'kube-controller-manager');
    expect(() => restart(datacenter, 'cp1', 'kube-apiserver', { [signer]: file, [verifier]: file })).toThrow(rule);
  });
});

describe('restores', () => {
  test('a former ID, a revision that was seen, a lost write and a way to the old cluster are caught', async () => {
    const { datacenter } = await inUse(STACKED);
    const old = datacenter.etcd;
    const snapshot = snapshotOf(datacenter, datacenter.machine('cp1'));
    old.write();
    datacenter.survivors = ['cp1', 'cp2'];
    const fault = (id: string, acknowledged: number) => {
      datacenter.clusters = [old, Object.assign(new EtcdCluster(id, []), { acknowledged })];
      return restoreFault(datacenter, { source: SALVAGE, snapshot });
    };
    expect(fault(old.id, 1e9)).toMatch('the ID of a former one');
    expect(fault('new', old.acknowledged)).toMatch('a revision that a client has seen');
    expect(fault('new', 1e9)).toMatch('lost writes that cp1 had');
    datacenter.tamper('cp1', { cutFromOperator: true });
    expect(waysToReplaced(datacenter)).toContain('the load balancer on w1 leads to a replaced cluster on cp1');
  });
});
