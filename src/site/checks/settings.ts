import { DOCKER_HUB } from '../../components/index.ts';
import { listenersOf } from '../../desired/ports.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { isCore, isLoadBalancer } from '../../schema/roles.ts';
import { familyOf, isIp } from '../../util/ip.ts';
import { fault, type ReadableSite, withDefaults } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';
import { etcdFindings } from './etcd.ts';
import { folderFindings, logFindings } from './folders.ts';

export function settingFindings(site: ReadableSite): DiagnosticAt<Path>[] {
  return [
    balancerFindings,
    portFindings,
    etcdFindings,
    folderFindings,
    logFindings,
    admissionFindings,
    accessFindings,
  ].flatMap((check) => check(site));
}

function balancerFindings({ api, etcd, hosts, hasAllHosts }: ReadableSite): DiagnosticAt<Path>[] {
  const balancer = hosts.find(isLoadBalancer);
  if (!api) return [];
  if (!balancer) {
    const idle = (isSet: unknown, path: Path): DiagnosticAt<Path>[] =>
      fault(isSet && hasAllHosts, path, 'no host has the role lb', 'Give that role to two hosts, or remove this key.');
    return [...idle(api.routerId, ['api', 'routerId']), ...idle(etcd?.frontend, ['etcd', 'frontend'])];
  }
  const { address = '' } = api;
  const owner = hosts.find(({ ip, secondaryIp }) => ip === address || secondaryIp === address);
  const fix = `Set api.address to a free IPv${familyOf(balancer.ip)} address on the link of the lb hosts.`;
  return [
    ...fault(!address, [...balancer.path, 'roles'], 'an lb host holds api.address, which is not set', fix),
    ...fault(
      address && (!isIp(address) || familyOf(address) !== familyOf(balancer.ip)),
      ['api', 'address'],
      `the lb hosts cannot hold ${address}`,
      `${fix} A name goes in api.extraNames.`,
    ),
    ...fault(owner, ['api', 'address'], `${address} is the own address of ${owner?.name}`, fix),
  ];
}

function portFindings(site: ReadableSite): DiagnosticAt<Path>[] {
  const { api, etcd, hosts } = site;
  if (!api || !etcd) return [];
  const settings = withDefaults(site);
  // The site's own ports are taken only on these hosts.
  const listeners = hosts
    .filter((host) => isCore(host) || isLoadBalancer(host))
    .flatMap((host) => listenersOf(settings, host));
  const taken = new Map(
    listeners.flatMap(({ setting, protocol, port, what }) => (!setting && protocol === 'tcp' ? [[port, what]] : [])),
  );
  const ports: [Path, port: number, usual: number, user: string][] = [
    [['etcd', 'clientPort'], etcd.clientPort, 2379, 'etcd'],
    [['etcd', 'peerPort'], etcd.peerPort, 2380, 'etcd'],
    [['api', 'port'], api.port, 6443, 'the API'],
  ];
  // A port that was left at its default is not the one to blame.
  const isChosen = ([, port, usual]: (typeof ports)[number]): number => Number(port !== usual);
  return ports
    .toSorted((a, b) => isChosen(a) - isChosen(b))
    .flatMap(([path, port, , user]) => {
      const owner = taken.get(port);
      taken.set(port, user);
      return fault(owner, path, `port ${port} is taken by ${owner}`, 'Use another port.');
    });
}

function admissionFindings({ apiServer }: ReadableSite): DiagnosticAt<Path>[] {
  const { enable = [], disable = [] } = apiServer?.admission ?? {};
  const needed = new Map([
    ...enable.map((name) => [name, 'enable lists it too'] as const),
    ['NodeRestriction', 'it keeps a Node from changing the others'],
    ['ValidatingAdmissionPolicy', 'it keeps a removed host from joining again'],
    ['ServiceAccount', 'CoreDNS gets its token from it'],
    ...(apiServer?.podSecurity ? [['PodSecurity', 'apiServer.podSecurity configures it'] as const] : []),
  ]);
  return disable.flatMap((name) =>
    fault(
      needed.has(name),
      ['apiServer', 'admission', 'disable'],
      `${name} cannot be disabled: ${needed.get(name)}`,
      'Remove it.',
    ),
  );
}

function accessFindings({ registries = {}, proxy, serve }: ReadableSite): DiagnosticAt<Path>[] {
  return [
    ...fault(
      serve?.keystone && serve.keystone.projectId === undefined,
      ['serve', 'keystone'],
      'projectId is missing, so the role in any project could join Nodes',
      'Set projectId to the ID of the project whose tokens may do that.',
    ),
    ...fault(proxy && !proxy.http && !proxy.https, ['proxy'], 'no proxy is named', 'Set http, https or both.'),
    // containerd knows both by the second name, and does not start with one key twice.
    ...fault(
      registries['docker.io']?.username && registries[DOCKER_HUB]?.username,
      ['registries', DOCKER_HUB],
      'docker.io is the same registry, and has a login too',
      'Keep one login.',
    ),
    ...Object.entries(registries).flatMap(([name, { username, password }]) =>
      fault(
        !username !== !password,
        ['registries', name],
        'a login needs both username and password',
        'Add the other.',
      ),
    ),
  ];
}
