import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { planJson } from '../../../../src/cli/output/plan-json.ts';
import { planText } from '../../../../src/cli/output/plan-text.ts';
import { plain } from '../../../../src/cli/output/terminal.ts';
import { examine } from '../../../../src/operations/diagnose.ts';
import type { PlanContext } from '../../../../src/plan/core/context.ts';
import { upkeepWarnings } from '../../../../src/plan/health/upkeep.ts';
import { savePlan } from '../../../../src/plan/saved-plan.ts';
import { loadSite } from '../../../../src/site/load/load.ts';
import { requireSecrets } from '../../../../src/site/load/require-secrets.ts';
import { Scenario } from '../../../model/scenario.ts';
import { ONE_HOST, STACKED } from '../../../model/sites.ts';
import { hostWith, journal, recordWith } from '../../diagnose/fixtures.ts';
import { worldOf } from '../../operations/world.ts';
import { load, report, SITE, write } from '../../site/helpers.ts';

const TOKEN = 'T0KEN-b7f3a9';
const URL = `https://chat.example.com/hooks/${TOKEN}`;
const WEBHOOK_FILE = '/etc/garboard/webhook.json';
const siteWith = (webhook: string) => `${SITE}alerts:\n  webhook: ${webhook}\n`;

test("the format is Alertmanager's unless the file says text", async () => {
  const site = await load(siteWith(URL));
  expect([site.alerts?.format, site.alerts?.webhook.reveal()]).toEqual(['alertmanager', URL]);
  expect((await load(`${siteWith(URL)}  format: text`)).alerts?.format).toBe('text');
  expect(await report(`${siteWith(URL)}  format: slack`)).toContain('alerts.format');
  expect(await report(`${SITE}alerts: {}`)).toContain('webhook');
});

test.each([
  `ftp://example.com/${TOKEN}`,
  `example.com/${TOKEN}`,
  `https://a:%zz@example.com/${TOKEN}`,
  `https://a b/${TOKEN}`,
])('%s is refused, and not repeated', async (url) => {
  const problems = await report(siteWith(url));
  expect(problems).toContain('this is not an http or https URL');
  expect(problems).not.toContain(TOKEN);
});

test('a variable with no value is a problem only for a command that needs it', async () => {
  const loaded = await loadSite(write(siteWith('${HOOK}')), {});
  const problems = [expect.objectContaining({ path: 'alerts.webhook' })];
  expect(() => requireSecrets(loaded)).toThrow(expect.objectContaining({ problems }));
});

test.each([
  [URL, '${ALERT_WEBHOOK}'],
  ['${HOOK}', '${HOOK}'],
])('the URL %s goes to the core hosts, and stays out of plans and records', async (written, reference) => {
  const scenario = await Scenario.installed(STACKED);
  scenario.site = { ...scenario.site, alerts: (await load(siteWith(written), { HOOK: URL })).alerts };
  const plan = await scenario.plan();
  const shown = [planText(plan, plain, true), planJson(plan), savePlan(scenario.site, plan, { allow: [] })];
  expect(shown[0]).toContain(WEBHOOK_FILE);
  expect(JSON.stringify(shown) + inspect(scenario.site, { depth: null })).not.toContain(TOKEN);

  expect((await scenario.apply()).status).toBe('done');
  const { machines } = scenario.datacenter;
  expect(machines.filter(({ files }) => files[WEBHOOK_FILE]).map(({ label }) => label)).toEqual(['cp1', 'cp2', 'cp3']);
  expect(machines[0].record?.cluster?.settings.alerts).toEqual({ webhook: reference, format: 'alertmanager' });
  expect(JSON.stringify(machines.map(({ record, history, files }) => [record, history, files]))).not.toContain(TOKEN);
});

test('a new URL restarts nothing, and a deleted key takes the file away', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  const recipes = [];
  for (const text of [siteWith(URL), siteWith(`${URL}2`), SITE]) {
    scenario.site = { ...scenario.site, alerts: (await load(text)).alerts };
    expect((await scenario.apply()).calls.filter((call) => call.includes('restart'))).toEqual([]);
    recipes.push(scenario.datacenter.machine('cp1').files[WEBHOOK_FILE]?.recipe);
  }
  expect([new Set(recipes).size, recipes[2]]).toEqual([3, undefined]);
});

test('diagnose masks the URL in a log', async () => {
  const site = await load(siteWith(URL));
  const gather = async () => `logs/garboard-upkeep\t${journal(5, `node[7]: cannot post to ${URL} now`)}\0`;
  const world = worldOf({ cp1: { state: hostWith('cp1', recordWith()) } }, { gather, readHistory: async () => '' });
  const { contents, summary } = await examine(world, { site, file: 'site.yaml' });
  expect(contents.get('hosts/cp1/logs/garboard-upkeep.txt')).toContain('cannot post to (masked)');
  expect([...contents, JSON.stringify(summary)].flat().join('\n')).not.toContain(TOKEN);
});

test.each([
  [299, true],
  [300, false],
])('a plan warns of a lifetime of %i s: %s', async (certificateLifetime, expected) => {
  const scenario = Scenario.blank(ONE_HOST);
  scenario.site = { ...scenario.site, pki: { certificateLifetime } };
  expect((await scenario.plan()).warnings.join().includes('do not renew themselves')).toBe(expected);
});

test('each fault that a daemon reports is a warning', () => {
  const live = [
    { name: 'cp1', state: {} },
    { name: 'w1', state: { upkeepFaults: ['it cannot renew certificates (no)', 'it is slow'] } },
  ];
  expect(upkeepWarnings({ live } as PlanContext)).toEqual([
    'The daemon on w1 reports that it cannot renew certificates (no).',
    'The daemon on w1 reports that it is slow.',
  ]);
});
