import type { CoreSettings } from '../../../src/cluster/upkeep/settings.ts';
import type { OwnFacts, Surroundings } from '../../../src/daemon/upkeep/core-host/surroundings.ts';
import { isCore } from '../../../src/schema/roles.ts';
import { running, startUnit } from '../machine.ts';
import { certificateText } from './certificates.ts';
import type { Daemon } from './daemon.ts';
import { modelMember } from './members.ts';

const DISK = { folder: '/var/lib/garboard', size: 1e11, free: 5e10, holdsEtcd: true };
/** Under these names the daemon logs an error that it did not expect. */
const CATCH_ALLS = ['look', 'chores', 'state'];

/** Each method does what its namesake in `real-surroundings.ts` does, with `server.ts` at the other end. */
export function modelSurroundings(daemon: Daemon): Surroundings {
  const { fleet, machine, disk } = daemon;
  const { datacenter, referee, receiver } = fleet;
  const first = daemon.settings().core as CoreSettings;
  const settings = () => daemon.settings().core ?? first;

  function reportOf(peer: Daemon) {
    const [record, report] = [peer.machine.record?.cluster, peer.core?.lookout.report()];
    if (!record || !report) throw new Error('it is starting');
    const isListed = record.hosts.some((host) => isCore(host) && host.name === machine.label);
    return isListed ? report : { unlistedAt: { epoch: record.epoch, serial: record.serial } };
  }

  function apiServerFacts(): OwnFacts['apiServer'] {
    const { started, kept } = machine.units['kube-apiserver'] ?? {};
    return {
      isReady: datacenter.apiServers.has(machine),
      isSettled: started !== undefined && started === kept?.digest,
      loopback: running(machine, 'kube-apiserver', datacenter.clock.now) && fleet.clocks.loopbackOf(machine),
    };
  }

  return {
    self: machine.label,
    settings,
    clock: () => fleet.clocks.of(machine),
    uptime: () => datacenter.clock.now - daemon.startedAt,
    sleep: (ms) => daemon.sleep(ms),
    log(who, message) {
      if (who === 'upkeep' && !message.startsWith('renew ')) fleet.note(`${machine.label}: ${message}`);
      if (CATCH_ALLS.includes(who) && daemon.isRunning()) referee.fail(`${machine.label} logged: ${message}`);
    },
    readRecord: async () => machine.record?.cluster,
    readOwnFacts: async () => ({ disks: [DISK], apiServer: settings().apiServer && apiServerFacts() }),
    async askPeer({ ip }) {
      const peer = fleet.connect(daemon, ip);
      const answer = reportOf(peer);
      if ('told' in answer) receiver.passOn(peer.disk, disk);
      return answer;
    },
    etcd: (ip) => modelMember(daemon, ip),
    findServed: async () => undefined,
    async certify(spec, holder, terms) {
      if (!machine.keys) throw new Error('it has no keys');
      referee.issue(machine, datacenter.machine(holder), terms);
      return certificateText(machine.keys, spec, terms);
    },
    async lock({ ip }, holder) {
      const busyMs = (datacenter.at(ip)?.busyUntil ?? 0) - datacenter.clock.now;
      if (busyMs > 0) await daemon.sleep(busyMs);
      const keeper = fleet.connect(daemon, ip);
      if (keeper !== daemon && 'unlistedAt' in reportOf(keeper)) throw new Error('only a core host may take the lock');
      return keeper.machine.lock ? { heldBy: keeper.machine.lock } : fleet.lease(daemon, keeper, holder);
    },
    async restartApiServer(runId) {
      daemon.requireRunning();
      if (machine.lock?.runId !== runId) throw new Error('this run no longer holds the lock');
      referee.restart(daemon, () => startUnit(machine, 'kube-apiserver', datacenter.clock.now));
    },
    readWebhook: async () =>
      settings().webhook ? { url: '', format: 'text', proxyVariables: {}, trustStores: [] } : undefined,
    post: async (_webhook, body) => receiver.take(machine, disk, (body as { text: string }).text),
    load: async (name) => disk.stores[name] && JSON.parse(JSON.stringify(disk.stores[name])),
    save: async (name, value) => void (disk.stores[name] = value),
  };
}
