import { expect, test } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../../src/util/time.ts';
import { differences } from '../../../model/rules/verdicts.ts';
import { ONE_HOST, SEPARATE, STACKED, withArgs } from '../../../model/sites.ts';
import { heldOn } from '../../../model/unattended/certificates.ts';
import { Fleet } from '../../../model/unattended/fleet.ts';
import { applyCommand, carryOut, rotateCommand } from '../../../model/unattended/operators.ts';
import {
  FIVE,
  fragmentedWithMemberDown,
  ONE_WITH_WORKERS,
  removedBehindPartition,
  wrongClocks,
} from '../../../model/unattended/stories.ts';
import { bloat } from '../../../model/unattended/troubles.ts';
import { runYears } from '../../../model/unattended/years.ts';

const QUOTA = 2 ** 31;

const invalidOn = ({ datacenter, lifetimeMs, now }: Fleet) =>
  datacenter.machines
    .filter((machine) => heldOn(machine, lifetimeMs).some(({ starts, expires }) => starts > now || expires <= now))
    .map(({ label }) => label);

const faultOn = ({ daemons, datacenter }: Fleet, name: string) => daemons.get(datacenter.machine(name))?.pass.fault;

const toldOf = ({ receiver }: Fleet) => receiver.messages.map(({ key, isFiring }) => `${isFiring ? '+' : '-'}${key}`);

async function power(fleet: Fleet, how: 'powerOn' | 'powerOff', names: string[], ms: number) {
  for (const name of names) fleet.datacenter[how](name);
  fleet.note(how);
  await fleet.pass(ms);
}

test('a month of troubles and runs keeps every rule', async () => {
  const counts = await runYears({ seed: 1, layout: STACKED, lifetimeMs: DAY_MS, spanMs: 30 * DAY_MS, episodes: 4 });
  expect(counts.renewals).toBeGreaterThan(100);
});

test.each([
  ['one host', ONE_HOST],
  ['stacked', STACKED],
  ['separate', SEPARATE],
])('a cluster that was off past its certificates comes back by itself: %s', async (_name, layout) => {
  const fleet = await Fleet.installed(layout, DAY_MS);
  const names = Object.keys(layout);
  await fleet.pass(DAY_MS);
  await power(fleet, 'powerOff', names, 3 * DAY_MS);
  expect(invalidOn(fleet)).toEqual(names);
  await power(fleet, 'powerOn', names, MINUTE_MS);
  expect([invalidOn(fleet), differences(fleet.scenario)]).toEqual([[], []]);
  expect((await fleet.scenario.plan()).steps).toEqual([]);
});

test('a single signer whose workers stay off renews its own certificates once it has listened for them', async () => {
  const fleet = await Fleet.installed(ONE_WITH_WORKERS, DAY_MS);
  await power(fleet, 'powerOff', ['cp1', 'w1', 'w2'], 3 * DAY_MS);
  await power(fleet, 'powerOn', ['cp1'], 20 * MINUTE_MS);
  expect(invalidOn(fleet)).toEqual(['w1', 'w2']);
});

test('a host that was off past its certificates comes back, and each alert is told once and ended once', async () => {
  const fleet = await Fleet.installed(STACKED, DAY_MS);
  await power(fleet, 'powerOff', ['cp1'], 3 * DAY_MS);
  await power(fleet, 'powerOn', ['cp1'], HOUR_MS);
  expect([invalidOn(fleet), differences(fleet.scenario)]).toEqual([[], []]);
  const alerts = ['ControlPlaneDown cp1', 'EtcdMemberDown cp1', 'RenewalFailed cp1'];
  expect(toldOf(fleet).sort()).toEqual(['+', '-'].flatMap((sign) => alerts.map((alert) => sign + alert)));
});

test('an alert waits for a webhook that is down', async () => {
  const fleet = await Fleet.installed(STACKED, 365 * DAY_MS);
  fleet.receiver.isDown = true;
  await power(fleet, 'powerOff', ['cp2'], HOUR_MS);
  fleet.receiver.isDown = false;
  await power(fleet, 'powerOff', [], HOUR_MS);
  expect(toldOf(fleet)).toEqual(['+EtcdMemberDown cp2', '+ControlPlaneDown cp2']);
});

test('routine runs raise no alert', async () => {
  const fleet = await Fleet.installed(STACKED, 365 * DAY_MS);
  fleet.scenario.edit({ w3: 'w' });
  for (const command of [applyCommand(fleet), rotateCommand(fleet, 'certificates'), rotateCommand(fleet, 'ca')]) {
    expect((await carryOut(fleet, command)).status).toBe('done');
    await fleet.pass(200 * DAY_MS);
  }
  expect(toldOf(fleet)).toEqual([]);
});

test('a removed host gets nothing, even from a signer that missed its removal', async () => {
  const fleet = await removedBehindPartition();
  expect([...fleet.referee.removed].map(({ label }) => label)).toEqual(['w2']);
  expect(invalidOn(fleet)).toEqual(['w2']);
  expect(faultOn(fleet, 'w2')).toMatch(/cp1: its record does not list w2.*cp3: its record is older than that of cp1/);
});

test('a removed control-plane host that boots again signs nothing for itself, and tells nobody', async () => {
  const fleet = await Fleet.installed(STACKED, DAY_MS);
  fleet.datacenter.powerOff('cp1');
  fleet.scenario.edit({ cp1: '', cp4: 'ce' });
  await carryOut(fleet, applyCommand(fleet));
  const told = toldOf(fleet);
  await power(fleet, 'powerOn', ['cp1'], 2 * DAY_MS);
  expect([invalidOn(fleet), toldOf(fleet)]).toEqual([['cp1'], told]);
  expect(faultOn(fleet, 'cp1')).toContain('it has been removed from the cluster');
});

test.each([
  ['one of three jumps', STACKED, ['cp1'], [], false, ['cp1']],
  ['two of five jump while two are off', FIVE, ['cp1', 'cp2'], ['cp4', 'cp5'], false, []],
  ['two of five boot with a wrong time while two are off', FIVE, ['cp1', 'cp2'], ['cp4', 'cp5'], true, []],
  ['the only signer boots with a wrong time', ONE_WITH_WORKERS, ['cp1'], [], true, []],
])('no certificate is dated by a wrong clock: %s', async (_name, layout, wrong, off, reboots, renewed) => {
  const fleet = await wrongClocks(layout, wrong, off, reboots);
  expect(fleet.receiver.firing()).toContain('ClockWrong cp1');
  expect(wrong.filter((name) => !invalidOn(fleet).includes(name))).toEqual(renewed);
});

test("a run waits for a daemon's lock", async () => {
  const fleet = await Fleet.installed(STACKED, DAY_MS);
  bloat(fleet);
  await fleet.pass(MINUTE_MS, () => fleet.referee.lockHolder() !== undefined);
  fleet.scenario.site = withArgs(fleet.scenario.site, 'etcd', { tuning: 'a' });
  expect((await carryOut(fleet, applyCommand(fleet))).status).toBe('done');
  expect(fleet.counts).toMatchObject({ 'waits for a daemon': 1, 'defragment etcd': 3 });
});

test('hosts renew while a run holds the lock for longer than their certificates last', async () => {
  const fleet = await Fleet.installed(STACKED, 5 * MINUTE_MS);
  const { scenario, datacenter } = fleet;
  scenario.site = withArgs(scenario.site, 'apiServer', { tuning: 'a' });
  const approve = () => datacenter.clock.sleep(12 * MINUTE_MS).then(() => true);
  const result = await carryOut(fleet, { name: 'apply', run: (options) => scenario.apply({ ...options, approve }) });
  expect([result.status, invalidOn(fleet)]).toEqual(['done', []]);
  expect(fleet.counts['renewals during a run']).toBeGreaterThanOrEqual(20);
});

test('no member is defragmented while another is down, and all are once it is back', async () => {
  const fleet = await fragmentedWithMemberDown();
  expect(fleet.counts['defragment etcd']).toBeUndefined();
  await power(fleet, 'powerOn', ['cp3'], 2 * HOUR_MS);
  expect([fleet.counts['defragment etcd'], fleet.freeBytes.size]).toEqual([3, 0]);
});

test('NOSPACE is cleared, and again when a member that missed the cure raises it', async () => {
  const fleet = await Fleet.installed(FIVE, DAY_MS);
  const { etcd } = fleet.datacenter;
  // The same daemon must meet both alarms, and each cure moves the leader between the first two members.
  for (const round of [1, 2]) {
    etcd.fillQuota();
    await power(fleet, 'powerOff', ['cp5'], 10 * MINUTE_MS);
    expect(etcd.alarms).toEqual([]);
    await power(fleet, 'powerOn', ['cp5'], 10 * MINUTE_MS);
    expect([etcd.alarms, fleet.counts['etcd disarm']]).toEqual([[], 2 * round]);
  }
});

test('NOSPACE is cleared again with no write in between', async () => {
  const fleet = await Fleet.installed(ONE_HOST, DAY_MS);
  for (const round of [1, 2]) {
    fleet.datacenter.etcd.fillQuota();
    await power(fleet, 'powerOn', [], 10 * MINUTE_MS);
    expect([fleet.datacenter.etcd.alarms, fleet.counts['etcd disarm']]).toEqual([[], round]);
  }
});

test('data that fills the quota is tried once a day, and at once when some is deleted', async () => {
  const fleet = await Fleet.installed(ONE_HOST, 365 * DAY_MS);
  const { etcd } = fleet.datacenter;
  etcd.fillQuota();
  etcd.dbBytes = QUOTA;
  await power(fleet, 'powerOn', [], 20 * HOUR_MS);
  expect([etcd.alarms, fleet.counts['defragment etcd']]).toEqual([['NOSPACE'], 1]);
  // etcd takes a deletion under the alarm.
  Object.assign(etcd, { alarms: [], dbBytes: 2 ** 20 }).write();
  etcd.alarms = ['NOSPACE'];
  await power(fleet, 'powerOn', [], 5 * MINUTE_MS);
  expect([etcd.alarms, fleet.receiver.firing()]).toEqual([[], []]);
});

test('an alarm that comes back at once is met less and less often', async () => {
  const fleet = await Fleet.installed(STACKED, DAY_MS);
  // To that member every certificate has expired, so no daemon can defragment it.
  fleet.clocks.set(fleet.datacenter.machine('cp3'), 3 * DAY_MS);
  fleet.datacenter.etcd.fillQuota();
  await power(fleet, 'powerOn', [], 6 * HOUR_MS);
  expect(fleet.counts['etcd disarm']).toBeLessThan(25);
});
