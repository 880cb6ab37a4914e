import type { MemberClient } from '../../../src/daemon/upkeep/core-host/surroundings.ts';
import type { EtcdCluster, Peer } from '../etcd.ts';
import { changeUnit, linked, type Machine } from '../machine.ts';
import { endOf, etcdAdmits, PATHS } from '../tls.ts';
import type { Daemon } from './daemon.ts';

const QUOTA = 2 ** 31;
/** Longer than a look's interval, so that the other daemons and an operator meet the pause. */
const DEFRAGMENT_MS = 15_000;

/** One member, as a daemon reaches it with its host's own certificate. */
export function modelMember(daemon: Daemon, ip: string): MemberClient {
  const { fleet, machine: own } = daemon;
  const { datacenter, referee, freeBytes } = fleet;
  function reach(address = ip): [Machine, EtcdCluster, Peer] {
    daemon.requireRunning();
    const [machine, cluster] = [datacenter.at(address), datacenter.etcd];
    const member = machine && cluster.connected.get(machine);
    const end = endOf(own.files, own.files[PATHS.etcdctl] ? PATHS.etcdctl : PATHS.toEtcd, PATHS.etcdCa);
    if (!member || member.isLearner || !linked(own, machine)) throw new Error(`etcd at ${address} did not answer`);
    // Each end checks the other's dates by its own clock.
    const at = Math.max(fleet.clocks.of(own), fleet.clocks.of(machine));
    if (!etcdAdmits(machine, end, at))
      throw new Error(`etcd at ${address}: a certificate has expired or is not trusted`);
    return [machine, cluster, member];
  }
  function isSeen(member: Peer): boolean {
    try {
      return reach(member.ip)[2] === member;
    } catch {
      return false;
    }
  }
  async function change(call: string, work: (...reached: ReturnType<typeof reach>) => string | undefined) {
    const reached = reach();
    const error = referee.change(daemon, reached[0], call, () => work(...reached));
    if (error) throw new Error(error);
  }
  return {
    async state() {
      const [, cluster, { id, isFull }] = reach();
      const usedBytes = cluster.hasOldRevisions ? QUOTA : cluster.dbBytes;
      return { ...cluster.state(), usedBytes, dbBytes: isFull ? QUOTA : usedBytes + (freeBytes.get(id) ?? 0) };
    },
    compact: () => change('compact etcd', (_machine, cluster) => void (cluster.hasOldRevisions = false)),
    moveLeader: (id) => change('etcd moveLeader', (_machine, cluster, member) => cluster.moveLeader(member, id)),
    clearAlarm: (alarm) =>
      change('etcd disarm', (_machine, cluster) => {
        if (cluster.members.some((each) => each.isFull && isSeen(each)))
          referee.fail(`${own.label} cleared ${alarm} while a member is full`);
        cluster.alarms = cluster.alarms.filter((each) => each !== alarm);
        return undefined;
      }),
    async defragment() {
      await change('defragment etcd', (machine, cluster, member) => {
        if (cluster.leaderId === member.id && cluster.members.some((each) => each !== member && isSeen(each)))
          referee.fail(`${own.label} paused the leader on ${machine.label}`);
        member.isFull &&= cluster.hasOldRevisions || cluster.dbBytes >= QUOTA;
        freeBytes.delete(member.id);
        const process = machine.units.etcd?.process;
        const readyAt = datacenter.clock.now + DEFRAGMENT_MS;
        if (process) changeUnit(machine, 'etcd', { process: { ...process, readyAt } });
        return undefined;
      });
      await daemon.sleep(DEFRAGMENT_MS);
    },
  };
}
