import { expect, test } from 'vitest';
import { NO_SETTINGS } from '../../src/cluster/host-settings.ts';
import type { HostRecord } from '../../src/cluster/record.ts';
import type { Host } from '../../src/host/host.ts';
import type { DesiredFile } from '../../src/render/desired.ts';
import { secretFile, textFile } from '../../src/render/files.ts';
import { unitFile, unitPath } from '../../src/render/unit-file.ts';
import { UNKNOWN_MODULE } from '../model/host.ts';
import { CRASH } from '../model/unit-text.ts';

/** One blank host, cp1. */
export interface Rig {
  /** Each call is another run's way to it. */
  connect(): Promise<Host>;
  edit(path: string): Promise<unknown>;
  remove(path: string): Promise<unknown>;
  /** Stops a unit's process, as by hand. */
  stop(unit: string): Promise<unknown>;
  powerCycle(): Promise<void>;
}

// Any declared unit would do. This one is healthy while its runtime folder exists, so it needs no cluster.
const UNIT = 'garboard-health';
const unitWith = (flags = {}) =>
  unitFile(UNIT, {
    description: 'Sleeps',
    command: ['/bin/sleep', 'infinity'],
    flags,
    service: [`RuntimeDirectory=${UNIT}`],
  });
const CONFIG = textFile('/etc/garboard/sample.conf', 'a "b" $c\n');
const SECRET = secretFile('/etc/garboard/sample.key', 'hush\n');
const RECORD: HostRecord = {
  version: 2,
  uid: 'uid',
  site: 'lab',
  host: { name: 'cp1', machineId: 'id', roles: ['worker'] },
};

const holder = (runId: string) => ({ runId, operator: 'ada@desk', command: 'apply', since: '2030-01-01T00:00:00Z' });

/** What the planner and the runner count on. The tests run in order, on the model and on a real host alike. */
export function testHostContract(rig: Rig) {
  let host: Host;
  let lease;
  const state = async () => (await host.inspect()).state;
  const unit = async () => (await state()).units[UNIT];
  const write = (files: DesiredFile[], readers = []) =>
    host.writeFiles(
      files.map((file) => ({ file, text: file.content.text })),
      readers,
    );
  const expectHealthy = async () => {
    let reading = await host.watchUnit(UNIT, 10);
    for (let tries = 0; !reading.healthy && tries < 20; tries++) reading = await host.watchUnit(UNIT, 1);
    expect(reading.healthy).toBe(true);
  };

  test('a blank host has facts, and nothing of garboard', async () => {
    host = await rig.connect();
    expect(await state()).toMatchObject({
      facts: { hasSystemd: true, packageManager: 'apt', machineId: expect.stringMatching(/./) },
      record: undefined,
      unreadableRecord: undefined,
      keysDigest: undefined,
      etcdData: undefined,
      images: undefined,
      hasEtcdBootstrap: false,
      trustedAuthorities: [],
    });
    expect([(await state()).files, (await state()).units, await host.readHistory()]).toEqual([{}, {}, '']);
  });

  test('nothing changes without the lock, which one run holds at a time', async () => {
    await expect(host.writeRecord(RECORD)).rejects.toMatchObject({ code: 'lock-lost' });
    lease = await host.lock(holder('first'));
    expect(lease.isHeld()).toBe(true);
    const other = await rig.connect();
    expect(await other.lock(holder('second'))).toMatchObject({ heldBy: { operator: 'ada@desk', command: 'apply' } });
    await expect(other.writeRecord(RECORD)).rejects.toMatchObject({ code: 'lock-lost' });
    expect((await state()).record).toBeUndefined();
  });

  test('a host keeps a history only once it has a record, and both read back', async () => {
    await host.writeHistory('lost');
    expect(await host.readHistory()).toBe('');
    await host.writeRecord(RECORD);
    await host.writeHistory('kept');
    expect([(await state()).record, await host.readHistory()]).toEqual([RECORD, 'kept']);
  });

  test('lines of credentials are added and dropped, and the others stay', async () => {
    await host.updateCredentials(['a', 'b'], []);
    await host.updateCredentials(['c'], ['a']);
    expect((await host.readCredentials()).trim().split('\n')).toEqual(['b', 'c']);
  });

  test('a file reads back with its recipe, and with its text unless that is secret', async () => {
    await write([CONFIG, SECRET]);
    expect((await state()).files).toMatchObject({
      [CONFIG.path]: { recipe: CONFIG.recipe, condition: 'intact', text: CONFIG.content.text },
      [SECRET.path]: { recipe: SECRET.recipe, condition: 'intact', text: undefined },
    });
  });

  test('a file that is edited or deleted by hand is drift, until it is written again', async () => {
    const conditions = async () => {
      const { files } = await state();
      return [CONFIG, SECRET].map(({ path }) => files[path].condition);
    };
    await rig.edit(CONFIG.path);
    await rig.remove(SECRET.path);
    expect(await conditions()).toEqual(['edited', 'deleted']);
    await write([CONFIG, SECRET]);
    expect(await conditions()).toEqual(['intact', 'intact']);
  });

  test('a unit is started with a digest, and is healthy with it only once its inputs are kept', async () => {
    await write([unitWith()], [UNIT]);
    expect(await unit()).toMatchObject({ active: false, enabled: false, healthy: false, startedWith: undefined });
    await expect(host.runUnit(UNIT, 'reload', 'good')).rejects.toMatchObject({ code: 'command-failed' });
    await host.runUnit(UNIT, 'start', 'good');
    await expectHealthy();
    expect(await unit()).toMatchObject({
      active: true,
      enabled: true,
      healthy: true,
      startedWith: 'good',
      healthyWith: undefined,
    });
    await host.keepInputs(UNIT, 'good', [unitPath(UNIT)]);
    expect((await unit()).healthyWith).toBe('good');
  });

  test('writing an input leaves the unit running, and its restart planned', async () => {
    await write([unitWith({ 'no-such-flag': CRASH })], [UNIT]);
    expect(await unit()).toMatchObject({ healthy: true, startedWith: undefined, healthyWith: 'good' });
  });

  test('a unit that keeps exiting is counted, its log says why, and rolling back brings its former files', async () => {
    await host.runUnit(UNIT, 'restart', 'bad');
    let reading = await host.watchUnit(UNIT, 2);
    for (let tries = 0; reading.restarts < 2 && tries < 100; tries++) reading = await host.watchUnit(UNIT, 2);
    expect(reading.restarts).toBeGreaterThan(1);
    expect(await host.unitLog(UNIT)).toContain('no-such-flag');
    await host.rollBack(UNIT);
    await expectHealthy();
    expect(await unit()).toMatchObject({ startedWith: 'good', healthyWith: 'good' });
    expect((await state()).files[unitPath(UNIT)]).toMatchObject({ recipe: unitWith().recipe, condition: 'intact' });
  });

  test('a unit that is paused or stopped by hand stays enabled, and one that garboard stops does not', async () => {
    await host.pauseUnit(UNIT, true);
    expect(await unit()).toMatchObject({ active: false, enabled: true });
    await host.pauseUnit(UNIT, false);
    await expectHealthy();
    await rig.stop(UNIT);
    expect(await unit()).toMatchObject({ active: false, enabled: true, healthy: false });
    await host.stopUnits([UNIT]);
    expect(await unit()).toMatchObject({ active: false, enabled: false, healthyWith: 'good' });
  });

  test('a power cut frees the lock and changes the boot ID, and an enabled unit comes back', async () => {
    await host.runUnit(UNIT, 'start', 'good');
    const { bootId, machineId } = (await state()).facts;
    await rig.powerCycle();
    host = await rig.connect();
    await expectHealthy();
    const { facts, record } = await state();
    expect([facts.bootId === bootId, facts.machineId, record]).toEqual([false, machineId, RECORD]);
    lease = await host.lock(holder('third'));
    expect(lease.isHeld()).toBe(true);
  });

  test("etcd's bootstrap file comes and goes", async () => {
    await host.setEtcdBootstrap('ETCD_INITIAL_CLUSTER_STATE=existing\n');
    expect((await state()).hasEtcdBootstrap).toBe(true);
    await host.setAsideEtcdData();
    expect((await state()).hasEtcdBootstrap).toBe(false);
  });

  test("the site's own settings are applied together or not at all, and are noted", async () => {
    const file = textFile('/etc/sample/own.conf', 'own\n', 0o644);
    const configure = (applied, files: DesiredFile[], dropped: string[] = []) =>
      host.configure(
        {
          kind: 'configure-host',
          changes: files.map((each) => ({ file: each })),
          applied,
          restarts: [],
          dropped: { files: dropped, sysctls: [], modules: [] },
        },
        files.map((each) => ({ file: each, text: each.content.text })),
      );
    const applied = { ...NO_SETTINGS, files: { [file.path]: { recipe: file.recipe, restart: [] } } };
    const seen = async () => state().then(({ settings, files }) => [settings, files[file.path]?.text]);
    await expect(configure({ ...applied, modules: [UNKNOWN_MODULE] }, [file])).rejects.toMatchObject({
      code: 'command-failed',
    });
    expect(await seen()).toEqual([undefined, undefined]);
    await configure(applied, [file]);
    expect(await seen()).toEqual([applied, 'own\n']);
    await configure(NO_SETTINGS, [], [file.path]);
    expect(await seen()).toEqual([undefined, undefined]);
  });

  test("an operator's command that fails is an error, and images need containerd", async () => {
    await host.runCommand('true');
    await expect(host.runCommand('false')).rejects.toMatchObject({ code: 'command-failed' });
    await expect(host.loadImages([{ name: 'app:1', archive: CONFIG.path }])).rejects.toMatchObject({
      code: 'command-failed',
    });
  });

  test('a host with no backups lists none, and one that cannot make any says so unless that is tolerated', async () => {
    expect(await host.listBackups(['/var/lib/garboard/backups', '/srv/my "backups"'])).toEqual([]);
    await expect(host.ensureBackup()).rejects.toMatchObject({ code: 'command-failed' });
    await expect(host.tryBackup('target', 'no-room')).rejects.toMatchObject({ code: 'command-failed' });
    expect((await state()).triedBackupTarget).toBeUndefined();
    await host.tryBackup('target', 'failure');
    expect(await state()).toMatchObject({ triedBackupTarget: 'target', defaultBackups: [] });
    await host.deleteDefaultBackups('uid');
    expect(await state()).toMatchObject({ triedBackupTarget: undefined, backup: undefined });
  });

  test('pruning takes the named units and files, and cleaning all else', async () => {
    await host.prune([UNIT], [unitPath(UNIT), SECRET.path]);
    expect([Object.keys((await state()).files), (await state()).units]).toEqual([[CONFIG.path], {}]);
    await host.clean({ kind: 'clean-host', etcdData: 'leave', deletes: 'nothing' });
    const { files, record } = await state();
    expect([files, record, await host.readHistory(), await host.readCredentials()]).toEqual([{}, undefined, '', '']);
  });

  test('once the lock is released, the run can change nothing and another can take it', async () => {
    await lease.release();
    expect(await (await rig.connect()).lock(holder('fourth'))).toHaveProperty('release');
    await expect(host.writeRecord(RECORD)).rejects.toMatchObject({ code: 'lock-lost' });
  });
}
