import { describe, expect, test } from 'vitest';
import { expectConverges, expectRefusal, expectSettled, matching, once, warningsOf } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { inUse } from '../../model/histories/journeys.ts';
import { FAILING_COMMAND } from '../../model/host.ts';
import { changeNode } from '../../model/kubernetes.ts';
import type { Result, Scenario } from '../../model/scenario.ts';
import { ONE_HOST, STACKED, THREE, withArgs } from '../../model/sites.ts';

const hostsOf = ({ calls }: Result, call: RegExp) => matching(calls, call).map((each) => each.split(':')[0]);
const cordonOn = ({ datacenter }: Scenario, name: string) => datacenter.api.nodes[name].cordonedBy;

describe('maintain', () => {
  test("workers go first and etcd's leader last, each drained, worked on and rebooted once, with the API up", async () => {
    const scenario = await inUse(STACKED);
    const { etcd } = scenario.datacenter;
    etcd.leaderId = etcd.members[1].id;
    const work = { hosts: Object.keys(STACKED), command: 'patch', reboot: true };
    const result = await expectSettled(scenario, scenario.maintain(work));
    const order = ['w1', 'w2', 'cp1', 'cp3', 'cp2'];
    expect(hostsOf(result, /runCommand|reboot/)).toEqual(order.flatMap((name) => [name, name]));
    expect(result.apiOutages).toEqual([]);
  });

  test('hosts that need no reboot are left alone, and a rerun that spares more finishes the same job', async () => {
    const scenario = await inUse(STACKED);
    const work = { hosts: Object.keys(STACKED), reboot: 'if-needed' } as const;
    expect(await scenario.maintain(work)).toMatchObject({ status: 'done', ran: [] });
    for (const name of ['w1', 'cp2']) scenario.datacenter.tamper(name, { needsReboot: true });
    const killed = await scenario.maintain(work, { saboteur: once(/^w1: reboot/, 'kill-after') });
    expect([killed.status, hostsOf(killed, /reboot/)]).toEqual(['killed', ['w1']]);
    scenario.datacenter.wait(300);
    expect(hostsOf(await expectSettled(scenario, scenario.maintain(work)), /reboot/)).toEqual(['cp2']);
  });

  test('the outcome names the hosts that were rebooted, and none that turned out not to need it', async () => {
    const scenario = await inUse(STACKED);
    scenario.datacenter.tamper('w2', { needsReboot: true });
    const { outcome } = await scenario.maintain({ hosts: ['w1', 'w2'], command: 'patch', reboot: 'if-needed' });
    expect(outcome.rebooted).toEqual(['w2']);
  });

  test('the only host is warned of', async () => {
    const scenario = await inUse(ONE_HOST);
    const result = await expectSettled(scenario, scenario.maintain({ hosts: ['cp1'], reboot: true }));
    expect(warningsOf(result)).toMatch(/API.*pause.*cp1/);
  });

  test('a rerun leaves out the hosts that are done, and a later run does them all again', async () => {
    const scenario = await inUse(STACKED);
    const work = { hosts: ['w1', 'w2'], command: 'patch' };
    await scenario.maintain(work, { saboteur: once(/w2: runCommand/, 'kill-before') });
    expect(hostsOf(await expectSettled(scenario, scenario.maintain(work)), /runCommand/)).toEqual(['w2']);
    expect(hostsOf(await expectSettled(scenario, scenario.maintain(work)), /runCommand/)).toEqual(['w1', 'w2']);
  });

  test("an operator's cordon stays", async () => {
    const scenario = await inUse(STACKED);
    changeNode(scenario.datacenter.api, 'cp2', { cordonedBy: 'operator' });
    await expectSettled(scenario, scenario.maintain({ hosts: ['cp2'], reboot: true }));
    expect(cordonOn(scenario, 'cp2')).toBe('operator');
  });

  test('a command that fails leaves its host out and the others alone, until it is released', async () => {
    const scenario = await inUse(THREE);
    const result = await scenario.maintain({ hosts: Object.keys(THREE), command: FAILING_COMMAND, reboot: true });
    expect(result.error).toMatchObject({ code: 'command-failed', fix: expect.stringContaining('cp2 --release') });
    expect(hostsOf(result, /runCommand|reboot|stopUnits/)).toEqual(['cp2', 'cp2', 'cp2']);
    await scenario.apply();
    expect(cordonOn(scenario, 'cp2')).toBe('garboard');
    await expectSettled(scenario, scenario.maintain({ hosts: ['cp2'], release: true }));
  });

  test('a corrected command starts with the host that is out', async () => {
    const scenario = await inUse(THREE);
    const hosts = Object.keys(THREE);
    await scenario.maintain({ hosts, command: FAILING_COMMAND });
    const result = await expectSettled(scenario, scenario.maintain({ hosts, command: 'patch' }));
    expect(hostsOf(result, /runCommand/)).toEqual(['cp2', 'cp3', 'cp1']);
  });

  test('a host that does not come back from its reboot stops the run', async () => {
    const scenario = await inUse(STACKED);
    const { datacenter } = scenario;
    const onEvent = () => datacenter.machine('w1').rebootsAt && datacenter.powerOff('w1');
    const result = await scenario.maintain({ hosts: ['w1', 'w2'], reboot: true }, { onEvent });
    expect([result.error?.code, result.error?.message, hostsOf(result, /reboot/)]).toEqual([
      'timeout',
      expect.stringMatching(/\bw1\b/),
      ['w1'],
    ]);
  });

  test('a member that the others cannot spare is refused', async () => {
    const scenario = await inUse(THREE);
    scenario.datacenter.powerOff('cp3');
    await expectRefusal(scenario.maintain({ hosts: ['cp1'], reboot: true }), 'quorum');
  });
});

describe('a held host', () => {
  test.each([
    ['w1', 'up'],
    ['cp1', 'up'],
    ['cp1', 'off'],
  ])('apply leaves %s alone while it is %s, and its release brings it up to date', async (name, power) => {
    const scenario = await inUse(STACKED);
    const { datacenter } = scenario;
    expect((await scenario.maintain({ hosts: [name], hold: true })).status).toBe('done');
    if (power === 'off') datacenter.powerOff(name);
    scenario.site = withArgs(scenario.site, 'kubelet', { tuning: 'a' });
    const result = await scenario.apply();
    // Without one of its members, the cluster is degraded.
    const status = name === 'w1' ? 'done' : 'incomplete';
    expect([result.status, warningsOf(result)]).toEqual([status, expect.stringMatching(`${name} --release`)]);
    expect(hostsOf(result, /start|writeFiles/)).not.toContain(name);
    expect(cordonOn(scenario, name)).toBe('garboard');
    datacenter.powerOn(name);
    await expectSettled(scenario, scenario.maintain({ hosts: [name], release: true }));
  });

  test('a second member cannot be held, nor can an upgrade or a rotation begin', async () => {
    const scenario = await inUse(THREE);
    await scenario.maintain({ hosts: ['cp1'], hold: true });
    await expectRefusal(scenario.maintain({ hosts: ['cp2'], hold: true }), 'quorum');
    await expectRefusal(scenario.rotate('certificates'), 'hosts-missing');
    await expectRefusal(scenario.pin({ kubernetes: '1.34.4' }).apply(), 'hosts-missing');
  });

  test('two members are refused at once, before the first is touched', async () => {
    await expectRefusal((await inUse(THREE)).maintain({ hosts: ['cp1', 'cp2'], hold: true }), 'quorum');
  });

  test('the only member can be held, and apply then names the release', async () => {
    const scenario = await inUse(ONE_HOST);
    expect((await scenario.maintain({ hosts: ['cp1'], hold: true })).status).toBe('done');
    expect(await expectRefusal(scenario.apply(), 'quorum')).toMatch('garboard maintain cp1 --release');
    await expectSettled(scenario, scenario.maintain({ hosts: ['cp1'], release: true }));
  });

  test('it can be replaced', async () => {
    const scenario = await inUse(THREE);
    await scenario.maintain({ hosts: ['cp1'], hold: true });
    await expectSettled(scenario, expectConverges(scenario.edit({ cp1: '', cp4: 'cew' })));
  });
});

describe('etcd defrag', () => {
  test('members go one at a time, the leader last and handed over, with the API up', async () => {
    const scenario = await inUse(THREE);
    const { calls, apiOutages } = await expectSettled(scenario, scenario.defragment());
    expect([matching(calls, /etcd/), apiOutages]).toEqual([
      ['cp2: defragment etcd', 'cp3: defragment etcd', 'cp1: etcd moveLeader', 'cp1: defragment etcd'],
      [],
    ]);
  });

  test('status names a NOSPACE alarm, and it is cleared after a compaction and every member', async () => {
    const scenario = await inUse(THREE);
    scenario.datacenter.etcd.fillQuota();
    expect(JSON.stringify(await scenario.status())).toMatch(/NOSPACE.*garboard etcd defrag/);
    const { calls } = await expectSettled(scenario, scenario.defragment());
    const operations = calls.flatMap((call) => /compact|defragment|disarm/.exec(call) ?? []);
    expect(operations).toEqual(['compact', 'defragment', 'defragment', 'defragment', 'disarm']);
    expect(scenario.datacenter.etcd.alarms).toEqual([]);
  });

  test('it is refused while the others cannot spare a member', async () => {
    const scenario = await inUse(THREE);
    stopUnit(scenario.datacenter, 'cp3', 'etcd');
    await expectRefusal(scenario.defragment(), 'quorum');
  });
});
