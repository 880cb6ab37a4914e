import { describe, expect, test } from 'vitest';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { expectConverges, expectRefusal, expectSettled, matching, once } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { inUse } from '../../model/histories/journeys.ts';
import { changeNode } from '../../model/kubernetes.ts';
import { Scenario } from '../../model/scenario.ts';
import { SEPARATE, STACKED, THREE } from '../../model/sites.ts';
import { RECIPIENT } from '../backup/fixtures.ts';

async function midUpgrade() {
  const scenario = (await Scenario.installed(STACKED, { kubernetes: '1.33.1' })).pin({ kubernetes: '1.34.3' });
  await scenario.apply({ saboteur: once(/restart kube-apiserver/, 'kill-before') });
  return scenario;
}

describe('one command after another that was cut short', () => {
  test('maintain waits for an upgrade', async () => {
    const scenario = await midUpgrade();
    const work = { hosts: ['w1', 'w2'], reboot: true };
    expect(await expectRefusal(scenario.maintain(work), 'unfinished')).toMatch('upgrade');
  });

  test('rotate and maintain wait for a restore', async () => {
    const scenario = await Scenario.installed(THREE);
    await scenario.restore(scenario.backup(), { saboteur: once(/start kubelet/, 'kill-before') });
    await expectRefusal(scenario.rotate('encryption-key'), 'unfinished');
    await expectRefusal(scenario.maintain({ hosts: ['cp1'], reboot: true }), 'unfinished');
    await expectConverges(scenario);
  });

  test('an expired CA is replaced before an upgrade is finished', async () => {
    const scenario = await midUpgrade();
    scenario.datacenter.wait((3660 * DAY_MS) / 1000);
    expect((await scenario.rotate('ca', { allow: ['restart-pods'] })).status).toBe('done');
    await expectConverges(scenario);
  });

  test('a maintenance that apply ended is done afresh the next time', async () => {
    const scenario = await inUse(STACKED);
    const work = { hosts: ['w1', 'cp1'], command: 'patch' };
    await scenario.maintain(work, { saboteur: once(/cp1: .*start etcd/, 'kill-before') });
    await expectConverges(scenario);
    expect(matching((await scenario.maintain(work)).ran, /^run-command/)).toEqual([
      'run-command:w1',
      'run-command:cp1',
    ]);
  });

  test("a drain's notes go from a Node that was uncordoned by hand", async () => {
    const scenario = await inUse(STACKED);
    await scenario.maintain({ hosts: ['w1'], hold: true });
    changeNode(scenario.datacenter.api, 'w1', { cordonedBy: undefined, drained: false });
    await expectSettled(scenario, scenario.maintain({ hosts: ['w1'], release: true }));
    expect(scenario.datacenter.api.nodes.w1.hasDrainNotes).toBe(false);
  });
});

describe('a restore first saves what it replaces', () => {
  const savedBy = async (scenario: Scenario, backup = scenario.backup()) =>
    matching((await expectSettled(scenario, scenario.restore(backup))).ran, /^(backup|snapshot)/);

  test('as a backup, which outlasts a reset', async () => {
    const scenario = await Scenario.installed(THREE);
    expect(await savedBy(scenario)).toEqual(['backup:cp1']);
    await scenario.reset();
    expect(scenario.datacenter.machine('cp1').backups).toMatchObject([{ label: 'before-restore' }]);
  });

  test('as an encrypted backup only where the host has the program that encrypts', async () => {
    const scenario = await Scenario.installed(THREE);
    // As an earlier release left them.
    for (const machine of scenario.datacenter.machines)
      machine.files = Object.fromEntries(
        Object.entries(machine.files).filter(([path]) => !path.includes('daemon-backup')),
      );
    scenario.site = { ...scenario.site, backup: siteSchema.shape.backup.parse({ recipients: [RECIPIENT] }) };
    const { status, ran } = await scenario.restore(scenario.backup());
    expect([status, matching(ran, /^(backup|snapshot)/)]).toEqual(['done', ['snapshot:cp1']]);
    await scenario.apply();
    expect(await savedBy(scenario)).toEqual(['backup:cp1']);
  });

  test('as a snapshot where only etcd answers', async () => {
    const scenario = await Scenario.installed(SEPARATE);
    for (const host of ['cp1', 'cp2']) stopUnit(scenario.datacenter, host, 'kube-apiserver');
    expect(await savedBy(scenario)).toEqual(['snapshot:e1']);
  });
});
