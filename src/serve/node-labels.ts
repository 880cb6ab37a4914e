import { labelsOf, layersOf } from '../cluster/node-layers.ts';
import { EMPTY_ENTRY, servedObject, servedOf, wholeSite } from '../cluster/served.ts';
import { renderLabelsAndTaints } from '../render/node.ts';
import { same } from '../util/compare.ts';
import { requireFreeLabels } from './admit.ts';
import type { OpenCluster } from './cluster.ts';
import { readLabels } from './parameters.ts';
import { Rejection } from './rejection.ts';

const isKubernetes = (key: string): boolean => key.includes('kubernetes.io');

/**
 * `wanted` is the whole set. Every other label goes, but for Kubernetes's own, the site file's and the static ones.
 * The entry is written first, so that `apply` finishes a request that was cut short and never undoes one.
 */
export async function setNodeLabels(
  { declared, site, observed, api, viaApi }: OpenCluster,
  name: string,
  wanted: Record<string, string>,
): Promise<void> {
  const node = new Map(Object.entries(api.nodes)).get(name);
  if (!node || !site.hosts.some((host) => host.name === name))
    throw new Rejection('not-found', `the cluster has no Node ${name}`);
  const former = new Map(Object.entries(servedOf(declared, observed))).get(name) ?? EMPTY_ENTRY;
  const listed = declared.hosts.find((host) => host.name === name) ?? {};
  const fixed = { ...former.staticLabels, ...labelsOf(layersOf(declared, listed)).all };
  requireFreeLabels(declared, listed, wanted);
  const pairs = Object.entries(wanted);
  const [changedStatic] = pairs.find(([key, value]) => Object.hasOwn(fixed, key) && fixed[key] !== value) ?? [];
  if (changedStatic) throw new Rejection('conflict', `${changedStatic} is a static label, which the kubelet sets`);

  // A caller may send back what it read from the Node.
  const isNew = ([key, value]: [string, string]): boolean =>
    !Object.hasOwn(fixed, key) && !(isKubernetes(key) && node.labels[key] === value);
  const kept = Object.entries(former.labels).filter(([key]) => isKubernetes(key));
  const entry = { ...former, labels: readLabels('labels', [...kept, ...pairs.filter(isNew)]) };
  if (!same(entry, former)) await viaApi((kube) => kube.apply(servedObject(name, entry)));

  const next = wholeSite(declared, { ...observed, api: { ...api, served: { ...api.served, [name]: entry } } });
  const [host] = next.hosts.filter((each) => each.name === name);
  const owned = host ? renderLabelsAndTaints(next, host).owned : [];
  const gone = Object.keys(node.labels).filter(
    (key) => !isKubernetes(key) && !Object.hasOwn(fixed, key) && !Object.hasOwn(entry.labels, key),
  );
  const changed = Object.entries(entry.labels).filter(([key, value]) => node.labels[key] !== value);
  if (gone.length + changed.length === 0 && same(owned, node.owned ?? [])) return;
  const labels = Object.fromEntries([...gone.map((key) => [key, null]), ...changed]);
  await viaApi((kube) => kube.labelNode(name, labels, owned));
}
