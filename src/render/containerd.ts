import { CNI_BIN, CNI_CONFIG } from '../cluster/paths.ts';
import { COMPONENT_FILES, imageName } from '../versions/components.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { NOTICE, program, textFile } from './files.ts';
import { unitFile } from './unit-file.ts';

export function renderContainerd(cluster: ClusterSpec, host: HostSpec): Part {
  const config = textFile('/etc/containerd/config.toml', NOTICE + configText(cluster, host));
  const unit = unitFile('containerd', {
    description: 'containerd',
    notifies: true,
    // Pods go on running while it restarts.
    service: ['Delegate=yes', 'KillMode=process', 'TasksMax=infinity', 'OOMScoreAdjust=-999'],
    flags: { config: config.path, ...cluster.components.containerd.args },
  });
  return {
    unit: 'containerd',
    // The shim and ctr must match the daemon, so their links switch with its restart.
    inputs: [unit, config, ...COMPONENT_FILES.containerd.flatMap((name) => program(cluster, host, 'containerd', name))],
    extras: [
      ...program(cluster, host, 'runc', 'runc'),
      ...COMPONENT_FILES.cni.flatMap((plugin) => program(cluster, host, 'cni', plugin, CNI_BIN)),
    ],
  };
}

function configText({ versions }: ClusterSpec, host: HostSpec): string {
  const pause = imageName('pause', versions.pause);
  // containerd 2 split the CRI plug-in in two.
  const [head, plugin] = versions.containerd.startsWith('1.')
    ? [
        `version = 2\n\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "${pause}"`,
        'plugins."io.containerd.grpc.v1.cri"',
      ]
    : [
        `version = 3\n\n[plugins."io.containerd.cri.v1.images".pinned_images]\nsandbox = "${pause}"\n\n[plugins."io.containerd.cri.v1.runtime"]`,
        'plugins."io.containerd.cri.v1.runtime"',
      ];
  return `${head}
restrict_oom_score_adj = ${host.inContainer}

[${plugin}.cni]
bin_dir = "${CNI_BIN}"
conf_dir = "${CNI_CONFIG}"

[${plugin}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[${plugin}.containerd.runtimes.runc.options]
SystemdCgroup = true
`;
}
