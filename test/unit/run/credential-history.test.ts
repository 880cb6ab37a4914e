import { expect, test } from 'vitest';
import { Observer } from '../../../src/observe/observer.ts';
import { historyEntriesOf, readCredentials, recordCredential } from '../../../src/run/credential-history.ts';
import { historyHosts, readHistory } from '../../../src/run/history.ts';
import { isoTime } from '../../../src/util/time.ts';
import { expectConverges } from '../../model/expectations.ts';
import { Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { ONE_HOST, STACKED } from '../../model/sites.ts';

const HOUR = 3_600_000;

async function operatorOf({ datacenter, site }: Scenario) {
  const observer = new Observer(new Session(datacenter, 'operator'), site);
  const hosts = historyHosts(observer, await observer.observe('core'));
  const { now } = datacenter.clock;
  const issue = (subject: string, life = HOUR, on = hosts) =>
    recordCredential(
      on,
      { operator: 'ops@desk', command: 'kubeconfig' },
      { kind: 'kubeconfig', subject, groups: [], expires: isoTime(now + life) },
      now,
    );
  const subjects = async (on = hosts) =>
    historyEntriesOf(await readCredentials(on)).map(({ credential }) => credential?.subject);
  return { hosts, issue, subjects };
}

test('many credentials push out no run, and each has the fields of one', async () => {
  const { hosts, issue, subjects } = await operatorOf(await Scenario.installed(STACKED));
  const runs = await readHistory(hosts);
  await Promise.all(Array.from({ length: 250 }, (_, index) => issue(`user${index}`)));
  expect([await readHistory(hosts), (await subjects()).length]).toEqual([runs, 250]);
  const [entry] = historyEntriesOf(await readCredentials(hosts));
  expect(runs).toHaveLength(1);
  for (const [field, value] of Object.entries(runs[0]))
    expect(entry).toHaveProperty(field, expect.any(value.constructor));
});

test('a host that missed one gets it with the next', async () => {
  const { hosts, issue, subjects } = await operatorOf(await Scenario.installed(STACKED));
  await issue('ada', HOUR, hosts.slice(1));
  await issue('bob');
  expect(await subjects(hosts.slice(0, 1))).toEqual(['ada', 'bob']);
});

test('they outlast the replacement of every core host', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  await (await operatorOf(scenario)).issue('ada');
  await expectConverges(scenario.edit({ cp1: 'w', cp2: 'ce' }));
  await expectConverges(scenario.edit({ cp1: '' }));
  expect(await (await operatorOf(scenario)).subjects()).toEqual(['ada']);
  expect(scenario.datacenter.machine('cp1').credentials).toEqual([]);
});

test('only those that expired longest ago are dropped, and a line that cannot be read stays', async () => {
  const scenario = await Scenario.installed(ONE_HOST);
  const { issue, subjects } = await operatorOf(scenario);
  const machine = scenario.datacenter.machine('cp1');
  await issue('valid');
  await issue('oldest', -2 * HOUR);
  await issue('expired', -HOUR);
  const expired = JSON.parse(machine.credentials[2]);
  const more = Array.from({ length: 999 }, (_, index) => JSON.stringify({ ...expired, id: String(index) }));
  machine.credentials = [...machine.credentials, ...more, '{"from a later release":1}'];
  await issue('new');
  const kept = await subjects();
  expect([kept.length, [...new Set(kept)]]).toEqual([1002, ['valid', 'expired', 'new']]);
  expect(machine.credentials).toContain('{"from a later release":1}');
});
