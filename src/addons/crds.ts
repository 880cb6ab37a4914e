import { CRD_OWNER } from '../cluster/addons.ts';
import type { KubeObject } from '../cluster/observed.ts';
import type { Addon } from '../desired/addons/addon.ts';
import { GarboardError } from '../errors/error.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { contains, same } from '../util/compare.ts';
import { merged } from '../util/json.ts';
import { annotationOf, asStored, essenceOf, labelOf, objectsIn } from './objects.ts';
import { RELEASE_NAME, type Release } from './releases.ts';

// Helm creates what is in a chart's folder `crds`, and never looks at it again.

export interface CrdChanges {
  /** `object` is what to apply, and the other two are for the diff. */
  changes: { object: KubeObject; before?: KubeObject; after: KubeObject }[];
  /** Those that differ from the chart's, and are someone else's. */
  foreign: KubeObject[];
}

interface Crd {
  spec?: { versions?: { name: string }[] };
  status?: { storedVersions?: string[]; conditions?: { type: string; status: string }[] | null };
}

/** Compares the folder with the API, which is absent before the cluster is. Throws if a change would strand objects. */
export async function compareCrds(
  api: AnyObjects | undefined,
  { name, namespace }: Addon,
  crds: KubeObject[],
  isUpgrade: boolean,
): Promise<CrdChanges> {
  const annotated = (object: KubeObject): KubeObject =>
    merged(object, { metadata: { annotations: { [CRD_OWNER]: name } } }) as KubeObject;
  const found: CrdChanges = { changes: [], foreign: [] };
  for (const crd of crds.map(asStored)) {
    const [object, live] = [annotated(crd), await api?.get(crd, namespace)];
    if (!api || !live) found.changes.push({ object, after: crd });
    else if (isOwn(live, name, isUpgrade)) {
      requireStoredVersions(live, crd);
      const [before, after] = [essenceOf(annotated(live)), essenceOf(await api.apply(object, namespace, 'dry-run'))];
      if (!same(before, after)) found.changes.push({ object, before, after });
    } else if (!contains(live.spec, crd.spec)) found.foreign.push(crd);
  }
  return found;
}

/** Charts often carry a copy of another project's CRD, which may be older than the one in use. */
function isOwn(live: KubeObject, name: string, isUpgrade: boolean): boolean {
  const owner = annotationOf(live, CRD_OWNER);
  if (owner !== undefined) return owner === name;
  return isUpgrade && !annotationOf(live, RELEASE_NAME) && writersOf(live).includes('helm');
}

function writersOf({ metadata }: KubeObject): string[] {
  const entries = (metadata.managedFields ?? []) as { manager: string; subresource?: string }[];
  return entries.filter(({ subresource }) => !subresource).map(({ manager }) => manager);
}

/** Whether one of the release's own has been deleted, or was left as it was by an upgrade that only Helm made. */
export async function mayLackCrds(api: AnyObjects, { crds, namespace }: Release): Promise<boolean> {
  for (const crd of crds.flatMap(objectsIn).map(asStored)) {
    const live = await api.get(crd, namespace);
    if (!live || (same(writersOf(live), ['helm']) && !contains(live.spec, crd.spec))) return true;
  }
  return false;
}

function requireStoredVersions(live: KubeObject, crd: KubeObject): void {
  const versions = ((crd as Crd).spec?.versions ?? []).map(({ name }) => name);
  const dropped = ((live as Crd).status?.storedVersions ?? []).filter((version) => !versions.includes(version));
  if (dropped.length === 0) return;
  const message = `the chart's ${labelOf(crd)} no longer has the version ${dropped.join(', ')}, and objects may still be stored in that version`;
  throw new GarboardError('crd-version-stored', message, {
    fix: "Apply a version of the chart that has both the old and the new API version. Then write each object again, and remove the old version from the CRD's status.storedVersions.",
  });
}

export async function whyNotEstablished(api: AnyObjects, objects: KubeObject[]): Promise<string | undefined> {
  for (const crd of objects.filter(({ kind }) => kind === 'CustomResourceDefinition')) {
    const { conditions } = ((await api.get(crd, '')) as Crd | undefined)?.status ?? {};
    if (!conditions?.some(({ type, status }) => type === 'Established' && status === 'True'))
      return `${labelOf(crd)} is not established`;
  }
  return undefined;
}
