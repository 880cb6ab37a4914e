import { appliesTo, covers, type FirewallEntry, isFrom } from '../../components/index.ts';
import { listenersOf } from '../../desired/ports.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { overlap } from '../../util/ip.ts';
import { diagnosticIf, type ReadableSite, withDefaults } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export function firewallDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const { firewall, hosts } = site;
  if (!firewall || firewall.driver === 'none') return [];
  const { clusterSources, deny } = firewall;
  const outside =
    clusterSources.length > 0 && hosts.find(({ ip }) => !clusterSources.some((range) => overlap(ip, range)));
  return [
    ...diagnosticIf(
      outside,
      ['firewall', 'clusterSources'],
      `none of these ranges contains ${outside ? `${outside.name} (${outside.ip})` : ''}`,
      'Add its address, or a range with it.',
    ),
    ...deny.flatMap((entry, index) => denyDiagnostics(site, entry, index).slice(0, 1)),
  ];
}

function denyDiagnostics(site: ReadableSite, entry: FirewallEntry, index: number): DiagnosticAt<Path>[] {
  const { hosts, ssh, api, etcd, network } = site;
  // The cluster works without these, so a site may close their ports.
  const settings = { ...withDefaults(site), ingress: undefined, serve: undefined, monitoring: undefined };
  const path = ['firewall', 'deny', index];
  const shutOut = hosts.find(({ ip }) => isFrom(entry, ip));
  return hosts
    .filter((host) => appliesTo(entry, host))
    .flatMap((host) => {
      const sshPort = [22, host.ssh.port ?? ssh?.port ?? 22].find((port) => covers(entry, 'tcp', port));
      const listeners = api && etcd && network && shutOut ? listenersOf(settings, host) : [];
      // The hosts that need etcd are let through before any entry is looked at.
      const needed = listeners.find(
        ({ clients, ifClosed, protocol, port, lastPort }) =>
          clients && !ifClosed && clients !== 'etcd-clients' && covers(entry, protocol, port, lastPort),
      );
      return [
        ...diagnosticIf(
          sshPort,
          path,
          `this rule would block SSH (${sshPort}/tcp), which garboard always leaves open`,
          'Leave that port out.',
        ),
        ...diagnosticIf(
          needed,
          path,
          `this rule would block ${shutOut?.name} from reaching ${needed?.what} (${needed?.port}/${needed?.protocol}) on ${host.name}`,
          "Leave that port out, or set from to sources that contain none of the site's hosts.",
        ),
      ];
    });
}
