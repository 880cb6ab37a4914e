import { versionOfImage } from '../../host/installation.ts';
import type { Draft } from '../write/draft.ts';
import { readCorefile } from './corefile.ts';
import type { FoundCluster } from './discover.ts';

/** garboard takes CoreDNS over only if nothing of it would be lost. */
export function carryDns(draft: Draft, { services, deployments, configMaps }: FoundCluster): void {
  const named = <Item extends { metadata: { name: string } }>(items: Item[], name: string): Item | undefined =>
    items.find(({ metadata }) => metadata.name === name);
  const service = named(services, 'kube-dns') ?? named(services, 'coredns');
  const deployment = named(deployments, 'coredns')?.spec;
  const from = { path: 'CoreDNS' };
  if (service?.spec.clusterIP)
    draft.set('dns.address', service.spec.clusterIP, { path: `the Service ${service.metadata.name}` });
  const settings = readCorefile(named(configMaps, 'coredns')?.data.Corefile ?? '');
  const { containers = [], volumes = [] } = deployment?.template.spec ?? {};
  const version = versionOfImage(containers[0]?.image ?? '');
  const isKubeadms =
    service?.metadata.name === 'kube-dns' &&
    service.spec.ports.length === 3 &&
    containers.length === 1 &&
    volumes.length === 1;
  const isScaled = deployments.some(({ metadata }) => metadata.name.includes('dns-autoscaler'));
  if (typeof settings === 'string' || !isKubeadms || !version || isScaled) {
    const cause =
      typeof settings === 'string'
        ? `its Corefile has "${settings}"`
        : isScaled
          ? 'an autoscaler runs it'
          : "it is not in kubeadm's form";
    return draft.set('dns.managed', 'false', from, `${cause}, so it stays as it is, and yours to maintain`);
  }
  const why =
    "at adopt --finish, pods with garboard's Corefile, resources and placement replace kubeadm's. dns.managed: false keeps them";
  draft.set('versions.coredns', version, from, why);
  if (deployment?.replicas && deployment.replicas !== 2) draft.set('dns.replicas', String(deployment.replicas), from);
  for (const server of settings.upstreams) draft.append('dns.upstreams', server, from);
  for (const [domain, servers] of Object.entries(settings.stubDomains))
    draft.set(['dns', 'stubDomains', domain], servers, from);
}
