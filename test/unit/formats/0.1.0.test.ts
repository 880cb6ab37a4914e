import { copyFileSync, mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { lockFileOf, openLockFile } from '../../../src/artifacts/lock-file.ts';
import { readSavedPlan } from '../../../src/cli/shared/saved-plan-file.ts';
import { keysText } from '../../../src/cluster/keys.ts';
import type { Host } from '../../../src/host/host.ts';
import { parseReport } from '../../../src/host/report.ts';
import { whySiteMoved } from '../../../src/plan/saved-plan.ts';
import { readHistory } from '../../../src/run/history.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { openLocalState } from '../../../src/state/local-state.ts';
import { Datacenter } from '../../model/datacenter.ts';
import { expectConverges, restartsIn } from '../../model/expectations.ts';
import { changeUnit, unitsOf } from '../../model/machine.ts';
import { Scenario } from '../../model/scenario.ts';
import { samplesOf } from './samples.ts';

// garboard 0.1.0 wrote these files while it installed site.yaml in the model, whose keys are plain words. site.loaded.json
// is how it read that site, and hosts.json has the recipes and digests that it left on the hosts. Never make them anew.
const { pathOf, textOf, jsonOf } = samplesOf('0.1.0');
const reportOf = (tag: string, name: string) => parseReport(`${tag}\t${textOf(name)}\0`, [0, 0]);
const { site } = await loadSite([pathOf('site.yaml')], {});

test('its site file means the same', () => {
  expect(site).toMatchObject(jsonOf('site.loaded.json'));
});

test.each(['record.cp1.json', 'record.w1.json'])('%s is read whole', (name) => {
  expect(reportOf('record', name).state).toMatchObject({ record: { version: 2 }, unreadableRecord: undefined });
  expect(reportOf('record', name).state.record).toEqual({ ...jsonOf(name), version: 2 });
});

test('its record stands in for the site file', () => {
  const { artifacts: _artifacts, ssh: _ssh, timeouts: _timeouts, versions, ...shared } = site;
  expect(siteOfRecord(jsonOf('record.cp1.json').cluster)).toMatchObject({ ...shared, versions });
});

test('its keys are read whole, and are those that its record names', () => {
  const { keys, state } = reportOf('keys', 'keys.json');
  expect(keys && keysText(keys)).toBe(textOf('keys.json'));
  expect(state.keysDigest).toBe(jsonOf('record.cp1.json').cluster.keys.all);
});

test('its local state is read whole', async () => {
  const folder = mkdtempSync(join(inject('scratch'), 'formats-'));
  mkdirSync(join(folder, '.garboard/clusters/uid-1'), { recursive: true });
  copyFileSync(pathOf('state.json'), join(folder, '.garboard/clusters/uid-1/state.json'));
  const { site, keys } = jsonOf('state.json');
  expect(await openLocalState(join(folder, 'site.yaml')).read()).toEqual([
    { site, keys, since: expect.any(Number), isSinceGuessed: true },
  ]);
});

test('its lock file is read whole', async () => {
  expect(await openLockFile(lockFileOf(pathOf('site.yaml')), 'upstream').read()).toEqual(jsonOf('site.lock.json'));
});

test('its history is read whole', async () => {
  const host = { readHistory: async () => textOf('history.json') } as Host;
  expect(await readHistory([host])).toEqual(jsonOf('history.json').runs);
});

test('its saved plan is read whole', async () => {
  expect(await readSavedPlan(pathOf('plan.json'))).toEqual(jsonOf('plan.json'));
});

// Every host gets new files from this release, so no such plan could be carried out as it was reviewed.
test('its saved plan is refused with the true cause', async () => {
  expect(whySiteMoved(await readSavedPlan(pathOf('plan.json')), site)).toMatchObject({
    code: 'stale-plan',
    message: expect.stringMatching(/\b(release|version) of garboard/),
  });
});

/** Today's install, with what 0.1.0 wrote in place of each recipe, digest and record. */
async function formerCluster() {
  const scenario = new Scenario(new Datacenter(), site);
  await scenario.apply();
  for (const machine of scenario.datacenter.machines) {
    const { files, units } = jsonOf('hosts.json')[machine.label];
    machine.files = Object.fromEntries(
      Object.entries(files).map(([path, recipe]) => [path, { condition: 'intact', ...machine.files[path], recipe }]),
    );
    machine.units = Object.fromEntries(unitsOf(machine).filter(([name]) => name in units));
    for (const [name] of unitsOf(machine))
      changeUnit(machine, name, { started: units[name], kept: { digest: units[name], files: {} } });
    machine.record = jsonOf(`record.${machine.label}.json`);
  }
  scenario.datacenter.wait(60);
  return scenario;
}

test('its cluster is healthy without the units of later releases', async () => {
  expect(await (await formerCluster()).status()).toMatchObject({
    problems: [],
    notes: expect.arrayContaining([expect.stringMatching(/adds .*garboard-health/)]),
  });
});

test('its cluster is taken over with no refusal or waiver, and no drain or restart of containerd', async () => {
  const result = await expectConverges(await formerCluster(), { allow: [] });
  expect(result.shown[0].warnings).toEqual([
    expect.stringMatching(/only etcd member/),
    expect.stringMatching(/only API server/),
  ]);
  expect(result.calls.filter((call) => /evict|cordon/.test(call))).toEqual([]);
  // The defaults and the daemon are new.
  expect(restartsIn(result).sort()).toEqual([
    'cp1: reload garboard-haproxy',
    'cp1: restart etcd',
    'cp1: restart garboard-api-health',
    'cp1: restart garboard-health',
    'cp1: restart garboard-routes',
    'cp1: restart garboard-upkeep',
    'cp1: restart kube-apiserver',
    'cp1: restart kube-controller-manager',
    'cp1: restart kube-proxy',
    'cp1: restart kube-scheduler',
    'cp1: restart kubelet',
    'w1: reload garboard-haproxy',
    'w1: restart garboard-routes',
    'w1: restart garboard-upkeep',
    'w1: restart kube-proxy',
    'w1: restart kubelet',
  ]);
});
