import type { Installation, Program } from '../../cluster/adoption.ts';
import { CNI_BIN, CNI_CONFIG, CONTAINERD_SOCKET } from '../../cluster/paths.ts';
import type { UnitName } from '../../cluster/units.ts';
import { HOSTS_FOLDER } from '../../components/index.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { valueAt } from '../../render/edits/data.ts';
import { isMap } from '../../util/json.ts';
import { compact, unique } from '../../util/lists.ts';
import { remembered } from '../../util/memo.ts';
import { minorOf, needsOf, SUPPORTED_MINORS, supports } from '../../versions/minors.ts';
import { repetitionOf } from './repeated-flags.ts';
import { containerdFor, versionsOf } from './versions.ts';

// What garboard cannot take over, whatever the site file says.

type Obstacle = Diagnostic | false | undefined;

/** One that several hosts share is named once. */
export function obstaclesIn(installations: Record<string, Installation>): Diagnostic[] {
  const byMessage = new Map<string, { fix: string; hosts: string[] }>();
  for (const [host, each] of Object.entries(installations)) {
    const own = [...nodeObstacles(each.programs), ...programObstacles(each.programs), ...fileObstacles(each)];
    for (const { message, fix } of compact(own))
      remembered(byMessage, message, () => ({ fix, hosts: [] })).hosts.push(host);
  }
  return [
    ...[...byMessage].map(([message, { fix, hosts }]) => new Diagnostic(`on ${hosts.join(', ')}, ${message}`, fix)),
    ...compact(versionObstacles(Object.values(installations).map(({ programs }) => programs))),
  ];
}

/** A flag wins over the configuration file. */
export const kubeletSetting = (
  kubelet: Pick<Program, 'flags' | 'config'>,
  flag: string,
  field: string,
): string | undefined => kubelet.flags[flag] ?? (kubelet.config?.[field] as string | string[] | undefined)?.toString();

/** The settings of containerd's CRI plug-ins, of which version 2 has several. */
export const criTablesOf = ({ config }: Pick<Program, 'config'>): [name: string, table: Record<string, unknown>][] =>
  Object.entries(isMap(config?.plugins) ? config.plugins : {}).flatMap(([name, table]) =>
    /\.cri\b/.test(name) && isMap(table) ? [[name, table]] : [],
  );

function nodeObstacles({ kubelet, containerd }: Installation['programs']): Obstacle[] {
  if (!kubelet) return [];
  const endpoint =
    kubeletSetting(kubelet, 'container-runtime-endpoint', 'containerRuntimeEndpoint') || CONTAINERD_SOCKET;
  const socket = endpoint.replace(/^unix:\/\//, '').replace(/^\/var\/run\//, '/run/');
  const runtime = /crio/.test(socket) ? 'CRI-O' : /docker/.test(socket) ? 'Docker' : `the runtime at ${socket}`;
  const drained = 'Drain each such Node, change it, and start its kubelet again';
  if (socket !== CONTAINERD_SOCKET)
    return [
      new Diagnostic(
        `the kubelet uses ${runtime}, and garboard runs only containerd`,
        `${drained}, with containerd at ${CONTAINERD_SOCKET}.`,
      ),
    ];
  if (!containerd?.version)
    return [new Diagnostic('containerd does not run as containerd.service', 'Start it as that unit.')];
  const cri = (...path: string[]): unknown =>
    compact(criTablesOf(containerd).map(([, table]) => valueAt(table, path)))[0];
  const otherThan = (usual: string, key: string, value: unknown): Obstacle =>
    value !== undefined &&
    String(value as string).split(/[,:]/)[0] !== usual &&
    new Diagnostic(
      `containerd has ${key} ${JSON.stringify(value)}`,
      `Move those files to ${usual}, set it there, and restart containerd.`,
    );
  const isSystemd = cri('containerd', 'runtimes', 'runc', 'options', 'SystemdCgroup') === true;
  return [
    (!isSystemd || kubeletSetting(kubelet, 'cgroup-driver', 'cgroupDriver') !== 'systemd') &&
      new Diagnostic(
        'the cgroup driver is cgroupfs, and a change to systemd would end every pod',
        `${drained}, with SystemdCgroup = true and cgroupDriver: systemd.`,
      ),
    otherThan(CNI_BIN, 'bin_dir', cri('cni', 'bin_dir') ?? cri('cni', 'bin_dirs')),
    otherThan(CNI_CONFIG, 'conf_dir', cri('cni', 'conf_dir')),
    otherThan(HOSTS_FOLDER, 'config_path', cri('registry', 'config_path')),
    containerd.config?.state !== undefined &&
      new Diagnostic('containerd keeps its state outside /run/containerd', `${drained}, with the default state.`),
  ];
}

/** An address that leaves out 127.0.0.1, as the `::1` of some IPv6 clusters does. */
export const BEYOND_PROBES = /^(?!(127\.0\.0\.1|0\.0\.0\.0|::)$)/;

/** Flags that garboard has no place for, and that it would be unsafe to leave out. */
const UNSUPPORTED: [UnitName, flag: RegExp, why: string][] = [
  ['kube-apiserver', /^authentication-config$/, 'garboard writes that file, from apiServer.oidcProviders'],
  ['kube-apiserver', /^anonymous-auth=(false|0|f)$/i, "the Nodes' load balancers must be able to ask /readyz"],
  ['kube-apiserver', /^oidc-required-claim$/, 'without it, more tokens would be accepted'],
  ['kube-apiserver', /^etcd-servers-overrides$/, 'garboard runs one etcd cluster'],
  [
    'etcd',
    /^(config-file|wal-dir|listen-client-http-urls)$/,
    'garboard gives etcd flags, one folder and one client port',
  ],
  ['etcd', /^(client-cert|peer-cert)-allowed-/, "etcd would reject garboard's certificates"],
  ['kubelet', /^config-dir=./, 'garboard reads only the file of --config, so the drop-ins must be merged into that'],
];

function programObstacles(programs: Installation['programs']): Obstacle[] {
  const without = 'Run it without that for the adoption.';
  return (Object.entries(programs) as [UnitName, Program][]).flatMap(
    ([unit, { flags, repeated, sidecars, version, source }]) => [
      version === undefined &&
        new Diagnostic(
          `the version of ${unit} cannot be told from ${source}`,
          'Its unit must run the program itself, or its image must have a version as its tag.',
        ),
      sidecars.length > 0 &&
        new Diagnostic(`the pod of ${unit} also runs ${sidecars.join(', ')}`, 'Move that to a pod of its own.'),
      ['kube-controller-manager', 'kube-scheduler'].includes(unit) &&
        BEYOND_PROBES.test(flags['bind-address'] ?? '::') &&
        new Diagnostic(
          `${unit} does not listen on 127.0.0.1, where garboard checks its health`,
          `In ${source}, set --bind-address=127.0.0.1, and the same host in its probes.`,
        ),
      ...repeated
        .filter((flag) => repetitionOf(flag) !== 'list')
        .map(
          (flag) =>
            new Diagnostic(
              `${unit} has --${flag} more than once`,
              repetitionOf(flag) === 'last'
                ? 'Keep only the last, which is the one in effect, and run garboard adopt again.'
                : 'Keep one, and run garboard adopt again.',
            ),
        ),
      ...Object.entries(flags).flatMap(([flag, value]) =>
        UNSUPPORTED.filter(
          ([own, pattern]) => own === unit && (pattern.test(flag) || pattern.test(`${flag}=${value}`)),
        ).map(([, , why]) => new Diagnostic(`${unit} has --${flag}, but ${why}`, without)),
      ),
    ],
  );
}

const fileObstacles = ({ otherManifests, podOnlyPaths }: Installation): Obstacle[] => [
  ...otherManifests.map(
    ({ path, copies }) =>
      copies &&
      new Diagnostic(
        `${path} defines the pod ${copies} too, and the kubelet would start it beside garboard's unit`,
        `Keep only ${copies}.yaml in that folder.`,
      ),
  ),
  ...unique(podOnlyPaths).map(
    (path) =>
      new Diagnostic(
        `a configuration file of the API server names ${path}, which only its pod has there`,
        'Make that path relative to the file, or mount its folder at the same path as on the host.',
      ),
  ),
];

const KUBERNETES_UNITS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet'] as const;

function versionObstacles(hosts: Installation['programs'][]): Obstacle[] {
  const kubernetes = versionsOf(hosts, 'kube-apiserver').at(-1);
  if (!kubernetes) return [];
  const range = `${SUPPORTED_MINORS[0]} to ${SUPPORTED_MINORS.at(-1)}`;
  if (!SUPPORTED_MINORS.includes(minorOf(kubernetes)))
    return [
      new Diagnostic(
        `the version of Kubernetes, ${kubernetes}, is out of the range ${range}`,
        'Upgrade it with kubeadm, or use a newer garboard.',
      ),
    ];
  const mixed = (what: string, versions: string[]): Obstacle =>
    unique(versions.map(minorOf)).length > 1 &&
    new Diagnostic(
      `the hosts run several minor versions of ${what}: ${unique(versions).join(', ')}`,
      'Finish that upgrade first.',
    );
  const needs = needsOf(kubernetes);
  const outOfRange = (what: 'etcd' | 'containerd', version: string): Diagnostic =>
    new Diagnostic(
      `the version of ${what}, ${version}, is out of the range for Kubernetes ${minorOf(kubernetes)}`,
      `Upgrade it to ${needs.supported[what]}.`,
    );
  const [[etcd], containerds] = [versionsOf(hosts, 'etcd').slice(-1), versionsOf(hosts, 'containerd')];
  const containerd = containerds.at(-1);
  return [
    mixed(
      'Kubernetes',
      KUBERNETES_UNITS.flatMap((unit) => versionsOf(hosts, unit)),
    ),
    mixed('etcd', versionsOf(hosts, 'etcd')),
    etcd !== undefined && !supports(needs, 'etcd', etcd) && outOfRange('etcd', etcd),
    containerd !== undefined && !containerdFor(containerd, kubernetes) && outOfRange('containerd', containerd),
    unique(containerds.map((version) => version.split('.')[0])).length > 1 &&
      new Diagnostic(
        `the hosts run several major versions of containerd: ${containerds.join(', ')}`,
        'Finish that upgrade first.',
      ),
  ];
}
