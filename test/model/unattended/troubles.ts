import { isCore } from '../../../src/schema/roles.ts';
import { MEBIBYTE } from '../../../src/util/bytes.ts';
import { DAY_MS, HOUR_MS } from '../../../src/util/time.ts';
import type { Random } from '../histories/random.ts';
import type { Machine } from '../machine.ts';
import type { Fleet } from './fleet.ts';

export function bloat(fleet: Fleet): void {
  for (const { id } of fleet.datacenter.etcd.members) fleet.freeBytes.set(id, 300 * MEBIBYTE);
  fleet.note('etcd is fragmented');
}

/** Something goes wrong, and stays so until `endTroubles`. */
export function anyTrouble(fleet: Fleet, random: Random): void {
  const { datacenter, scenario, clocks, receiver, lifetimeMs } = fleet;
  const all = datacenter.machines.filter(({ record }) => record);
  const core = scenario.site.hosts.filter(isCore).length;
  const some = [...new Set([random.pick(all), ...(core > 3 || random.oneIn(4) ? [random.pick(all)] : [])])];
  const on = (machines: Machine[], work: (machine: Machine) => void) => {
    for (const machine of machines) work(machine);
    return machines.map(({ label }) => label).join();
  };
  const cut = (change: Partial<Machine>) => on(some, ({ label }) => datacenter.tamper(label, change));
  const jump = (reboots: boolean) => {
    const offset = random.pick([-1, 1]) * random.pick([2 * HOUR_MS, 2 * DAY_MS, 3 * lifetimeMs, 4000 * DAY_MS]);
    const hosts = on(some, (machine) => {
      const wasOn = machine.powered;
      if (reboots) datacenter.powerOff(machine.label);
      clocks.set(machine, offset);
      if (wasOn) datacenter.powerOn(machine.label);
    });
    return `${hosts} by ${offset / HOUR_MS} h`;
  };
  const troubles: Record<string, () => unknown> = {
    'power cut': () => on(some, ({ label }) => datacenter.powerOff(label)),
    'power cut of all': () => on(all, ({ label }) => datacenter.powerOff(label)),
    partition: () => {
      receiver.hearsBothSides = random.oneIn(2);
      return cut({ cutFromPeers: true, cutFromOperator: random.oneIn(2) });
    },
    'cut from the operator': () => cut({ cutFromOperator: true }),
    'clock jump': () => jump(false),
    'boot with a wrong clock': () => jump(true),
    'webhook down': () => (receiver.isDown = true),
    fragmentation: () => bloat(fleet),
    NOSPACE: () => datacenter.etcd.alarms.length === 0 && datacenter.etcd.fillQuota(),
  };
  const kind = random.pick(['power cut', 'power cut', 'partition', 'clock jump', ...Object.keys(troubles)]);
  const detail = troubles[kind]();
  fleet.count(kind);
  fleet.note(`${kind} ${typeof detail === 'string' ? detail : ''}`);
}

/** The hosts come back one by one, in any order. */
export async function endTroubles(fleet: Fleet, random: Random): Promise<void> {
  const { datacenter, clocks, receiver } = fleet;
  const troubled = datacenter.machines.filter(
    (each) => !each.powered || each.cutFromPeers || each.cutFromOperator || !clocks.isRight(each),
  );
  while (troubled.length > 0) {
    const [machine] = troubled.splice(random.below(troubled.length), 1);
    clocks.set(machine, 0);
    datacenter.tamper(machine.label, { cutFromPeers: false, cutFromOperator: false });
    datacenter.powerOn(machine.label);
    fleet.note(`${machine.label} is back`);
    await fleet.pass(random.pick([0, 0, 20_000, 90_000]));
  }
  receiver.isDown = false;
  fleet.note('the troubles are over');
}
