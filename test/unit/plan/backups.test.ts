import { expect, test } from 'vitest';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { expectConverges, matching } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { differences, surprises } from '../../model/rules/verdicts.ts';
import { type Result, Scenario } from '../../model/scenario.ts';
import { ONE_HOST, STACKED, THREE } from '../../model/sites.ts';

const holdersOfBackups = ({ datacenter }: Scenario) =>
  datacenter.machines.filter(({ backups }) => backups.length > 0).map(({ label }) => label);

function backUpTo(scenario: Scenario, folder: string, keep = 7) {
  scenario.site = { ...scenario.site, backup: siteSchema.shape.backup.parse({ folder, keep }) };
  return scenario;
}
const trialsIn = ({ ran }: Result) => matching(ran, /^try-backup/);

test('a new target is tried by the apply that sets it, and by no other', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  expect(trialsIn(await expectConverges(backUpTo(scenario, '/srv/one')))).toEqual(['try-backup:cp1']);
  expect(trialsIn(await expectConverges(backUpTo(scenario, '/srv/one', 3)))).toEqual([]);
  scenario.datacenter.tamper('cp1', { backupFault: 'read-only file system' });
  expect((await backUpTo(scenario, '/srv/two').apply()).error?.evidence).toBe('read-only file system');
  expect((await scenario.status()).healthy).toBe(false);
});

test('a backup that keeps failing holds up no repair', async () => {
  const scenario = backUpTo(await Scenario.installed(STACKED), '/srv/one');
  scenario.datacenter.tamper('cp1', { backupFault: 'HTTP 403' });
  stopUnit(scenario.datacenter, 'w1', 'kubelet');
  expect((await scenario.apply()).status).toBe('failed');
  expect(differences(scenario)).toEqual([]);
});

test('the backup from before an upgrade is on two hosts, and outlives them both', async () => {
  const scenario = await Scenario.installed(THREE, { kubernetes: '1.33.1' });
  await expectConverges(scenario.pin({ kubernetes: '1.34.3' }));
  expect(holdersOfBackups(scenario)).toEqual(['cp1', 'cp2']);
  const result = await expectConverges(scenario.edit({ cp1: '', cp2: 'w', cp4: 'cew', cp5: 'cew' }));
  expect([holdersOfBackups(scenario), surprises(result.shown[0], result)]).toEqual([['cp3', 'cp4'], []]);
});
