import { expect, test } from 'vitest';
import { Observer } from '../../../src/observe/observer.ts';
import { NOT_BOOTSTRAPPED, planContextOf } from '../../../src/plan/core/context.ts';
import { hostProblems, unitsYetToCome } from '../../../src/plan/health/hosts.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { Session } from '../../model/session.ts';
import { installedWith, type Keys } from '../plan/settings.ts';

/** What is said of a host with no firewall unit, in a cluster that 0.2.1 last changed. */
async function withoutUnit(keys: Keys, facts = {}) {
  const { datacenter, site } = await installedWith({ cp1: 'ce' }, keys);
  const [machine] = datacenter.machines;
  const { 'garboard-firewall': _gone, ...units } = machine.units;
  machine.units = units;
  machine.record = { ...machine.record, cluster: { ...machine.record.cluster, garboard: '0.2.1' } };
  const observed = await new Observer(new Session(datacenter, 'reader'), site).observe();
  Object.assign(observed.hosts.cp1.facts, facts);
  const context = planContextOf({ site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED }, observed);
  const [host] = context.live;
  return { problems: hostProblems(context, host).map(({ message }) => message), toCome: unitsYetToCome(context, host) };
}

test.each([
  ['a site with firewall', { firewall: {} }, {}],
  ['a host with firewalld', {}, { hasFirewalld: true }],
])('%s had the unit in 0.2.1, so its lack is a problem', async (_name, keys, facts) => {
  expect(await withoutUnit(keys, facts)).toEqual({ problems: ['garboard-firewall on cp1 is missing'], toCome: [] });
});

test('a host with ufw had none, and is healthy without it', async () => {
  expect(await withoutUnit({}, { managers: ['ufw'] })).toEqual({ problems: [], toCome: ['garboard-firewall'] });
});
