import type { Behind, ClusterRecord } from '../../../src/cluster/record.ts';
import type { Datacenter } from '../datacenter.ts';
import { minorOf } from '../kubernetes.ts';

function newestRecord({ machines }: Datacenter): ClusterRecord | undefined {
  let newest: ClusterRecord | undefined;
  for (const { record } of machines) {
    const each = record?.cluster;
    if (each && (!newest || (each.epoch - newest.epoch || each.serial - newest.serial) > 0)) newest = each;
  }
  return newest;
}

export const behindIn = (datacenter: Datacenter): Behind[] | undefined => newestRecord(datacenter)?.behind;

/** The trust rules spare a host that the record has as behind, so it may get there only by the operator's word. */
export function skipFault(
  datacenter: Datacenter,
  before: Behind[] = [],
  { allow = [], unanswered }: { allow?: string[]; unanswered: Set<string> },
): string | undefined {
  const { behind = [], held = [] } = newestRecord(datacenter) ?? {};
  for (const entry of behind.filter((each) => !before.some((old) => JSON.stringify(old) === JSON.stringify(each)))) {
    const { name } = entry;
    const machine = datacenter.machine(name);
    if (machine.record?.cluster) return `left the core host ${name} behind`;
    if (held.includes(name)) continue;
    if (!allow.includes('skip-host') && !allow.includes(`skip-host=${name}`))
      return `left ${name} behind without a waiver`;
    if (!unanswered.has(name)) return `left ${name} behind although it answered`;
  }
  return undefined;
}

/** A Node that is off may boot at any moment, with the versions that it last ran. */
export function dormantSkewFault({ machines, api }: Datacenter, serving: string): string | undefined {
  for (const { label, units, powered } of machines) {
    const ran = powered || !api.nodes[label] ? undefined : units.kubelet?.ran;
    if (ran && minorOf(serving) - minorOf(ran) > 3) return `left kubelet ${ran} on ${label} to return to ${serving}`;
  }
  return undefined;
}
