import type { Observed } from '../cluster/observed.ts';
import type { Site } from '../schema/site.ts';
import { Observer } from './observer.ts';
import { requireCluster } from './require-cluster.ts';
import type { World } from './world.ts';

/** Reads the core hosts, and throws unless they run the site's cluster. */
export async function observeCluster(world: World, site: Site): Promise<{ observer: Observer; observed: Observed }> {
  const observer = new Observer(world, site);
  const observed = await observer.observe('core');
  requireCluster(site.name, observed);
  return { observer, observed };
}
