import { Observer } from '../../src/observe/observer.ts';
import { changeUnit } from '../model/machine.ts';
import { Scenario } from '../model/scenario.ts';
import { Session } from '../model/session.ts';
import { ONE_HOST } from '../model/sites.ts';
import { testHostContract } from './host-contract.ts';

const { datacenter, site } = Scenario.blank(ONE_HOST);
const machine = () => datacenter.machine('cp1');

async function setCondition(path: string, condition: 'edited' | 'deleted') {
  const { files } = machine();
  datacenter.tamper('cp1', { files: { ...files, [path]: { ...files[path], condition } } });
}

testHostContract({
  connect: async () => new Observer(new Session(datacenter, 'run'), site).host('cp1'),
  edit: (path) => setCondition(path, 'edited'),
  remove: (path) => setCondition(path, 'deleted'),
  stop: async (unit) => changeUnit(machine(), unit, { process: undefined }),
  async powerCycle() {
    datacenter.powerOff('cp1');
    datacenter.powerOn('cp1');
  },
});
