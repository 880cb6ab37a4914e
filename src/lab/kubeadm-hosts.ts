import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import type { ArtifactStore } from '../artifacts/artifact-store.ts';
import { deliverKubeadm } from '../artifacts/packages/conda.ts';
import { openArtifactStore } from '../artifacts/store/open.ts';
import { type Call, commandOf } from '../host/script.ts';
import { OWN_ARCH } from '../system/arch.ts';
import { exec } from '../system/exec.ts';
import { PACKAGED_VERSIONS } from '../versions/resolve.ts';
import { IMAGE_FILE, imageName, SOFTWARE_FILES, type Software } from '../versions/software.ts';
import hostScript from './kubeadm-host.sh?raw';
import { dataDirectory, type Lab, type LabHost, machineName, runcRoot } from './layout.ts';

const STAGED = '/var/tmp/kubeadm';

export const onHost = (
  lab: Lab,
  host: LabHost,
  command: string[],
  input?: string | AsyncIterable<Buffer>,
): Promise<string> => exec('runc', ['--root', runcRoot(lab.id), 'exec', machineName(lab, host), ...command], { input });

export const callOn = (lab: Lab, host: LabHost, ...calls: Call[]): Promise<string> =>
  onHost(lab, host, ['bash', '-c', [hostScript, ...calls.map(commandOf)].join('\n')]);

type Delivery = [component: Software, file: string, path: string];

function deliveriesFor(isControlPlane: boolean): Delivery[] {
  const into = (folder: string, component: Software, files: readonly string[]): Delivery[] =>
    files.map((file) => [component, file, `${folder}/${file}`]);
  return [
    ...into('/usr/bin', 'kubernetes', ['kubelet', 'kubectl']),
    ...into('/usr/bin', 'containerd', SOFTWARE_FILES.containerd),
    ...into('/usr/sbin', 'runc', SOFTWARE_FILES.runc),
    ...into('/opt/cni/bin', 'cni', SOFTWARE_FILES.cni),
    ...into(STAGED, 'kubernetes', ['kube-proxy']),
    ...(['pause', 'coredns', 'busybox'] as const).map(
      (image): Delivery => [image, IMAGE_FILE, `${STAGED}/${image}.tar`],
    ),
    ...(isControlPlane
      ? [
          ...into(STAGED, 'kubernetes', ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler']),
          ...into(STAGED, 'etcd', ['etcd']),
          ...into('/usr/bin', 'etcd', ['etcd', 'etcdctl']),
        ]
      : []),
  ];
}

export const openLabStore = (lab: Lab, announce: (message: string) => void): ArtifactStore =>
  openArtifactStore({
    source: 'packages',
    lockFile: join(dataDirectory(lab.id), 'kubeadm.lock.yaml'),
    onProgress: ({ name, state }) => (state === 'started' ? announce(`Fetching ${name}`) : undefined),
  });

/** All that `kubeadm init` or `kubeadm join` needs on a host, from the source `packages`. */
export async function prepareForKubeadm(
  lab: Lab,
  host: LabHost,
  { store, kubernetes, isControlPlane }: { store: ArtifactStore; kubernetes: string; isControlPlane: boolean },
): Promise<void> {
  const [arch, versions] = [OWN_ARCH, { ...PACKAGED_VERSIONS, kubernetes }];
  const copy = ({ path }: { path: string }, to: string): Promise<string> =>
    onHost(lab, host, ['install', '-D', '/dev/stdin', to], createReadStream(path));
  for (const [component, file, path] of deliveriesFor(isControlPlane))
    await copy(await store.fetch({ component, version: versions[component], arch, file }), path);
  const kubeadm = { component: 'kubeadm', version: kubernetes, arch, file: 'kubeadm' } as const;
  await copy(
    await store.fetchExtra(kubeadm, (workspace) => deliverKubeadm(kubernetes, arch, workspace)),
    '/usr/bin/kubeadm',
  );
  const pause = imageName('pause', versions.pause);
  await callOn(lab, host, ['install_units', pause], ['load_images', kubernetes, versions.etcd]);
}
