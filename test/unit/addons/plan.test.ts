import { expect, test } from 'vitest';
import type { AddonsState, InstalledAddon } from '../../../src/cluster/addons.ts';
import { chartGate } from '../../../src/observe/chart-gate.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { planApplyRound } from '../../../src/plan/commands/apply.ts';
import { NOT_BOOTSTRAPPED } from '../../../src/plan/core/context.ts';
import { forecast } from '../../../src/plan/forecast.ts';
import { addonProblem } from '../../../src/plan/objects/addons.ts';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { expectRefusal, idsOf } from '../../model/expectations.ts';
import { Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { STACKED } from '../../model/sites.ts';

const CHART = { chart: 'oci://example.com/web', version: '1.0.0' };
const [NEW, CURRENT] = [false, true].map((isCurrent) => ({ isCurrent, changes: [] }));
const running = (namespace: string, more = {}): InstalledAddon => ({
  namespace,
  chart: 'web 1.0.0',
  status: 'deployed',
  depth: 0,
  drift: [],
  ...more,
});

/** Here, what is known of the add-ons is given. */
async function planOf(scenario: Scenario, keys: object, addons: AddonsState, limit?: string[], allow: string[] = []) {
  const observer = new Observer(new Session(scenario.datacenter, 'reader'), scenario.site);
  const observed = await observer.observe();
  const site = {
    ...scenario.site,
    ...siteSchema.partial().parse(keys),
    versions: scenario.site.versions,
    timeouts: scenario.site.timeouts,
  };
  const request = { site, allow, limit, release: RELEASE, fresh: NOT_BOOTSTRAPPED };
  const plan = forecast(planApplyRound, request, { ...observed, addons });
  const mayFetch = await chartGate(planApplyRound, request)(observer, { ...observed, addons });
  return { ...plan, mayFetch, ids: idsOf(plan).filter((id) => !id.startsWith('record')) };
}

test('add-ons come after every repair, and each after those that it needs', async () => {
  const scenario = (await Scenario.installed(STACKED)).edit({ w3: 'w' });
  const { steps, ids } = await planOf(
    scenario,
    { addons: { a: { ...CHART, needs: ['b'] }, b: CHART } },
    { installed: {}, wanted: { a: NEW, b: NEW } },
  );
  expect(ids.slice(-2)).toEqual(['install-addon:b', 'install-addon:a']);
  expect(steps.at(-1)).toMatchObject({ needs: expect.arrayContaining(['install-addon:b']) });
  expect(steps.at(-2)?.round).toBeGreaterThan(steps.at(-3)?.round ?? 0);
});

test('removals go first, the deepest first, and a move to another namespace is one', async () => {
  const installed = { base: running('base'), top: running('top', { depth: 2 }), moved: running('old', { depth: 1 }) };
  const { ids } = await planOf(
    await Scenario.installed(STACKED),
    { addons: { moved: CHART } },
    { installed, wanted: { moved: NEW } },
  );
  expect(ids).toEqual(['remove-addon:top', 'remove-addon:moved', 'remove-addon:base', 'install-addon:moved']);
});

test("someone else's release is left alone, and --limit leaves all add-ons alone", async () => {
  const scenario = await Scenario.installed(STACKED);
  const taken = await planOf(
    scenario,
    { addons: { a: CHART } },
    { installed: {}, wanted: { a: { ...NEW, isTaken: true } } },
  );
  expect(taken).toMatchObject({ ids: [], warnings: [expect.stringContaining('Helm release')] });
  expect(
    (await planOf(scenario, { addons: { a: CHART } }, { installed: { b: running('b') }, wanted: { a: NEW } }, ['w1']))
      .ids,
  ).toEqual([]);
});

test.each([{ isTaken: true }, { error: 'no such chart' }])(
  'one that cannot move (%j) stays, and is a problem',
  async (why) => {
    const state = { installed: { a: running('old') }, wanted: { a: { ...NEW, ...why } } };
    expect((await planOf(await Scenario.installed(STACKED), { addons: { a: CHART } }, state)).ids).toEqual([]);
    expect(addonProblem({ name: 'a', namespace: 'a' }, running('old'))).toContain('old');
    expect(addonProblem({ name: 'a', namespace: 'a' }, running('a'))).toBeUndefined();
  },
);

test('a removal names what it keeps, and the programs that it runs', async () => {
  const own = running('old', {
    kept: ['PersistentVolumeClaim data'],
    podData: 'Deployment a',
    deleteHooks: ['Job tidy'],
  });
  const state = { installed: { a: own }, wanted: { a: NEW } };
  const { steps, warnings, refusals } = await planOf(
    await Scenario.installed(STACKED),
    { addons: { a: CHART } },
    state,
  );
  expect(refusals).toMatchObject([{ allow: 'delete-pod-data', message: expect.stringContaining('Deployment a') }]);
  expect(steps.find(({ id }) => id === 'remove-addon:a')?.summary).toContain('PersistentVolumeClaim data');
  expect(warnings).toEqual([/Job tidy/, /PersistentVolumeClaims.*\bold\b/].map((fact) => expect.stringMatching(fact)));
});

test('what could not be compared is no drift, and is reported', async () => {
  const own = running('a', { unknown: 'a webhook is down' });
  const plan = await planOf(
    await Scenario.installed(STACKED),
    { addons: { a: CHART } },
    { installed: { a: own }, wanted: { a: CURRENT } },
  );
  expect(plan).toMatchObject({ ids: [], warnings: [expect.stringContaining('a webhook is down')] });
  expect(addonProblem({ name: 'a', namespace: 'a' }, own)).toContain('a webhook is down');
});

test("an upgrade that loses a preset's data needs consent", async () => {
  const scenario = await Scenario.installed(STACKED);
  const state = { installed: { a: running('a') }, wanted: { a: { ...NEW, podDataLost: 'Deployment a' } } };
  const plan = (...allow: string[]) => planOf(scenario, { addons: { a: CHART } }, state, undefined, allow);
  expect((await plan()).refusals).toMatchObject([{ allow: 'delete-pod-data' }]);
  expect(await plan('delete-pod-data')).toMatchObject({ refusals: [], ids: ['install-addon:a'] });
});

test('no chart is fetched for a plan that is refused, or that leaves the add-ons alone', async () => {
  const scenario = await Scenario.installed(STACKED);
  const state = { installed: {}, wanted: { a: { ...NEW, isUnread: true } } };
  const mayFetch = async (keys = {}, limit?: string[], allow?: string[]) =>
    (await planOf(scenario, { addons: { a: CHART }, ...keys }, state, limit, allow)).mayFetch;
  expect(await mayFetch()).toBe(true);
  expect(await mayFetch({ network: { driver: 'calico' } })).toBe(false);
  expect(await mayFetch({}, ['w1'])).toBe(false);
  scenario.site = { ...scenario.site, hosts: scenario.site.hosts.filter(({ name }) => name !== 'w2') };
  expect(await mayFetch()).toBe(false);
  expect(await mayFetch({}, undefined, ['remove-host'])).toBe(true);
});

test('one that is not ready is waited for, unless a host is away', async () => {
  const scenario = await Scenario.installed(STACKED);
  const plan = () =>
    planOf(
      scenario,
      { addons: { a: CHART } },
      { installed: { a: running('a', { unready: '0 of 1' }) }, wanted: { a: CURRENT } },
    );
  expect((await plan()).ids).toEqual(['await-addon:a']);
  scenario.datacenter.powerOff('w2');
  expect((await plan()).ids).toEqual([]);
});

test.each([
  [{ driver: 'flannel' }, 'flannel'],
  [{ driver: 'none', addon: 'own' }, 'own'],
])('with the network %j, no Node and no other add-on is waited for before it', async (network, name) => {
  const keys = { network, addons: { a: CHART, own: CHART } };
  const { ids } = await planOf(Scenario.blank(STACKED), keys, {
    installed: {},
    wanted: { a: NEW, own: NEW, [name]: NEW },
  });
  const order = ids.filter(
    (id) => /^(await-node:w1|await-dns|install-addon:(a|flannel)$)|routes/.test(id) || id.endsWith(`:${name}`),
  );
  expect(order).toEqual([`install-addon:${name}`, 'await-node:w1', 'await-dns', 'install-addon:a']);
});

test('with no network at all, the plan ends with a warning', async () => {
  const { ids, warnings } = await planOf(
    Scenario.blank(STACKED),
    { network: { driver: 'none' } },
    { installed: {}, wanted: {} },
  );
  expect(ids.filter((id) => /^await-(node|dns)/.test(id))).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining('pod network')]);
});

test('a live cluster cannot change its driver', async () => {
  const scenario = await Scenario.installed(STACKED);
  scenario.site = { ...scenario.site, network: { ...scenario.site.network, driver: 'none' } };
  expect(await expectRefusal(scenario.apply(), 'fixed-setting')).toMatch(/network\.driver .*builtin.*none/);
});
