import { ARTIFACTS, CNI_BIN, CNI_CONFIG, UNITS } from '../cluster/paths.ts';
import { CONTAINERD_DATA } from '../schema/default-folders.ts';
import { imageName, SOFTWARE_FILES } from '../versions/software.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { NOTICE, program, textFile } from './files.ts';
import { trustedCasFile } from './host-setup.ts';
import { proxyFile } from './proxy.ts';
import { HOSTS_FOLDER, loginFiles, registryFiles } from './registries.ts';
import deviceCgroupsScript from './scripts/device-cgroups.sh?raw';
import { debugFlag, dropIn, quoteArgument, unitFile } from './unit-file.ts';

const WITH_LOGINS = '/run/garboard-containerd/config.toml';
const DEVICE_CGROUPS = `${ARTIFACTS}/device-cgroups.sh`;

export function renderContainerd(cluster: ClusterSpec, host: HostSpec): Part {
  const logins = loginFiles(cluster.registries).map((file) => ({
    ...file,
    recipe: host.keptLogins?.[file.path] ?? file.recipe,
  }));
  const config = textFile('/etc/containerd/config.toml', NOTICE + configText(cluster, host, logins.length > 0));
  const proxy = proxyFile(cluster, host);
  // containerd's own imports would replace the plug-in's whole section.
  const joining = ['/bin/sh', '-c', `cat "$@" > ${WITH_LOGINS}`, 'sh', config.path, ...logins.map(({ path }) => path)];
  const withLogins = [
    'RuntimeDirectory=garboard-containerd',
    'RuntimeDirectoryMode=700',
    `ExecStartPre=${joining.map(quoteArgument).join(' ')}`,
  ];
  const unit = unitFile('containerd', {
    description: 'containerd',
    notifies: true,
    service: [
      // Pods go on running while it restarts.
      'Delegate=yes',
      'KillMode=process',
      'TasksMax=infinity',
      'OOMScoreAdjust=-999',
      ...proxy.map(({ path }) => `EnvironmentFile=${path}`),
      ...(logins.length > 0 ? withLogins : []),
    ],
    flags: {
      config: logins.length > 0 ? WITH_LOGINS : config.path,
      ...debugFlag(cluster),
      ...cluster.components.containerd.args,
    },
  });
  return {
    unit: 'containerd',
    inputs: [
      unit,
      config,
      // The shim and ctr must match the daemon, so their links switch with its restart.
      ...SOFTWARE_FILES.containerd.flatMap((name) => program(cluster, host, 'containerd', name)),
      ...proxy,
      ...logins,
      ...trustedCasFile(cluster),
    ],
    extras: [
      ...program(cluster, host, 'runc', 'runc'),
      // Calico puts its own copies there.
      ...(cluster.network.driver === 'calico' ? [] : SOFTWARE_FILES.cni).flatMap((plugin) =>
        program(cluster, host, 'cni', plugin, CNI_BIN),
      ),
      ...registryFiles(cluster.registries),
      dropIn('containerd', [
        '[Unit]',
        `RequiresMountsFor=${cluster.nodes.containerdDir}`,
        ...(host.cgroupV2 ? [] : ['', '[Service]', `ExecStartPre=-/bin/bash ${DEVICE_CGROUPS}`]),
      ]),
      ...(host.cgroupV2 ? [] : deviceCgroupFiles()),
    ],
  };
}

/**
 * On cgroup v1, systemd leaves the devices controller out of a scope's `Delegate=yes`, and so may move the container
 * out of that cgroup. The drop-in prevents it for new containers, and the script repairs those that run.
 */
const deviceCgroupFiles = (): DesiredFile[] => [
  textFile(`${UNITS}/cri-containerd-.scope.d/garboard.conf`, `${NOTICE}[Scope]\nDelegate=devices\n`, 0o644),
  textFile(DEVICE_CGROUPS, deviceCgroupsScript, 0o755),
];

function configText({ versions, nodes, registries }: ClusterSpec, host: HostSpec, hasLogins: boolean): string {
  const pause = imageName('pause', versions.pause);
  const root = nodes.containerdDir === CONTAINERD_DATA ? '' : `root = "${nodes.containerdDir}"\n`;
  // containerd 2 split the CRI plug-in in two.
  const isSplit = !versions.containerd.startsWith('1.');
  const images = `plugins."io.containerd.${isSplit ? 'cri.v1.images' : 'grpc.v1.cri'}"`;
  const runtime = isSplit ? 'plugins."io.containerd.cri.v1.runtime"' : images;
  const head = isSplit
    ? `version = 3\n${root}\n[${images}.pinned_images]\nsandbox = "${pause}"\n\n[${runtime}]`
    : `version = 2\n${root}\n[${images}]\nsandbox_image = "${pause}"`;
  const optional = [
    nodes.snapshotter !== 'overlayfs' &&
      `[${images}${isSplit ? '' : '.containerd'}]\nsnapshotter = "${nodes.snapshotter}"`,
    Object.keys(registries).length > 0 && `[${images}.registry]\nconfig_path = "${HOSTS_FOLDER}"`,
    hasLogins && `# Its lines are added at each start.\n[${images}.registry.configs]`,
  ];
  return `${head}
restrict_oom_score_adj = ${host.inContainer}

[${runtime}.cni]
bin_dir = "${CNI_BIN}"
conf_dir = "${CNI_CONFIG}"

[${runtime}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[${runtime}.containerd.runtimes.runc.options]
SystemdCgroup = true
${optional.map((table) => (table ? `\n${table}\n` : '')).join('')}`;
}
