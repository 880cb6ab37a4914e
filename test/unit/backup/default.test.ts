import { expect, test } from 'vitest';
import { findBackups } from '../../../src/operations/stored-backups/find.ts';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import {
  expectConverges,
  expectSettled,
  LOCAL_BACKUPS,
  matching,
  naming,
  warningsOf,
} from '../../model/expectations.ts';
import { surprises } from '../../model/rules/verdicts.ts';
import { REMOVALS, Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { ONE_HOST, THREE } from '../../model/sites.ts';

const FOLDER = '/var/lib/garboard/backups';
const filesOn = ({ datacenter }: Scenario, host: string) => datacenter.machine(host).scheduledBackups;
const countsOn = (scenario: Scenario, ...hosts: string[]) => hosts.map((host) => filesOn(scenario, host).length);
const listOf = ({ datacenter, site }: Scenario) => findBackups(new Session(datacenter, 'reader'), site);

function withKey(scenario: Scenario, key?: object): Scenario {
  scenario.site = { ...scenario.site, backup: siteSchema.shape.backup.parse(key) };
  return scenario;
}

test('the install makes the first backups, and status notes that no copy leaves the hosts', async () => {
  const scenario = await Scenario.installed(THREE);
  expect(countsOn(scenario, 'cp1', 'cp2', 'cp3')).toEqual([1, 1, 1]);
  expect(await scenario.status()).toMatchObject({
    healthy: true,
    notes: [LOCAL_BACKUPS],
    backup: { scheduled: true, lastGood: expect.any(String) },
  });
  scenario.datacenter.tamper('cp1', { backupStatus: { lastGood: 1, remote: true } });
  expect((await scenario.status()).notes).toEqual([]);
});

test('a cluster of release 0.2.1 is healthy without them, and gains them by one apply', async () => {
  const scenario = withKey(Scenario.blank(THREE), { enabled: false });
  await scenario.apply();
  for (const machine of scenario.datacenter.machines) {
    const { cluster } = machine.record;
    const settings = { ...cluster.settings, backup: undefined };
    machine.record = { ...machine.record, cluster: { ...cluster, garboard: '0.2.1', settings } };
  }
  expect(await withKey(scenario).status()).toMatchObject({ healthy: true, backup: { scheduled: false } });
  expect(warningsOf(await expectConverges(scenario))).toBe('');
  expect(countsOn(scenario, 'cp1', 'cp2', 'cp3')).toEqual([1, 1, 1]);
});

test('turning them off deletes none, and forgets the last failure', async () => {
  const scenario = withKey(await Scenario.installed(ONE_HOST), { enabled: false });
  scenario.datacenter.tamper('cp1', { backupStatus: { lastGood: 1, error: 'broken' } });
  expect(warningsOf(await expectConverges(scenario))).toMatch(naming('backup.enabled', FOLDER));
  expect([countsOn(scenario, 'cp1'), await scenario.causes()]).toEqual([[1], []]);
  expect(await scenario.status()).toMatchObject({ notes: [], backup: { scheduled: false } });
  expect((await expectConverges(withKey(scenario))).ran).toContain('try-backup:cp1');
});

test('a lack of room fails no apply, unless the site file asks for backups', async () => {
  const scenario = Scenario.blank(ONE_HOST);
  scenario.datacenter.tamper('cp1', { lacksBackupRoom: true });
  const said = expect.stringMatching(naming('cp1', 'not enough disk space'));
  expect((await expectConverges(scenario)).outcome?.plan.warnings).toContainEqual(said);
  expect(await scenario.status()).toMatchObject({ notes: [said, LOCAL_BACKUPS], backup: { lastGood: null } });
  expect((await withKey(scenario, {}).apply()).status).toBe('failed');
  expect((await scenario.status()).problems).toEqual([said]);
});

test('any other failure is a problem, which apply tries again', async () => {
  const scenario = Scenario.blank(ONE_HOST);
  scenario.datacenter.tamper('cp1', { backupFault: 'input/output error' });
  expect([(await scenario.apply()).status, (await scenario.status()).healthy]).toEqual(['failed', false]);
  scenario.datacenter.tamper('cp1', { backupFault: undefined });
  expect((await expectConverges(scenario)).ran).toEqual(['try-backup:cp1']);
});

test("a cluster that loses all but one host's disk is restored from a backup in the list", async () => {
  const scenario = await Scenario.installed(THREE);
  const { datacenter } = scenario;
  for (const host of ['cp1', 'cp3']) datacenter.wipe(host);
  datacenter.localState = [];
  datacenter.powerOff('cp3');
  const { copies, unreachable } = await listOf(scenario);
  expect([copies, unreachable]).toMatchObject([[{ listed: { host: 'cp2', location: FOLDER } }], [{ host: 'cp3' }]]);
  datacenter.powerOn('cp3');
  const [backup] = filesOn(scenario, 'cp2').filter(({ name }) => name === copies[0].listed.name);
  await expectSettled(scenario, scenario.restore(backup));
  expect(countsOn(scenario, 'cp1', 'cp2', 'cp3')).toEqual([1, 1, 1]);
});

test('a restore does not fail for the backups that follow it', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  const [backup] = filesOn(scenario, 'cp1');
  scenario.datacenter.wipe('cp1');
  scenario.datacenter.tamper('cp1', { backupFault: 'input/output error' });
  expect([(await scenario.restore(backup)).status, (await scenario.status()).healthy]).toEqual(['done', false]);
});

test('with no place to look in, the list is an error and not empty', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  scenario.datacenter.powerOff('cp1');
  await expect(listOf(scenario)).rejects.toMatchObject({ code: 'no-answer' });
});

test('hosts that leave lose their own backups, after one that stays has replaced its damaged ones', async () => {
  const scenario = await Scenario.installed(THREE);
  const [own] = filesOn(scenario, 'cp2');
  const earlier = { ...own, name: own.name.replace(/_[^_]+_/, '_0ddba11_') };
  scenario.datacenter.tamper('cp2', { scheduledBackups: [own, earlier] });
  scenario.datacenter.tamper('cp1', { scheduledBackups: [{ ...filesOn(scenario, 'cp1')[0], damaged: true }] });
  const result = await expectConverges(scenario.edit({ cp2: 'w', cp3: '' }));
  expect([filesOn(scenario, 'cp2'), countsOn(scenario, 'cp1', 'cp3')]).toEqual([[earlier], [2, 0]]);
  expect(surprises(result.shown[0], result)).toEqual([]);
});

test('they stay, and are named, if no other host can make one', async () => {
  const scenario = await Scenario.installed(THREE);
  scenario.datacenter.tamper('cp1', { scheduledBackups: [], lacksBackupRoom: true });
  expect((await scenario.edit({ cp2: 'w', cp3: '' }).apply({ allow: REMOVALS })).status).toBe('failed');
  expect(warningsOf(await expectConverges(scenario))).toMatch(naming(FOLDER, 'cp2', 'no other host'));
  expect(countsOn(scenario, 'cp2', 'cp3')).toEqual([1, 1]);
});

test('those in a folder that the operator chose are only named', async () => {
  const scenario = withKey(await Scenario.installed(THREE), { folder: '/srv/mine' });
  expect(warningsOf(await expectConverges(scenario))).toMatch(naming('backup.folder', FOLDER));
  expect(warningsOf(await expectConverges(scenario.edit({ cp2: '', cp3: '' })))).toMatch(naming('cp2', '/srv/mine'));
  expect(filesOn(scenario, 'cp2').map(({ folder }) => folder)).toEqual(['/srv/mine']);
  const result = await scenario.reset({ allow: ['destroy-cluster', 'delete-data'] });
  expect(matching(result.shown[0].warnings, /backups/)).toEqual([expect.stringMatching(naming('cp1', '/srv/mine'))]);
});

test('reset names the backups that it leaves, and the list still has them', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  const [{ name }] = filesOn(scenario, 'cp1');
  expect(warningsOf(await scenario.reset())).toMatch(naming('cp1', FOLDER, name, 'delete-data'));
  expect((await listOf(scenario)).copies).toMatchObject([{ listed: { name } }]);
});
