import { expect, test } from 'vitest';
import { changeUnit, spawn } from '../../model/machine.ts';
import { Invariants } from '../../model/rules/invariants.ts';
import { Scenario } from '../../model/scenario.ts';
import { ipOf, ONE_HOST, STACKED } from '../../model/sites.ts';

test('a member is added only when every voter has been connected for 5 s, and one learner at a time', async () => {
  const { datacenter } = await Scenario.installed(STACKED);
  const add = (name: string) => datacenter.etcd.addLearner(name, ipOf(name), datacenter.clock.now);
  datacenter.powerOff('cp3');
  expect(add('cp4')).toBe('unhealthy cluster');
  datacenter.powerOn('cp3');
  datacenter.wait(4);
  expect(add('cp4')).toBe('unhealthy cluster');
  datacenter.wait(0);
  expect(add('cp4')).toBeUndefined();
  expect(add('cp4')).toBe('Peer URLs already exists');
  expect(add('cp5')).toMatch('too many learner members');
  datacenter.wait(60);
  expect(datacenter.etcd.promote('cp4', datacenter.clock.now)).toMatch('in sync with leader');
});

test('a live voter cannot leave a minority behind, a dead one can go, and it stops when it returns', async () => {
  const { datacenter } = await Scenario.installed(STACKED);
  const [, second, third] = datacenter.etcd.members;
  datacenter.powerOff('cp3');
  expect(datacenter.etcd.remove(second.id, datacenter.clock.now)).toBe('unhealthy cluster');
  expect(datacenter.etcd.remove(third.id, datacenter.clock.now)).toBeUndefined();
  datacenter.powerOn('cp3');
  datacenter.wait(5);
  expect(datacenter.machine('cp3').units.etcd?.process?.fault).toMatch('permanently removed');
});

test('an empty folder starts only with a bootstrap file, and a new one bootstraps a second cluster', async () => {
  const { datacenter } = await Scenario.installed(STACKED);
  const machine = datacenter.machine('cp3');
  const start = () => changeUnit(machine, 'etcd', { process: spawn(machine, 'etcd', datacenter.clock.now) });
  datacenter.tamper('cp3', { data: undefined });
  expect(machine.units.etcd?.process?.fault).toMatch('refusing to start');
  machine.bootstrap = `ETCD_INITIAL_CLUSTER=cp3=https://${machine.ip}:2380\nETCD_INITIAL_CLUSTER_STATE=new\n`;
  expect(() => new Invariants(datacenter, {}).across('start', start)).toThrow('bootstrapped a second cluster');
});

test('taking away the last copy of a write is caught, also while etcd is down', async () => {
  const { datacenter } = await Scenario.installed(ONE_HOST);
  datacenter.powerOff('cp1');
  const erase = () => (datacenter.machine('cp1').data = undefined);
  expect(() => new Invariants(datacenter, {}).across('erase', erase)).toThrow('acknowledged write');
});
