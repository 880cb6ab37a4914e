import { describe, expect, test } from 'vitest';
import { expectConverges, expectRefused, idsOf, matching, naming, once } from '../../../model/expectations.ts';
import { stopUnit } from '../../../model/histories/drift.ts';
import { changeNode } from '../../../model/kubernetes.ts';
import { differences, surprises } from '../../../model/rules/verdicts.ts';
import { REMOVALS, Scenario } from '../../../model/scenario.ts';
import { ONE_HOST, STACKED, withArgs } from '../../../model/sites.ts';

const allow = REMOVALS;
const memberChanges = (ran: string[]) => matching(ran, /^(add-learner|promote|remove-member)/);
const membersOf = ({ datacenter }: Scenario) => datacenter.etcd.members.map(({ name }) => name);

describe('growing and shrinking', () => {
  test('adding a worker changes no old worker, and restarts nothing', async () => {
    const { calls } = await expectConverges((await Scenario.installed(STACKED)).edit({ w3: 'w' }));
    expect(matching(calls, /^w[12]|^cp.: re(start|load)/)).toEqual([]);
  });

  test('1, 3, 5, 3, 1 members, as forecast and with the API up', async () => {
    const scenario = await Scenario.installed({ cp1: 'ce', w1: 'w' });
    for (const [edit, members] of [
      [{ cp2: 'ce', cp3: 'ce' }, 'cp1 cp2 cp3'],
      [{ cp4: 'ce', cp5: 'ce' }, 'cp1 cp2 cp3 cp4 cp5'],
      [{ cp1: '', cp2: '' }, 'cp3 cp4 cp5'],
      [{ cp3: '', cp5: '' }, 'cp4'],
    ] as const) {
      const result = await expectConverges(scenario.edit(edit));
      expect([...surprises(result.shown[0], result), ...result.apiOutages]).toEqual([]);
      expect(membersOf(scenario).join(' ')).toBe(members);
    }
  });

  test('etcd moves off the control plane and back, with the API up', async () => {
    const scenario = await Scenario.installed(STACKED);
    const off = await expectConverges(scenario.edit({ cp1: 'c', cp2: 'c', cp3: 'c', e1: 'e', e2: 'e', e3: 'e' }));
    expect(membersOf(scenario)).toEqual(['e1', 'e2', 'e3']);
    const back = await expectConverges(scenario.edit({ cp1: 'ce', cp2: 'ce', cp3: 'ce', e1: '', e2: '', e3: '' }));
    expect(membersOf(scenario)).toEqual(['cp1', 'cp2', 'cp3']);
    expect([...off.apiOutages, ...back.apiOutages]).toEqual([]);
  });

  test('a removal needs its waiver, which may name the host', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w2: '' });
    await expectRefused(scenario, 'remove-host', { allow: ['remove-host=w1', 'remove-role'] });
    await expectConverges(scenario, { allow: ['remove-host=w2'] });
  });

  test('members leave before any host is cleaned, and keep their data aside but not their keys', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp1: '', cp2: '' });
    const { ran } = await expectConverges(scenario);
    expect(matching(ran, /^(remove-member|clean)/).map((id) => id.split(':')[0])).toEqual([
      'remove-member',
      'remove-member',
      'clean',
      'clean',
    ]);
    expect(scenario.datacenter.machine('cp1')).toMatchObject({ keys: undefined, data: undefined, aside: [{}] });
  });

  test('a disruption budget bounds the drain, and is named with its pod', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w2: '' });
    scenario.datacenter.api.pods = [
      { name: 'db-0', owner: { kind: 'StatefulSet', uid: 'db' }, node: 'w2', budget: 'db' },
    ];
    const { error } = await scenario.apply({ allow });
    expect(error?.message).toMatch(/default\/db-0.*budget db\b/i);
    scenario.datacenter.api.pods = [{ name: 'db-0', owner: { kind: 'StatefulSet', uid: 'db' }, node: 'w2' }];
    expect((await expectConverges(scenario)).ran).toContain('drain:w2');
  });

  test('a blocked peer port fails the join before any member is added', async () => {
    const scenario = (await Scenario.installed(ONE_HOST)).edit({ cp2: 'ce', cp3: 'ce' });
    scenario.datacenter.tamper('cp2', { peerPortBlocked: true });
    expect((await scenario.apply()).error?.message).toMatch(naming('cp1', '192.0.2.12:2380'));
    expect(membersOf(scenario)).toEqual(['cp1']);
  });

  test('an unsafe scale-down is refused before any change, with the vote count', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp3: '', cp4: 'ce' });
    scenario.datacenter.powerOff('cp2');
    expect(await expectRefused(scenario, 'quorum', { allow })).toMatch(/\b2 of 3\b.*\b2\b.*\bcp2\b/);
  });

  test('with two of three gone, recovery is offered', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp2: '', cp3: '' });
    for (const host of ['cp2', 'cp3']) scenario.datacenter.powerOff(host);
    expect(await expectRefused(scenario, 'quorum', { allow })).toMatch(/\b1 of 3\b.*garboard recover/);
  });
});

describe('repair', () => {
  test('the failed bootstrap member leaves before its successor joins, and cannot rejoin when it returns', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp1: '', cp4: 'ce' });
    scenario.datacenter.powerOff('cp1');
    const { ran, outcome } = await expectConverges(scenario);
    expect(memberChanges(ran)).toEqual(['remove-member:cp1', 'add-learner:cp4', 'promote:cp4']);
    expect(outcome?.plan.warnings.join()).toMatch('garboard rotate ca');
    scenario.datacenter.powerOn('cp1');
    scenario.datacenter.wait(60);
    expect(differences(scenario)).toEqual([]);
    expect((await scenario.status()).notes.join()).toMatch(naming('cp1', '192.0.2.11', 'garboard rotate ca'));
    await expectConverges(scenario.edit({ cp1: 'ce', cp4: '' }));
  });

  test('a re-imaged bootstrap member is replaced as a member, with no waiver', async () => {
    const scenario = await Scenario.installed(STACKED);
    scenario.datacenter.wipe('cp1');
    const { ran } = await expectConverges(scenario, { allow: [] });
    expect(memberChanges(ran)).toEqual(['remove-member:cp1', 'add-learner:cp1', 'promote:cp1']);
  });

  test('an orphan learner is found by its address and removed', async () => {
    const scenario = (await Scenario.installed(ONE_HOST)).edit({ cp2: 'ce', cp3: 'ce' });
    await scenario.apply({ saboteur: once(/etcd add/, 'kill-after') });
    const { ran } = await expectConverges(scenario.edit({ cp2: '', cp4: 'ce' }));
    expect(memberChanges(ran).slice(0, 2)).toEqual(['remove-member:cp2', 'add-learner:cp3']);
  });

  test('a member that never started is started, not added again', async () => {
    const scenario = (await Scenario.installed(ONE_HOST)).edit({ cp2: 'ce', cp3: 'ce' });
    await scenario.apply({ saboteur: once(/etcd add/, 'kill-after') });
    expect(memberChanges((await expectConverges(scenario)).ran)).toEqual([
      'promote:cp2',
      'add-learner:cp3',
      'promote:cp3',
    ]);
  });

  test("a cordon that garboard left is lifted, and the operator's is not", async () => {
    const scenario = await Scenario.installed(STACKED);
    const { api } = scenario.datacenter;
    changeNode(api, 'w1', { cordonedBy: 'operator' });
    await scenario.edit({ w2: '' }).apply({ allow, saboteur: once(/cordon/, 'kill-after') });
    expect(api.nodes.w2.cordonedBy).toBe('garboard');
    await expectConverges(scenario.edit({ w2: 'w' }));
    expect([api.nodes.w1.cordonedBy, api.nodes.w2.cordonedBy]).toEqual(['operator', undefined]);
  });

  test.each(['lose-request', 'lose-reply'] as const)('a removal that meets %s is made exactly once', async (mishap) => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp3: '', cp4: 'ce' });
    const { calls } = await expectConverges(scenario, { saboteur: once(/etcd remove/, mishap) });
    expect(matching(calls, /etcd remove/)).toHaveLength(mishap === 'lose-reply' ? 1 : 2);
  });

  test('a removal that keeps failing fails the run, spares the host, and stays in the plan', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp3: '', cp4: 'ce' });
    const { status } = await scenario.apply({
      allow,
      saboteur: (call) => call.endsWith('etcd remove') && 'lose-request',
    });
    expect(status).toBe('failed');
    expect(scenario.datacenter.machine('cp3').data).toBeDefined();
    expect(idsOf(await scenario.plan({ allow }))).toContain('remove-member:cp3');
  });
});

describe('a move between single members that stopped at two', () => {
  async function halfway() {
    const scenario = (await Scenario.installed(ONE_HOST)).edit({ cp1: 'cw', e1: 'e' });
    await scenario.apply({ allow, saboteur: once(/saveSnapshot/, 'kill-before') });
    expect(membersOf(scenario)).toEqual(['cp1', 'e1']);
    return scenario;
  }

  test('new etcd arguments wait until the old member has left', async () => {
    const scenario = await halfway();
    scenario.site = withArgs(scenario.site, 'etcd', { tuning: 'a' });
    const { ran } = await expectConverges(scenario);
    expect(matching(ran, /remove-member|restart:etcd/)).toEqual(['remove-member:cp1', 'restart:etcd:e1']);
  });

  test('a stopped member is started, and the move goes on', async () => {
    const scenario = await halfway();
    stopUnit(scenario.datacenter, 'e1', 'etcd');
    await expectConverges(scenario);
  });
});

test('a host with an old record leads to the newest, and to every host that this lists', async () => {
  const scenario = await Scenario.installed({ cp1: 'cew', cp2: 'ce', cp3: 'ce' });
  scenario.datacenter.tamper('cp1', { cutFromOperator: true });
  await scenario.edit({ w1: 'w' }).apply();
  scenario.datacenter.tamper('cp1', { cutFromOperator: false });
  await expectConverges(scenario.edit({ cp2: '', cp3: '', w1: '' }));
  expect(scenario.datacenter.machine('w1').record).toBeUndefined();
});
