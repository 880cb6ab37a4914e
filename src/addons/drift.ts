import pLimit from 'p-limit';
import type { KubeObject } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { contains, same } from '../util/compare.ts';
import { asStored, essenceOf, labelOf, retainingClaims, whyUnready } from './objects.ts';
import { asOwned, type Release } from './releases.ts';

export interface Drift {
  /** As the release has it. */
  object: KubeObject;
  /** Absent if it was deleted. */
  live?: KubeObject;
  /** What it would be once repaired. */
  repaired: KubeObject;
}

export interface Inspection {
  drift: Drift[];
  unready?: string;
  /** Why an object could not be compared. */
  unknown?: string;
}

/** These run to completion, and may be deleted afterwards. */
const SHORT_LIVED_KINDS = ['Job', 'Pod'];

/** Compares what the release deployed with what the API has now. */
export async function inspectRelease(api: AnyObjects, release: Release): Promise<Inspection> {
  const lasting = release.objects.filter(({ kind }) => !SHORT_LIVED_KINDS.includes(kind));
  const found = await pLimit(8).map(lasting, async (written) => {
    const object = asOwned(release, asStored(written));
    let live: KubeObject | undefined;
    try {
      live = await api.get(object, release.namespace);
      return {
        unready: live ? whyUnready(live) : whyAbsent(object),
        drift: await driftOf(api, release, object, live && retainingClaims(live)),
      };
    } catch (error) {
      // As when a webhook, or the server of an aggregated API, is down.
      if (!(error instanceof GarboardError) || error.code !== 'api-refused') throw error;
      return {
        unready: live && whyUnready(live),
        unknown: `${labelOf(object)} could not be compared with the release: ${error.message}`,
      };
    }
  });
  return {
    drift: found.flatMap(({ drift }) => drift ?? []),
    unready: found.map(({ unready }) => unready).find(Boolean),
    unknown: found.map(({ unknown }) => unknown).find(Boolean),
  };
}

const whyAbsent = (object: KubeObject): string | undefined =>
  object.apiVersion === 'apps/v1' ? `${labelOf(object)} was deleted` : undefined;

async function driftOf(
  api: AnyObjects,
  { namespace }: Release,
  object: KubeObject,
  live?: KubeObject,
): Promise<Drift | undefined> {
  if (!live) return { object, repaired: object };
  if (contains(live, object)) return undefined;
  // Only the API server knows that 1000m is 1, or which lists are merged.
  const repaired = await api.apply(object, namespace, 'dry-run').catch((error: unknown) => {
    if (hasOtherData(live, object)) return { ...live, data: { ...(live.data as object), ...(object.data as object) } };
    throw error;
  });
  const [before, after] = [essenceOf(live), essenceOf(repaired)];
  return same(before, after) ? undefined : { object, live: before, repaired: after };
}

/** The API stores these fields as they are given, so a difference is certain. */
const hasOtherData = (live: KubeObject, { apiVersion, kind, data }: KubeObject): boolean =>
  apiVersion === 'v1' && ['Secret', 'ConfigMap'].includes(kind) && !contains(live.data ?? {}, data ?? {});
