import { digestOf } from '../cluster/digest.ts';
import { isControlPlane, isEtcd, isNode } from '../cluster/roles.ts';
import { IMAGE_FILE, type ImageComponent, imageName } from '../versions/components.ts';
import { renderApiServer } from './api-server.ts';
import { renderBackup } from './backup.ts';
import { renderContainerd } from './containerd.ts';
import { renderControllerManager, renderScheduler } from './controllers.ts';
import type { ClusterSpec, DesiredHost, DesiredUnit, HostSpec, Part } from './desired.ts';
import { renderEtcd } from './etcd.ts';
import { artifact } from './files.ts';
import { renderHaproxy } from './haproxy.ts';
import { renderKubeProxy } from './kube-proxy.ts';
import { renderKubelet } from './kubelet.ts';
import { renderKernelSettings, renderRoutes } from './network.ts';

const IMAGES: ImageComponent[] = ['pause', 'coredns', 'busybox'];

/** Every file, unit and image of one host. */
export function renderHost(cluster: ClusterSpec, host: HostSpec): DesiredHost {
  const parts = [
    ...(isEtcd(host) ? [renderEtcd] : []),
    ...(isControlPlane(host) ? [renderApiServer, renderControllerManager, renderScheduler, renderBackup] : []),
    ...(isNode(host)
      ? [renderKernelSettings, renderHaproxy, renderContainerd, renderKubelet, renderKubeProxy, renderRoutes]
      : []),
  ].map((render) => render(cluster, host));
  const images = (isNode(host) ? IMAGES : []).map((component) => ({
    name: imageName(component, cluster.versions[component]),
    file: artifact(cluster, host, component, IMAGE_FILE),
  }));
  const files = [
    ...parts.flatMap(({ inputs, extras = [] }) => [...inputs, ...extras]),
    ...images.map(({ file }) => file),
  ];
  return {
    files: new Map(files.map((file) => [file.path, file])),
    units: parts.flatMap((part) => unitOf(part, parts)),
    images: images.map(({ name, file }) => ({ name, archive: file.path })),
  };
}

function unitOf(part: Part, parts: Part[]): DesiredUnit[] {
  if (!part.unit) return [];
  const readByOthers = new Set(parts.flatMap((other) => (other === part ? [] : other.inputs.map(({ path }) => path))));
  const own = part.inputs.filter(
    ({ path, content }) => !readByOthers.has(path) && content.kind !== 'artifact' && content.kind !== 'cluster-key',
  );
  const unit = {
    name: part.unit,
    inputs: part.inputs.map(({ path }) => path),
    ownInputs: own.map(({ path }) => path),
    reloads: part.reloads ?? [],
    digest: digestOf(part.inputs.map(({ recipe }) => recipe).join()).slice(0, 32),
  };
  return [unit];
}
