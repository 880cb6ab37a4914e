import type { UnitName } from '../../../src/cluster/units.ts';
import type { Datacenter } from '../datacenter.ts';
import { AUTHORITY_MS } from '../fake-pki.ts';
import type { Files, KeyUse } from '../key-files.ts';
import type { Machine, Process } from '../machine.ts';
import { accepts, clientEndOf, PATHS } from '../tls.ts';
import { behindIn } from './absence-rules.ts';

const CLIENTS: [UnitName, string][] = [
  ['kubelet', 'kubelet'],
  ['kube-proxy', 'kube-proxy'],
  ['kube-controller-manager', 'controller-manager'],
  ['kube-scheduler', 'scheduler'],
];

type Party = Pick<Process, 'loaded' | 'etcdServers'> & { machine: Machine };

/** Each case where a running process would reject the leaf, token or stored Secret of one that it works with. */
export function distrust(datacenter: Datacenter, machines: Machine[]): string[] {
  const found: string[] = [];
  // Until the record says that they have caught up, these are locked out on purpose.
  const behind = behindIn(datacenter) ?? [];
  const isShutOut = ({ label }: Machine) => behind.some(({ name, authority }) => name === label && authority);
  const hasOldPods = (node?: string) => behind.some((each) => each.name === node && each.hasOldPods);
  const partiesOf = (unit: UnitName): Party[] =>
    machines.flatMap((machine) => {
      const process = machine.units[unit]?.process;
      return process && !process.fault && !isShutOut(machine)
        ? { machine, loaded: process.loaded, etcdServers: process.etcdServers }
        : [];
    });
  const [members, servers] = [partiesOf('etcd'), partiesOf('kube-apiserver')];
  const checks = (by: Party, path: string, leaf: KeyUse | undefined, what: string) => {
    if (!accepts(by.loaded[path], leaf)) found.push(`${path} as loaded on ${by.machine.label} rejects ${what}`);
  };
  const shows = (from: Party, leaf: string, to: Party, path: string, files: Files = from.loaded) =>
    checks(to, path, files[leaf], `${leaf} of ${from.machine.label}`);

  for (const member of members) {
    const { files, data, ip } = member.machine;
    for (const peer of members)
      if (peer.machine.data?.clusterId === data?.clusterId) shows(member, PATHS.etcdPeer, peer, PATHS.etcdCa, files);
    for (const server of servers.filter(({ etcdServers }) => etcdServers.includes(ip))) {
      shows(member, PATHS.etcdServer, server, PATHS.etcdCa, files);
      shows(server, PATHS.toEtcd, member, PATHS.etcdCa);
    }
  }
  const clients = CLIENTS.map(([unit, name]) => [partiesOf(unit), name, unit] as const);
  for (const server of servers) {
    const lists = ({ machine }: Party) =>
      machine.units['garboard-haproxy']?.process?.backends.includes(server.machine.ip);
    for (const [parties, name, unit] of clients) {
      for (const client of parties.filter(lists)) {
        const end = clientEndOf(client.loaded, name);
        if (!accepts(end, server.loaded[PATHS.apiServer]))
          found.push(`${unit} on ${client.machine.label} rejects the API server on ${server.machine.label}`);
        checks(server, PATHS.ca, end, `${unit} on ${client.machine.label}`);
        if (unit === 'kube-controller-manager') shows(client, PATHS.tokenKey, server, PATHS.tokenPublicKeys);
        if (unit !== 'kubelet') continue;
        shows(client, PATHS.kubelet, server, PATHS.ca);
        shows(server, PATHS.toKubelet, client, PATHS.ca);
      }
    }
    const api = datacenter.apiServers.get(server.machine)?.api;
    for (const other of servers) {
      shows(other, PATHS.tokenKey, server, PATHS.tokenPublicKeys);
      shows(other, PATHS.frontProxy, server, PATHS.frontProxyCa);
      shows(other, PATHS.encryption, server, PATHS.encryption);
    }
    for (const key of new Set(Object.values((api ?? datacenter.api).secrets)))
      checks(server, PATHS.encryption, { presents: key }, `Secrets under ${key}`);
    for (const { name, node, usesApi, trusts, token, startedAt = 0 } of (api ?? datacenter.api).pods) {
      if (!usesApi || !token || hasOldPods(node)) continue;
      checks(server, PATHS.tokenPublicKeys, { presents: token.signer }, `the token of the pod ${name}`);
      // One that has outlived every CA that it read is past helping, until it restarts.
      const isLost = startedAt + AUTHORITY_MS < datacenter.clock.now;
      if (!isLost && !accepts({ accepts: trusts }, server.loaded[PATHS.apiServer]))
        found.push(`the pod ${name} rejects the API server on ${server.machine.label}`);
    }
  }
  return found;
}
