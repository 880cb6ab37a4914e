import { DAY_MS, MINUTE_MS } from '../../../src/util/time.ts';
import { type Layout, STACKED } from '../sites.ts';
import { Fleet } from './fleet.ts';
import { applyCommand, carryOut } from './operators.ts';
import { bloat } from './troubles.ts';

// Short stories that one test runs against the real rules, and another against broken ones.

export const FIVE: Layout = { cp1: 'cew', cp2: 'cew', cp3: 'cew', cp4: 'cew', cp5: 'cew' };
export const ONE_WITH_WORKERS: Layout = { cp1: 'ce', w1: 'w', w2: 'w' };

export async function fragmentedWithMemberDown(): Promise<Fleet> {
  const fleet = await Fleet.installed(STACKED, DAY_MS);
  fleet.datacenter.powerOff('cp3');
  bloat(fleet);
  await fleet.pass(DAY_MS);
  return fleet;
}

/** cp3 and w2 miss the removal of w2, and then reach only each other, and at last everyone. */
export async function removedBehindPartition(): Promise<Fleet> {
  const fleet = await Fleet.installed(STACKED, DAY_MS);
  const cut = (isCut: boolean) => {
    for (const name of ['cp3', 'w2']) fleet.datacenter.tamper(name, { cutFromPeers: isCut, cutFromOperator: isCut });
    fleet.note(isCut ? 'partition' : 'the partition ends');
  };
  cut(true);
  fleet.scenario.edit({ w2: '' });
  await carryOut(fleet, applyCommand(fleet));
  await fleet.pass(0.7 * DAY_MS);
  cut(false);
  await fleet.pass(2 * DAY_MS);
  return fleet;
}

export async function wrongClocks(layout: Layout, wrong: string[], off: string[], reboots: boolean): Promise<Fleet> {
  const fleet = await Fleet.installed(layout, DAY_MS);
  const { datacenter, clocks } = fleet;
  await fleet.pass(60 * MINUTE_MS);
  for (const name of reboots ? [...off, ...wrong] : off) datacenter.powerOff(name);
  for (const name of wrong) {
    clocks.set(datacenter.machine(name), 3 * DAY_MS);
    datacenter.powerOn(name);
  }
  fleet.note('the clocks jump');
  await fleet.pass(2 * DAY_MS);
  return fleet;
}
