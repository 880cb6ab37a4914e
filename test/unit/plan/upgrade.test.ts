import { describe, expect, test } from 'vitest';
import type { Site } from '../../../src/schema/site.ts';
import { expectConverges, expectRefused, matching, naming, once, warningsOf } from '../../model/expectations.ts';
import { tamperWithUnit } from '../../model/histories/drift.ts';
import { inUse } from '../../model/histories/journeys.ts';
import { changeNode } from '../../model/kubernetes.ts';
import { differences } from '../../model/rules/verdicts.ts';
import { type Result, type RunOptions, Scenario } from '../../model/scenario.ts';
import { STACKED, THREE, withArgs } from '../../model/sites.ts';
import { CRASH } from '../../model/unit-text.ts';

const [OLD, NEW] = [{ kubernetes: '1.33.1' }, { kubernetes: '1.34.3' }];
const DOWNGRADE = { allow: ['downgrade'] };
const CORE = ['cp1', 'cp2', 'cp3'];

const upgrading = async (layout = STACKED) => (await inUse(layout, OLD)).pin(NEW);
const killedAfter = (call: RegExp): RunOptions => ({ saboteur: once(call, 'kill-after') });
const drainsIn = ({ ran }: Result) => matching(ran, /^drain:/).map((id) => id.slice('drain:'.length));
const upgradeStepsIn = ({ shown }: Result) => [
  ...new Set(
    shown[0].steps.flatMap(({ summary }) => /^record the version change to ([\w .]+)/.exec(summary)?.[1] ?? []),
  ),
];
const versionsOf = ({ datacenter }: Scenario, unit: 'kube-apiserver' | 'kubelet', hosts = CORE) =>
  hosts.map((name) => datacenter.machine(name).units[unit]?.process?.version);

function tuned(scenario: Scenario, change: Partial<Site['upgrade']>): Scenario {
  scenario.site = { ...scenario.site, upgrade: { ...scenario.site.upgrade, ...change } };
  return scenario;
}

describe('upgrade steps', () => {
  test('1.32.3 to 1.34.3 is one apply, with binaries staged and a backup saved before each upgrade step', async () => {
    const scenario = (await inUse(STACKED, { kubernetes: '1.32.3' })).pin(NEW);
    const result = await expectConverges(tuned(scenario, { via: ['1.33.7'] }));
    expect(upgradeStepsIn(result)).toEqual(['kubernetes 1.33.7', 'kubernetes 1.34.3']);
    expect(result.apiOutages).toEqual([]);
    const step = [...Array(5).fill('pushArtifacts'), 'saveBackup', ...Array(3).fill('restart kube-apiserver')];
    const calls = matching(result.calls, /push|saveBackup|restart kube-apiserver/);
    expect(calls.map((call) => call.split(': ')[1])).toEqual([...step, ...step]);
    expect(drainsIn(result)).toHaveLength(10);
  });

  test('etcd goes from 3.5.19 to 3.6 through 3.5.32 or later, on a cluster that grew by learners', async () => {
    const scenario = await Scenario.installed({ cp1: 'cew' }, { etcd: '3.5.19' });
    await expectConverges(scenario.edit(THREE));
    const result = await expectConverges(scenario.pin({ etcd: '3.6.14' }));
    expect([upgradeStepsIn(result), drainsIn(result), result.apiOutages]).toEqual([
      ['etcd 3.5.33', 'etcd 3.6.14'],
      [],
      [],
    ]);
  });

  test('containerd takes each minor with a drain, and a patch without', async () => {
    const scenario = await inUse(THREE, { containerd: '1.7.24' });
    const minors = await expectConverges(scenario.pin({ containerd: '2.1.8' }));
    expect([upgradeStepsIn(minors), drainsIn(minors).length]).toEqual([['containerd 2.0.7', 'containerd 2.1.8'], 6]);
    expect(drainsIn(await expectConverges(scenario.pin({ containerd: '2.1.9' })))).toEqual([]);
  });

  test('it works after the bootstrap host was replaced', async () => {
    const scenario = await inUse({ cp1: 'cew' }, OLD);
    await expectConverges(scenario.edit(THREE));
    scenario.datacenter.powerOff('cp1');
    await expectConverges(scenario.edit({ cp1: '', cp4: 'cew' }));
    scenario.datacenter.localState = [];
    expect((await expectConverges(scenario.pin(NEW))).apiOutages).toEqual([]);
  });

  test('a host that joins in the same edit gets the running version first', async () => {
    await expectConverges((await upgrading(THREE)).edit({ w1: 'w' }));
  });

  test('it needs every host, unless a waiver skips a worker', async () => {
    const scenario = await upgrading();
    scenario.datacenter.powerOff('w2');
    scenario.datacenter.wait(10);
    expect(await expectRefused(scenario, 'skip-host')).toMatch(/^w2 /);
  });

  test('no kubelet overtakes an API server that has become unreachable', async () => {
    const scenario = await upgrading();
    await scenario.apply(killedAfter(/keepInputs kube-apiserver/));
    scenario.datacenter.tamper('cp3', { cutFromOperator: true });
    expect(warningsOf(await scenario.apply())).toMatch(/^Nodes .*\bcp3\b/m);
    expect(versionsOf(scenario, 'kubelet')).toEqual(['1.33.1', '1.33.1', '1.33.1']);
    scenario.datacenter.tamper('cp3', { cutFromOperator: false });
    await expectConverges(scenario);
  });

  test('the plan warns of the APIs that any API server was asked for and the target removes', async () => {
    const scenario = await upgrading();
    const { process } = scenario.datacenter.machine('cp3').units['kube-apiserver'] ?? {};
    const deprecatedApis = ['1.34', '1.35'].map((removedIn) => ({ name: `old/v${removedIn} things`, removedIn }));
    tamperWithUnit(scenario.datacenter, 'cp3', 'kube-apiserver', {
      process: process && { ...process, deprecatedApis },
    });
    expect((await scenario.plan()).warnings).toEqual([
      expect.stringMatching(naming('old/v1.34 things', 'Kubernetes 1.34')),
    ]);
  });

  test.each(['with', 'after'])('a bad flag that comes %s the new version stops at the first host', async (when) => {
    const scenario = await upgrading();
    const { site } = scenario;
    if (when === 'after') await scenario.apply(killedAfter(/cp3: writeRecord/));
    scenario.site = withArgs(site, 'apiServer', { tuning: CRASH });
    const { error, calls, apiOutages } = await scenario.apply();
    expect(error).toMatchObject({ code: 'change-put-back', evidence: expect.stringContaining(CRASH) });
    expect(matching(calls, /restart|rollBack/)).toEqual([
      'cp1: restart kube-apiserver',
      'cp1: rollBack kube-apiserver',
    ]);
    expect([versionsOf(scenario, 'kube-apiserver'), apiOutages]).toEqual([['1.33.1', '1.33.1', '1.33.1'], []]);
    scenario.site = site;
    await expectConverges(scenario);
  });
});

describe('going back', () => {
  test('a patch goes back only under downgrade, and with no drain', async () => {
    const scenario = (await inUse(THREE)).pin({ kubernetes: '1.34.1' });
    expect(await expectRefused(scenario, 'downgrade')).toMatch('from 1.34.3 to 1.34.1');
    expect(drainsIn(await expectConverges(scenario, DOWNGRADE))).toEqual([]);
  });

  test.each([
    [OLD, NEW, /restart kube-apiserver/],
    [{ etcd: '3.5.33' }, { etcd: '3.6.14' }, /restart etcd/],
    [{ containerd: '2.0.7' }, { containerd: '2.1.9' }, /restart containerd/],
  ])('%o comes back from an unfinished move to %o', async (from, to, call) => {
    const scenario = (await inUse(THREE, from)).pin(to);
    await scenario.apply(killedAfter(call));
    await expectRefused(scenario.pin(from), 'downgrade');
    expect((await expectConverges(scenario, DOWNGRADE)).apiOutages).toEqual([]);
  });

  test('once every API server has the new minor it is refused, and the refusal names restore', async () => {
    const scenario = await upgrading();
    await scenario.apply(killedAfter(/restart kubelet/));
    expect(await expectRefused(scenario.pin(OLD), 'minor-downgrade', DOWNGRADE)).toMatch('garboard restore');
    await expectConverges(scenario.pin(NEW));
    expect(await expectRefused(scenario.pin(OLD), 'minor-downgrade', DOWNGRADE)).toMatch('garboard restore');
  });

  test('a restore that takes containerd back to 1.7 says that the pods restart', async () => {
    const scenario = (await inUse(THREE, { containerd: '1.7.24' })).pin({ containerd: '2.3.4' });
    await expectConverges(scenario);
    const [backup] = scenario.datacenter.machine('cp1').backups;
    expect(warningsOf(await scenario.pin({ containerd: '1.7.24' }).restore(backup))).toMatch(/1\.7\.24.*pods restart/);
  });

  test('the backup that the upgrade saved brings the former minor back', async () => {
    const scenario = await upgrading();
    await expectConverges(scenario);
    const [backup] = scenario.datacenter.machine('cp1').backups;
    expect((await scenario.pin(OLD).restore(backup)).status).toBe('done');
    expect(differences(scenario)).toEqual([]);
    expect((await expectConverges(scenario)).ran).toEqual(Object.keys(STACKED).map((name) => `prune:${name}`));
  });
});

describe('drains', () => {
  const WORKERS = { cp1: 'ce', w1: 'w', w2: 'w', w3: 'w', w4: 'w', w5: 'w', w6: 'w' };

  test.each([
    [1, 1],
    [2, 2],
    ['50%', 3],
    ['10%', 1],
  ] as const)('with maxUnavailable %s, six workers go %i at a time', async (maxUnavailable, most) => {
    const scenario = tuned((await Scenario.installed(WORKERS, OLD)).pin(NEW), { maxUnavailable });
    const cordoned: number[] = [];
    const count = () => Object.values(scenario.datacenter.api.nodes).filter(({ cordonedBy }) => cordonedBy).length;
    await expectConverges(scenario, { onEvent: () => cordoned.push(count()) });
    expect(Math.max(...cordoned)).toBe(most);
  });

  test("after a kill in a drain, the rerun lifts its own cordon and keeps the operator's", async () => {
    const scenario = await upgrading({ ...STACKED, w3: 'w' });
    const { api } = scenario.datacenter;
    changeNode(api, 'w1', { cordonedBy: 'operator' });
    await scenario.apply({ saboteur: () => api.nodes.w2.cordonedBy === 'garboard' && 'kill-before' });
    expect([api.nodes.w1.cordonedBy, api.nodes.w2.cordonedBy]).toEqual(['operator', 'garboard']);
    await expectConverges(scenario);
    expect([api.nodes.w1.cordonedBy, api.nodes.w2.cordonedBy]).toEqual(['operator', undefined]);
  });

  test('a budget that blocks one ends in a bounded wait that names pod and budget, and a rerun goes on', async () => {
    const scenario = await upgrading();
    const { api } = scenario.datacenter;
    api.pods = [{ name: 'db-0', owner: { kind: 'StatefulSet', uid: 'db' }, node: 'w1', budget: 'database' }];
    const { error } = await scenario.apply();
    expect(error?.message).toMatch(/15 s.*default\/db-0.*database/);
    expect(versionsOf(scenario, 'kubelet', ['w1', 'w2'])).toEqual(['1.33.1', '1.33.1']);
    api.pods = [{ name: 'db-0', owner: { kind: 'StatefulSet', uid: 'db' }, node: 'w1' }];
    expect(drainsIn(await expectConverges(scenario))).toEqual(['w1', 'w2']);
  });

  test('a rerun that finds the only API server still starting drains all the same', async () => {
    const scenario = await upgrading({ cp1: 'ce', w1: 'w', w2: 'w' });
    await scenario.apply(killedAfter(/restart kube-apiserver/));
    expect(drainsIn(await expectConverges(scenario))).toEqual(['cp1', 'w1', 'w2']);
  });
});
