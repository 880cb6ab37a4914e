import { expect, test } from 'vitest';
import { parseServedSite } from '../../../src/desired/served-site.ts';
import { parseReport } from '../../../src/host/report.ts';
import { desiredStackOf } from '../../../src/openstack/plan/desired-stack.ts';
import { designOf } from '../../../src/openstack/template/design.ts';
import { readStackFile } from '../../../src/schema/stack-file.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { asJson, samplesOf } from './samples.ts';

// The formats that garboard 0.2.0 added or changed, as it wrote them for site.yaml in the model, and for cloud.yaml. Never
// make them anew.
const { pathOf, textOf, jsonOf } = samplesOf('0.2.0');

test('its site file means the same', async () => {
  expect(asJson((await loadSite([pathOf('site.yaml')], {})).site)).toMatchObject(jsonOf('site.loaded.json'));
});

test('its record is read whole, and stands in for the site file', () => {
  const record = jsonOf('record.cp1.json');
  expect(parseReport(`record\t${textOf('record.cp1.json')}\0`, [0, 0]).state.record).toEqual(record);
  const { artifacts: _artifacts, ssh: _ssh, timeouts: _timeouts, ...shared } = jsonOf('site.loaded.json');
  expect(asJson(siteOfRecord(record.cluster))).toMatchObject(shared);
});

test("its join service's site is read whole", () => {
  const { name, network, groups, hosts } = jsonOf('site.loaded.json');
  const served = parseServedSite(textOf('served-site.json'));
  expect(served).toMatchObject({ name, network, groups, hosts });
  expect(served?.proxy?.https?.reveal()).toContain('proxy.example.com:3128');
});

test('its stack file is read whole', async () => {
  expect(await readStackFile(pathOf('cloud.yaml'))).toEqual(jsonOf('cloud.stack.json'));
});

// Under another name, Heat would make the machine or network anew.
test("its stack's resources keep their names", async () => {
  const { site } = await loadSite([pathOf('cloud.yaml')], {});
  const names = Object.keys(desiredStackOf(designOf(site), undefined).template.resources);
  expect(names).toEqual(expect.arrayContaining(jsonOf('cloud.resources.json')));
});
