import { DOCKER_HUB } from '../../components/index.ts';
import { listenersOf } from '../../desired/ports.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { isLoadBalancer } from '../../schema/roles.ts';
import { familyOf, isIp } from '../../util/ip.ts';
import { diagnosticIf, type ReadableSite, withDefaults } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';
import { etcdDiagnostics } from './etcd.ts';
import { folderDiagnostics, logDiagnostics } from './folders.ts';

export function settingDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  return [
    loadBalancerDiagnostics,
    portDiagnostics,
    etcdDiagnostics,
    folderDiagnostics,
    logDiagnostics,
    admissionDiagnostics,
    accessDiagnostics,
  ].flatMap((check) => check(site));
}

function loadBalancerDiagnostics({ api, etcd, hosts, roster }: ReadableSite): DiagnosticAt<Path>[] {
  const loadBalancer = hosts.find(isLoadBalancer);
  if (!api) return [];
  if (!loadBalancer) {
    const idle = (isSet: unknown, path: Path): DiagnosticAt<Path>[] =>
      diagnosticIf(
        isSet && roster && !roster.some(isLoadBalancer),
        path,
        'no host has the role lb',
        'Give that role to two hosts, or remove this key.',
      );
    return [...idle(api.routerId, ['api', 'routerId']), ...idle(etcd?.frontend, ['etcd', 'frontend'])];
  }
  const { address = '' } = api;
  const owner = hosts.find(({ ip, secondaryIp }) => ip === address || secondaryIp === address);
  const fix = `Set api.address to a free IPv${familyOf(loadBalancer.ip)} address on the link of the lb hosts.`;
  return [
    ...diagnosticIf(
      !address,
      [...loadBalancer.path, 'roles'],
      'an lb host needs api.address as its virtual IP, but api.address is not set',
      fix,
    ),
    ...diagnosticIf(
      address && (!isIp(address) || familyOf(address) !== familyOf(loadBalancer.ip)),
      ['api', 'address'],
      `the lb hosts cannot use ${address} as their virtual IP`,
      `${fix} A name goes in api.extraNames.`,
    ),
    ...(['allAddresses', 'addressPort'] as const).flatMap((key) =>
      diagnosticIf(
        api[key],
        ['api', key],
        'the lb hosts listen on api.address at api.port',
        'Remove this key, or the role lb.',
      ),
    ),
    ...diagnosticIf(owner, ['api', 'address'], `${address} is already the address of ${owner?.name}`, fix),
  ];
}

function portDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const { api, etcd, hosts } = site;
  if (!api || !etcd) return [];
  const settings = withDefaults(site);
  const listenersByHost = hosts.map((host) => listenersOf(settings, host));
  const componentOn = (path: Path, port: number): string | undefined =>
    listenersByHost
      .flatMap((listeners) => {
        const own = listeners.filter(({ setting }) => setting === path.join('.'));
        return listeners.filter((other) =>
          own.some(({ address }) => !address || (other.address ?? address) === address),
        );
      })
      .find((other) => !other.setting && other.protocol === 'tcp' && other.port === port)?.what;
  const taken = new Map<number, string>();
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
      const owner = taken.get(port) ?? componentOn(path, port);
      taken.set(port, user);
      return diagnosticIf(owner, path, `port ${port} is already used by ${owner}`, 'Use another port.');
    });
}

function admissionDiagnostics({ apiServer }: ReadableSite): DiagnosticAt<Path>[] {
  const { enable = [], disable = [] } = apiServer?.admission ?? {};
  const needed = new Map([
    ...enable.map((name) => [name, 'enable lists it too'] as const),
    ['NodeRestriction', 'it prevents a Node from changing other Nodes'],
    ['ValidatingAdmissionPolicy', 'it prevents a removed host from joining again'],
    ['ServiceAccount', 'CoreDNS gets its token from it'],
    ...(apiServer?.podSecurity ? [['PodSecurity', 'apiServer.podSecurity configures it'] as const] : []),
  ]);
  return disable.flatMap((name) =>
    diagnosticIf(
      needed.has(name),
      ['apiServer', 'admission', 'disable'],
      `${name} cannot be disabled: ${needed.get(name)}`,
      'Remove it.',
    ),
  );
}

function accessDiagnostics({ registries = {}, proxy, serve }: ReadableSite): DiagnosticAt<Path>[] {
  return [
    ...diagnosticIf(
      serve?.keystone && serve.keystone.projectId === undefined,
      ['serve', 'keystone'],
      'projectId is missing, so anyone with the role in any project could join Nodes to the cluster',
      'Set projectId to the ID of the project whose tokens may do that.',
    ),
    ...diagnosticIf(proxy && !proxy.http && !proxy.https, ['proxy'], 'no proxy URL is set', 'Set http, https or both.'),
    // containerd knows both by the second name, and does not start with one key twice.
    ...diagnosticIf(
      registries['docker.io']?.username && registries[DOCKER_HUB]?.username,
      ['registries', DOCKER_HUB],
      'docker.io is the same registry, and has a login too',
      'Keep one login.',
    ),
    ...Object.entries(registries).flatMap(([name, { username, password }]) =>
      diagnosticIf(
        !username !== !password,
        ['registries', name],
        'a login needs both username and password',
        'Add the other.',
      ),
    ),
  ];
}
