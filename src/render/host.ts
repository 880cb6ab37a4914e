import { isControlPlane, isCore, isEtcd, isLoadBalancer, isNode, joinsByScript } from '../schema/roles.ts';
import { IMAGE_FILE, type ImageSoftware, imageName } from '../versions/software.ts';
import { renderAgent } from './agent.ts';
import { renderApiServer } from './api-server.ts';
import { renderBackup } from './backup.ts';
import { renderContainerd } from './containerd.ts';
import { renderControllerManager, renderScheduler } from './controllers.ts';
import type { ClusterSpec, DesiredHost, DesiredUnit, HostSpec, Part } from './desired.ts';
import { renderEtcd } from './etcd.ts';
import { addonImageRef, artifact, artifactFile, recipeOf } from './files.ts';
import { renderFirewall } from './firewall.ts';
import { renderGlusterd, renderMounts } from './glusterfs.ts';
import { renderHaproxy } from './haproxy.ts';
import { renderHealthCheck } from './health.ts';
import { renderNames, renderTrust } from './host-setup.ts';
import { renderKubeProxy } from './kube-proxy.ts';
import { renderKubelet } from './kubelet.ts';
import { renderBalancer, renderVirtualAddress } from './lb.ts';
import { renderFacts, renderMetricsProxy } from './metrics.ts';
import { renderKernelSettings, renderRoutes } from './network.ts';
import { renderNfs } from './nfs.ts';
import { renderServe } from './serve.ts';
import { isShipped, withShippedFiles } from './shipped-files.ts';
import { renderLocalProvider } from './volumes.ts';

const IMAGES: ImageSoftware[] = ['pause', 'coredns', 'busybox'];

/** Every file, unit and image of one host. */
export function renderHost(cluster: ClusterSpec, host: HostSpec): DesiredHost {
  const rendered = [
    renderTrust,
    renderNames,
    renderFirewall,
    ...(isEtcd(host) ? [renderEtcd] : []),
    ...(isControlPlane(host)
      ? [renderApiServer, renderControllerManager, renderScheduler, renderBackup, renderServe, renderLocalProvider]
      : []),
    ...(isCore(host) ? [renderHealthCheck] : []),
    ...(isNode(host)
      ? [renderKernelSettings, renderHaproxy, renderContainerd, renderKubelet, renderKubeProxy, renderFacts]
      : []),
    ...(isNode(host) && cluster.network.driver === 'builtin' ? [renderRoutes] : []),
    renderMetricsProxy,
    renderNfs,
    renderGlusterd,
    renderMounts,
    ...(isLoadBalancer(host) ? [renderBalancer, renderVirtualAddress] : []),
    ...(joinsByScript(host) ? [renderAgent] : []),
  ].flatMap((render) => render(cluster, host) ?? []);
  const parts = withShippedFiles(cluster, host, rendered);
  const images = (isNode(host) ? IMAGES : []).map((component) => ({
    name: imageName(component, cluster.versions[component]),
    file: artifact(cluster, host, component, IMAGE_FILE),
  }));
  for (const name of isNode(host) ? (cluster.addonImages ?? []) : [])
    images.push({ name, file: artifactFile(addonImageRef(name, host.arch), false) });
  const files = [
    ...parts.flatMap(({ inputs, extras = [] }) => [...inputs, ...extras]),
    ...images.map(({ file }) => file),
  ];
  const readers = new Map<string, number>();
  for (const { inputs } of parts) for (const { path } of inputs) readers.set(path, (readers.get(path) ?? 0) + 1);
  return {
    files: new Map(files.map((file) => [file.path, file])),
    units: parts.flatMap((part) => unitOf(part, readers)),
    images: images.map(({ name, file }) => ({ name, archive: file.path })),
  };
}

function unitOf(part: Part, readers: Map<string, number>): DesiredUnit[] {
  if (!part.unit) return [];
  // Each reader of a shipped file writes it at its own restart, so that whichever fails on it rolls it back.
  const own = part.inputs.filter(
    ({ path, content }) =>
      (readers.get(path) === 1 || isShipped(path)) && content.kind !== 'artifact' && content.kind !== 'cluster-key',
  );
  const unit = {
    name: part.unit,
    inputs: part.inputs.map(({ path }) => path),
    ownInputs: own.map(({ path }) => path),
    reloads: part.reloads ?? [],
    digest: recipeOf(part.inputs.map(({ recipe }) => recipe).join()),
  };
  return [unit];
}
