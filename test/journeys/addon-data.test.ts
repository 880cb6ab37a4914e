import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { idsOf } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';
import { claim, core, crd, deadWebhook, listOf, volume, writeChartOf } from '../support/objects.ts';

const lab = useSavedLab('single');
const kubectl = (args: string) => lab.kubectl('cp1', args);
const DATA = 'namespace/team persistentvolume/orders persistentvolumeclaim/orders crd/notes.example.com';
const dataState = () =>
  kubectl(`get -n shop ${DATA} -o 'jsonpath={.items[*].metadata.uid} {.items[*].metadata.deletionTimestamp}'`);

function writeShop(versions: string[]) {
  writeChartOf(join(lab.directory, 'shop'), {
    'crds/notes.yaml': [crd('notes', versions)],
    'templates/data.yaml': [listOf(core('Namespace', 'team'), volume('orders'), claim('orders'))],
    'templates/login.yaml': [core('Secret', 'login', { stringData: { password: 'sesame' } })],
  });
}

test('a plan that is refused fetches nothing, and leaves the lock file as it was', async () => {
  const lockFile = () => readFileSync(join(lab.directory, 'site.lock.json'), 'utf8');
  const before = lockFile();
  lab.edit({ network: { driver: 'calico', chart: { repository: 'http://127.0.0.1:1' } } });
  for (const command of [['plan'], ['apply', '--yes']]) {
    expect((await lab.exits(4, ...command, '--json')).stdout).toContain('fixed-setting');
    expect(lockFile()).toBe(before);
  }
  lab.edit({ network: undefined });
});

test("an upgrade shows and applies the chart's folder crds", async () => {
  writeShop(['v1']);
  lab.edit({ addons: { shop: { path: './shop' } } });
  await lab.apply();
  writeShop(['v1', 'v2']);
  expect((await lab.json(0, 'plan')).steps.flatMap(({ objects = [] }) => objects)).toContainEqual({
    object: expect.stringContaining('notes.example.com'),
    reason: 'changed',
    diff: expect.stringMatching(/\+ +- name: v2/),
  });
  await lab.apply();
  expect(await kubectl("get crd notes.example.com -o 'jsonpath={.spec.versions[*].name}'")).toBe('v1 v2');
  await lab.expectConverged();
});

test('a Secret has not drifted because a webhook is down', async () => {
  await kubectl(`apply -f - <<< '${JSON.stringify(deadWebhook('shop', ['secrets']))}'`);
  await eventually(
    () => expect(kubectl('create secret generic probe -n shop --dry-run=server')).rejects.toThrow('dead.example.com'),
    30,
  );
  await lab.expectConverged();
  await kubectl('delete validatingwebhookconfiguration dead');
});

test('a removal keeps what the plan says it keeps', async () => {
  const before = await dataState();
  lab.edit({ addons: undefined });
  expect((await lab.succeed('plan')).stdout).toMatch(
    /Namespace team.*PersistentVolume orders.*PersistentVolumeClaim orders/,
  );
  expect(idsOf(await lab.apply())).toContain('remove-addon:shop');
  expect(await kubectl('get secret -n shop -o name')).toBe('');
  expect(await dataState()).toBe(before);
  await lab.expectConverged();
});
