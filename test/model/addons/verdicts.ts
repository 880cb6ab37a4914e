import { annotationOf, isKept } from '../../../src/addons/objects.ts';
import { RELEASE_NAME } from '../../../src/addons/releases.ts';
import { addonsOf } from '../../../src/desired/addons/addon.ts';
import type { Site } from '../../../src/schema/site.ts';
import { contains } from '../../../src/util/compare.ts';
import type { ApiData } from '../kubernetes.ts';
import { crdsOf } from './charts.ts';
import { contentOf } from './helm.ts';
import { isWorkload, keyOf, podsAreReady } from './objects.ts';
import { historyOf } from './revisions.ts';

/** How the releases and their objects differ from the site file, judged without the planner. */
export function addonDifferences(api: ApiData, site: Site): string[] {
  const addons = addonsOf(site);
  if (addons.length === 0 && !api.revisions) return [];
  const found: string[] = [];
  for (const addon of addons) {
    const { status = 'missing' } = historyOf(api, addon).at(-1) ?? {};
    if (status !== 'deployed') found.push(`the release ${addon.name} is ${status}`);
    const crds = crdsOf(addon).map((crd) => [keyOf(crd, ''), crd] as const);
    for (const [key, object] of [...crds, ...Object.entries(contentOf(addon).objects)]) {
      if (!contains(api.objects[key], object)) found.push(`${key} is missing or differs`);
      else if (isWorkload(object) && !podsAreReady(api, key)) found.push(`${key} is not ready`);
    }
  }
  for (const { name, namespace } of api.revisions ?? [])
    if (!addons.some((addon) => addon.name === name && addon.namespace === namespace))
      found.push(`the release ${namespace}/${name} is left`);
  for (const [key, object] of Object.entries(api.objects))
    if (annotationOf(object, RELEASE_NAME) && !isKept(object) && !addons.some((each) => key in contentOf(each).objects))
      found.push(`${key} is left`);
  return found;
}
