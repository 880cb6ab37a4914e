import { expect, test } from 'vitest';
import { findCauses } from '../../../src/diagnose/causes.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { siteOfHost } from '../../../src/operations/from-host.ts';
import { Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { hostOf, STACKED, siteOf } from '../../model/sites.ts';

const observe = ({ datacenter, site }: Scenario) => new Observer(new Session(datacenter, 'reader'), site).observe();
const causesOf = async (scenario: Scenario) =>
  findCauses({ observed: await observe(scenario), gathered: {}, history: [] });

test('a cluster that was just installed has no likely cause, and one that lost its quorum is told to recover', async () => {
  const scenario = await Scenario.installed(STACKED);
  expect(await causesOf(scenario)).toEqual([]);
  for (const name of ['cp1', 'cp2']) scenario.datacenter.powerOff(name);
  scenario.datacenter.wait(60);
  expect((await causesOf(scenario)).at(-1)?.next).toMatch(/garboard recover --allow abandon-hosts$/);
  expect((await scenario.recover({ allow: ['abandon-hosts'] })).refusals).toEqual([]);
  expect((await causesOf(scenario)).map(({ code }) => code)).toEqual(['ssh-timeout', 'ssh-timeout']);
});

test('the site in a record needs no change', async () => {
  const scenario = await Scenario.installed(STACKED);
  const site = siteOfHost((await observe(scenario)).hosts.cp2, { address: '192.0.2.12' });
  scenario.site = { ...site, hosts: site.hosts.map((host) => ({ ...host, ssh: {} })) };
  expect(await scenario.plan()).toMatchObject({ steps: [], refusals: [] });
});

test.each([
  ['the same names', ['cp1', 'w1'], ['abandon-hosts']],
  ['other names', ['h1', 'h2'], ['abandon-hosts', 'remove-host']],
])('blank hosts with other addresses and %s need the waivers of the runbook', async (_, [core, worker], allow) => {
  const former = await Scenario.installed({ cp1: 'ce', w1: 'w' });
  const [backup, { datacenter }] = [former.backup(), former];
  for (const name of ['cp1', 'w1']) datacenter.powerOff(name);
  datacenter.localState = [];
  const hosts = [hostOf(core, 'ce', datacenter.machine('h1').ip), hostOf(worker, 'w', datacenter.machine('h2').ip)];
  const scenario = new Scenario(datacenter, siteOf(hosts));
  expect([...new Set((await scenario.restore(backup)).refusals)].sort()).toEqual(allow);
  expect(await scenario.restore(backup, { allow })).toMatchObject({ status: expect.stringMatching(/done|incomplete/) });
  expect((await scenario.status()).problems).toEqual([]);
});
