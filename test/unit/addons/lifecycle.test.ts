import { describe, expect, test } from 'vitest';
import { BAD_IMAGE, setObject } from '../../model/addons/objects.ts';
import { historyOf } from '../../model/addons/revisions.ts';
import { expectConverges, idsOf, matching } from '../../model/expectations.ts';
import { faultsAfterKills } from '../../model/histories/journeys.ts';
import { differences } from '../../model/rules/verdicts.ts';
import { type Result, Scenario } from '../../model/scenario.ts';
import { ONE_HOST } from '../../model/sites.ts';
import { siteWith } from '../plan/settings.ts';

const chart = (version: string, keys = {}) => ({ chart: 'oci://example.com/chart', version, ...keys });

/** Their needs run against the order of their names. */
const addonsAt = (version: string, values = {}) => ({
  app: chart(version, { needs: ['db'], values }),
  db: chart(version, { needs: ['operator'], values: { claim: true } }),
  operator: chart(version, { privileged: true, values: { crd: `v${version[0]}` } }),
});
const FIRST = addonsAt('1.0.0', { extra: true });

async function declaring(addons?: object, from?: Scenario) {
  const scenario = from?.clone() ?? (await Scenario.installed(ONE_HOST));
  scenario.site = await siteWith(ONE_HOST, addons && { addons });
  return scenario;
}

const installed = await declaring(FIRST);
await installed.apply();

const addonSteps = ({ ran }: Result) => matching(ran, /-addon:/);
/** Each change to the status of a release, in order. */
const statusChanges = ({ calls }: Result) =>
  calls.flatMap((call) => /helm (?!write|delete|superseded)(.*)/.exec(call)?.[1] ?? []);
const statusesOf = ({ datacenter }: Scenario, name: string) =>
  historyOf(datacenter.api, { name, namespace: name }).map(({ status }) => status);
const keysOf = ({ datacenter }: Scenario) => Object.keys(datacenter.api.objects);

test('each add-on is installed only once those that it needs are ready', async () => {
  const scenario = await declaring(FIRST);
  expect(statusChanges(await expectConverges(scenario))).toEqual(
    ['operator', 'db', 'app'].flatMap((name) => [`pending-install ${name}`, `deployed ${name}`]),
  );
  expect((await scenario.apply()).calls).toEqual([]);
});

test('a failed install is uninstalled, and what needs it is not installed', async () => {
  const scenario = await declaring({ ...FIRST, db: { ...FIRST.db, values: { image: BAD_IMAGE } } });
  const { error } = await scenario.apply();
  expect(error?.code).toBe('addon-failed');
  expect(['operator', 'db', 'app'].map((name) => statusesOf(scenario, name))).toEqual([['deployed'], [], []]);
  expect((await scenario.status()).healthy).toBe(false);
});

test('an upgrade changes only the add-ons that differ, with their CRDs, and deletes what left the chart', async () => {
  const scenario = await declaring({ ...addonsAt('2.0.0'), db: FIRST.db }, installed);
  expect(addonSteps(await expectConverges(scenario)).sort()).toEqual(['install-addon:app', 'install-addon:operator']);
  expect(keysOf(installed)).toContain('Service/app/app');
  expect(keysOf(scenario)).not.toContain('Service/app/app');
});

test('an upgrade waits for what it needs through an add-on that does not change', async () => {
  const scenario = await declaring({ ...addonsAt('2.0.0'), db: FIRST.db }, installed);
  expect(statusChanges(await scenario.apply())).toEqual(
    ['operator', 'app'].flatMap((name) => [`pending-upgrade ${name}`, `deployed ${name}`]),
  );
});

test('a failed upgrade is rolled back', async () => {
  const scenario = await declaring({ ...FIRST, app: { ...FIRST.app, values: { image: BAD_IMAGE } } }, installed);
  expect((await scenario.apply()).error?.code).toBe('addon-failed');
  expect(statusesOf(scenario, 'app')).toEqual(['superseded', 'failed', 'deployed']);
  expect(idsOf(await scenario.plan())).toContain('install-addon:app');
  scenario.site = installed.site;
  expect(differences(scenario)).toEqual([]);
  expect(addonSteps(await expectConverges(scenario))).toEqual([]);
});

test('a corrected add-on is installed although its former revision no longer comes up', async () => {
  const scenario = await declaring({ ...FIRST, app: { ...FIRST.app, values: { image: BAD_IMAGE } } }, installed);
  const { api } = scenario.datacenter;
  api.crashing = ['Deployment/app/app'];
  expect((await scenario.apply()).error?.message).toContain('The rollback failed too');

  const corrected = await declaring({ ...FIRST, app: { ...FIRST.app, values: { image: 'fixed' } } }, scenario);
  const saboteur = (call: string) => {
    if (call.includes('pending-upgrade')) corrected.datacenter.api.crashing = [];
  };
  await expectConverges(corrected, { saboteur });
  expect(statusesOf(corrected, 'app').at(-1)).toBe('deployed');
});

test.each([
  ['deleted', 'Deployment/db/db', undefined],
  ['edited', 'ConfigMap/db/db', { data: { values: 'other' } }],
])('an object that was %s is repaired with no new revision', async (_reason, key, edit) => {
  const scenario = installed.clone();
  const { api } = scenario.datacenter;
  setObject(api, key, edit && { ...api.objects[key], ...edit });
  const result = await expectConverges(scenario);
  expect(addonSteps(result)).toEqual(['mend-addon:db']);
  expect(matching(result.calls, /: api /)).toEqual([`cp1: api apply ${key}`]);
});

test('status is not healthy while the only Deployment of an add-on is deleted', async () => {
  const scenario = installed.clone();
  setObject(scenario.datacenter.api, 'Deployment/db/db');
  expect(await scenario.status()).toMatchObject({ healthy: false, addons: { db: { ready: false } } });
});

test('removal goes against the order of the needs, and keeps claims, namespaces and CRDs', async () => {
  const scenario = await declaring(undefined, installed);
  expect(statusChanges(await expectConverges(scenario))).toEqual(
    ['app', 'db', 'operator'].flatMap((name) => [`uninstalling ${name}`, `purge ${name}`]),
  );
  const before = keysOf(await Scenario.installed(ONE_HOST));
  expect(
    keysOf(scenario)
      .filter((key) => !before.includes(key))
      .sort(),
  ).toEqual(['CustomResourceDefinition/operator.example.com', 'Namespace/operator', 'PersistentVolumeClaim/db/db']);
  expect(scenario.datacenter.machine('cp1').record?.cluster?.addons).toBeUndefined();
});

describe('an apply that is killed before or after any call is finished by a rerun', () => {
  test.each([
    ['install', () => declaring(FIRST)],
    ['upgrade', () => declaring(addonsAt('2.0.0'), installed)],
    ['removal', () => declaring(undefined, installed)],
    ['move to another namespace', () => declaring({ ...FIRST, db: { ...FIRST.db, namespace: 'data' } }, installed)],
  ])('%s', async (_name, prepare) => {
    const start = await prepare();
    expect(differences(start)).not.toEqual([]);
    expect(await faultsAfterKills({ start, run: (each, options) => each.apply(options), faults: () => [] })).toEqual(
      [],
    );
  });
});
