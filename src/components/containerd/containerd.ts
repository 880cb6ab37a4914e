import { layersOf } from '../../cluster/node-layers.ts';
import { IPROUTE, NFTABLES, osPackage } from '../../cluster/packages.ts';
import { ARTIFACTS, CNI_BIN, CNI_CONFIG, CONTAINERD_SOCKET, UNITS } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, program, textFile } from '../../render/files.ts';
import { proxyFile } from '../../render/proxy.ts';
import { trustedCasFile } from '../../render/trusted-cas.ts';
import { debugFlag, dropIn, labelAsProgram, quoteArgument, unitFile } from '../../render/unit-file.ts';
import { CONTAINERD_DATA } from '../../schema/default-folders.ts';
import { isNode } from '../../schema/roles.ts';
import { imageName, SOFTWARE_FILES } from '../../versions/software.ts';
import { compareMinors } from '../../versions/upgrade-path.ts';
import deviceCgroupsScript from './device-cgroups.sh?raw';
import { HOSTS_FOLDER, loginFiles, registryFiles } from './registries.ts';
import { withSiteSettings } from './site-settings.ts';
import stopContainersScript from './stop-containers.sh?raw';
import teardown from './teardown.sh?raw';

const WITH_LOGINS = '/run/garboard-containerd/config.toml';
const STOP_CONTAINERS = `${ARTIFACTS}/stop-containers.sh`;
const DEVICE_CGROUPS = `${ARTIFACTS}/device-cgroups.sh`;

export const containerd: Component = {
  docs: {
    hosts: 'Nodes',
    job: 'the container runtime, with the systemd cgroup driver. See also [cgroup v1](hosts.md#cgroup-v1)',
  },
  runsOn: isNode,
  files: renderContainerd,
  unit: {
    name: 'containerd',
    rollout: 'node',
    probe: () => ({ kind: 'cri', socket: CONTAINERD_SOCKET }),
    restartsWhen: 'unhealthy',
    affectsReadiness: true,
    teardown: { beforeStop: teardown },
  },
  needs: [
    { package: osPackage('tar') },
    { package: osPackage('libseccomp.so.2', 'libseccomp2', 'libseccomp') },
    // For the CNI plug-ins, and for the scripts that every Node has.
    { package: osPackage('iptables', 'iptables', 'iptables-nft') },
    { package: IPROUTE },
    { package: osPackage('jq') },
    { package: NFTABLES },
    // Where the kernel has AppArmor, containerd starts no container without it.
    {
      package: osPackage('apparmor_parser', 'apparmor', 'apparmor-parser'),
      when: (_site, facts) => facts.hasAppArmor === true,
    },
  ],
  images: ['pause'],
};

function renderContainerd(cluster: ClusterSpec, host: HostSpec): Part {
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
      ...(host.usesSystemRunc ? [] : program(cluster, host, 'runc', 'runc')),
      // Calico puts its own copies there.
      ...(cluster.network.driver === 'calico' ? [] : SOFTWARE_FILES.cni).flatMap((plugin) =>
        host.foreignFiles?.includes(`${CNI_BIN}/${plugin}`) ? [] : program(cluster, host, 'cni', plugin, CNI_BIN),
      ),
      ...registryFiles(cluster.registries),
      dropIn('containerd', [
        '[Unit]',
        `RequiresMountsFor=${cluster.nodes.containerdDir}`,
        '',
        '[Service]',
        ...(host.cgroupV2 ? [] : [`ExecStartPre=-/bin/bash ${DEVICE_CGROUPS}`]),
        labelAsProgram('containerd'),
        `ExecStop=-/bin/bash ${STOP_CONTAINERS}`,
      ]),
      textFile(STOP_CONTAINERS, stopContainersScript, 0o755),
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

function configText(cluster: ClusterSpec, host: HostSpec, hasLogins: boolean): string {
  const { versions, nodes, registries } = cluster;
  const pause = imageName('pause', versions.pause);
  const root = nodes.containerdDir === CONTAINERD_DATA ? '' : `root = "${nodes.containerdDir}"\n`;
  // containerd 2 split the CRI plug-in in two.
  const isSplit = !versions.containerd.startsWith('1.');
  const images = `plugins."io.containerd.${isSplit ? 'cri.v1.images' : 'grpc.v1.cri'}"`;
  const plugin = `io.containerd.${isSplit ? 'cri.v1.runtime' : 'grpc.v1.cri'}`;
  const runtime = `plugins."${plugin}"`;
  // containerd 2 otherwise pulls through its transfer service, which unpacks for overlayfs alone.
  const pulling = isSplit && compareMinors(versions.containerd, '2.1') >= 0 ? '\nuse_local_image_pull = true' : '';
  const head = isSplit
    ? `version = 3\n${root}\n[${images}.pinned_images]\nsandbox = "${pause}"\n\n[${runtime}]`
    : `version = 2\n${root}\n[${images}]\nsandbox_image = "${pause}"`;
  const hasHostsFiles =
    Object.keys(registries).length > 0 || host.foreignFiles?.some((path) => path.startsWith(HOSTS_FOLDER));
  const optional = [
    nodes.snapshotter !== 'overlayfs' &&
      `[${images}${isSplit ? '' : '.containerd'}]\nsnapshotter = "${nodes.snapshotter}"${pulling}`,
    hasHostsFiles && `[${images}.registry]\nconfig_path = "${HOSTS_FOLDER}"`,
  ];
  const logins = hasLogins ? `\n# Its lines are added at each start.\n[${images}.registry.configs]\n` : '';
  const own = `${head}
restrict_oom_score_adj = ${host.inContainer}

[${runtime}.cni]
bin_dir = "${CNI_BIN}"
conf_dir = "${CNI_CONFIG}"

[${runtime}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[${runtime}.containerd.runtimes.runc.options]
SystemdCgroup = true
${optional.map((table) => (table ? `\n${table}\n` : '')).join('')}`;
  return withSiteSettings(own, plugin, layersOf(cluster, host)) + logins;
}
