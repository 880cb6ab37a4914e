import { expect, test } from 'vitest';
import { expectConverges, expectRefusal, expectRefused, matching, once, restartsIn } from '../../model/expectations.ts';
import { REMOVALS, type Result, type Scenario } from '../../model/scenario.ts';
import { installedWith, siteWith } from './settings.ts';

const KEYS = { api: { address: '192.0.2.100' } };
const STACKED = { cp1: 'cel', cp2: 'cel', cp3: 'cel' };
const APART = { cp1: 'ce', lb1: 'l', lb2: 'l' };
const [stacked, apart] = [await installedWith(STACKED, KEYS), await installedWith(APART, KEYS)];

const leaderOf = ({ datacenter: { machines, etcd } }: Scenario) =>
  machines.find(({ data }) => data?.memberId === etcd.leaderId)?.label ?? '';
const kindsIn = ({ ran }: Result, pattern: RegExp) => matching(ran, pattern).map((id) => id.replace(/:[^:]*$/, ''));

test("the address and etcd's leadership move before their host leaves, and the API stays up", async () => {
  const scenario = stacked.clone();
  const leader = leaderOf(scenario);
  const result = await expectConverges(scenario.edit({ [leader]: '', cp4: 'cel' }));
  expect(kindsIn(result, /address|hand-over|drain|remove-member|clean/)).toEqual([
    'release-address',
    `await-address-from-${leader}`,
    'drain',
    'hand-over',
    'remove-member',
    'clean',
  ]);
  expect(result.apiOutages).toEqual([]);
});

test('the address moves before a reboot, one host at a time, and each takes its part again', async () => {
  const scenario = apart.clone();
  scenario.site = { ...scenario.site, upgrade: { ...scenario.site.upgrade, maxUnavailable: 2 } };
  const result = await scenario.maintain({ hosts: ['lb1', 'lb2'], reboot: true });
  expect(result.status).toBe('done');
  expect(matching(result.ran, /address|reboot|garboard-vip/)).toEqual([
    'release-address:lb1',
    'await-address-from-lb1:lb2',
    'reboot:lb1',
    'start:garboard-vip:lb1',
    'release-address:lb2',
    'await-address-from-lb2:lb1',
    'reboot:lb2',
    'start:garboard-vip:lb2',
  ]);
});

test('workers that hold the address never give it up together, however many may be out at once', async () => {
  const layout = { cp1: 'ce', w1: 'w', w2: 'wl', w3: 'wl' };
  const scenario = await installedWith(layout, { ...KEYS, upgrade: { maxUnavailable: 3 } });
  const holders: number[] = [];
  const onEvent = () =>
    holders.push(scenario.datacenter.machines.filter(({ units }) => units['garboard-vip']?.process).length);
  expect((await scenario.maintain({ hosts: ['w1', 'w2', 'w3'], reboot: true }, { onEvent })).status).toBe('done');
  expect(Math.min(...holders)).toBe(1);
});

test('a host that only loses the role gives the address up first', async () => {
  const scenario = stacked.clone().edit({ cp2: 'ce' });
  await expectRefused(scenario, 'remove-role');
  expect(kindsIn(await expectConverges(scenario), /address|prune/)).toEqual([
    'release-address',
    'await-address-from-cp2',
    'prune',
  ]);
});

test('a removal that is killed once the address has moved is finished by a rerun', async () => {
  const scenario = apart.clone().edit({ lb1: '' });
  expect((await scenario.apply({ allow: REMOVALS, saboteur: once(/lb1: stopUnits/, 'kill-after') })).status).toBe(
    'killed',
  );
  expect(matching((await expectConverges(scenario)).calls, /lb1/)).toEqual(['lb1: clean']);
});

test('the last host that can hold the address neither leaves nor reboots', async () => {
  const scenario = apart.clone();
  scenario.datacenter.powerOff('lb2');
  await expectRefusal(scenario.maintain({ hosts: ['lb1'], reboot: true }), 'last-balancer');
  const { refusals, calls } = await scenario.edit({ lb1: '' }).apply({ allow: REMOVALS });
  expect([refusals, matching(calls, /lb1/)]).toEqual([['last-balancer'], []]);
});

test('a new API server, a new lb host and the etcd frontend cost the others only reloads', async () => {
  const scenario = apart.clone();
  scenario.site = await siteWith(APART, { ...KEYS, etcd: { frontend: true } });
  scenario.edit({ cp2: 'c', lb3: 'l' });
  expect(matching(restartsIn(await expectConverges(scenario)), /^lb1/)).toEqual([
    'lb1: reload garboard-lb',
    'lb1: reload garboard-vip',
  ]);
  const textOf = (name: string) => scenario.datacenter.machine('lb1').files[`/etc/garboard/${name}`].text;
  expect(textOf('keepalived.conf')).toMatch(/unicast_peer \{\s+192\.0\.2\.52\s+192\.0\.2\.53\s+\}/);
  expect(textOf('lb.cfg')).toMatch(/server cp2 192\.0\.2\.12:6443.*server cp1 192\.0\.2\.11:2379/s);
});

test('a new lb host starts once those that stay know it, and the one that leaves has stopped', async () => {
  const result = await expectConverges(apart.clone().edit({ lb1: '', lb3: 'l' }));
  expect(matching(result.ran, /address|garboard-vip/).slice(0, 4)).toEqual([
    'reload:garboard-vip:lb2',
    'release-address:lb1',
    'await-address-from-lb1:lb2',
    'start:garboard-vip:lb3',
  ]);
});

test('the only lb host releases the address once the balancers of those that replace it run', async () => {
  const scenario = (await installedWith({ cp1: 'ce', lb1: 'l' }, KEYS)).edit({ lb1: '', lb2: 'l', lb3: 'l' });
  expect((await scenario.apply()).calls).toEqual([]);
  const { steps } = await scenario.plan({ allow: REMOVALS });
  const needsOf = (id: string) => steps.find((step) => step.id === id).needs;
  expect(needsOf('release-address:lb1')).toContain('start:garboard-lb:lb2');
  for (const name of ['lb2', 'lb3']) expect(needsOf(`start:garboard-vip:${name}`)).toContain('release-address:lb1');
  await expectConverges(scenario);
});

test('--limit may name a new lb host alone only once the others know it', async () => {
  const scenario = apart.clone().edit({ lb3: 'l' });
  expect((await scenario.apply({ limit: ['lb3', 'lb1'] })).refusals).toEqual(['limit-too-narrow']);
  await scenario.apply({ limit: ['lb1', 'lb2'] });
  expect((await scenario.apply({ limit: ['lb3'] })).ran).toContain('start:garboard-vip:lb3');
});

test('an outside load balancer can take over from all lb hosts', async () => {
  const { calls } = await expectConverges(apart.clone().edit({ lb1: '', lb2: '' }));
  expect(matching(calls, /clean/).sort()).toEqual(['lb1: clean', 'lb2: clean']);
});

test("keepalived's check runs as the load balancer's user, so no folder's owner can switch it off", () => {
  const textOf = (name: string) => apart.datacenter.machine('lb1').files[`/etc/garboard/${name}`].text;
  const [, user] = /^ {2}script_user (.*)/m.exec(textOf('keepalived.conf'));
  expect(user).not.toBe('root');
  expect(textOf('lb.cfg')).toContain(`  user ${user}\n`);
});
