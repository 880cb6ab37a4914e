import type { AddonsState, InstalledAddon, WantedAddon } from '../cluster/addons.ts';
import { same } from '../cluster/compare.ts';
import { isMap } from '../cluster/json.ts';
import { maskLog } from '../diagnose/mask.ts';
import { GarboardError } from '../errors.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { type Addon, addonsOf } from '../render/addons/addon.ts';
import { keysOf } from '../render/addons/values.ts';
import type { Site } from '../site/site.ts';
import { inspectRelease } from './drift.ts';
import type { Helm } from './helm.ts';
import { changeOf, changesBetween, hiderOf, objectsIn } from './objects.ts';
import { hasForeignRelease, type Release, readReleases } from './releases.ts';

interface Survey {
  site: Site;
  /** Absent before the cluster is founded. */
  api?: AnyObjects;
  /** Absent for a command that installs nothing. */
  helm?: Helm;
  /** A controller that changes an object back, as an autoscaler does, must not keep a run going. */
  settled: Set<string>;
}

export async function surveyAddons({ site, api, helm, settled }: Survey): Promise<AddonsState> {
  const addons = new Map(addonsOf(site).map((addon) => [addon.name, addon]));
  const releases = new Map((api ? await readReleases(api) : []).map((release) => [release.name, release]));

  async function installed(release: Release, from: AnyObjects): Promise<[string, InstalledAddon]> {
    const { name, namespace, chart, status, depth } = release;
    const { drift, unready } = await inspectRelease(from, release);
    const hide = hiderFor(addons.get(name), release);
    const changes = drift.map(({ live, mended }) => changeOf(live ? 'edited' : 'deleted', [live, mended], hide));
    return [name, { namespace, chart, status, depth, unready, drift: settled.has(name) ? [] : changes }];
  }

  async function wanted(addon: Addon, charts: Helm): Promise<[string, WantedAddon]> {
    const { name, namespace, values } = addon;
    const release = [releases.get(name)].find((each) => each?.namespace === namespace);
    const hide = hiderFor(addon, release);
    const outdated = { isCurrent: false, changes: [] };
    if (api && !release && (await hasForeignRelease(api, name, namespace)))
      return [name, { ...outdated, isTaken: true }];
    try {
      const isCurrent = release?.status === 'deployed' && release.recipe === (await charts.recipeOf(addon));
      // The values are compared too, since `helm upgrade` by hand keeps the label.
      if (isCurrent && same(release.values, values)) return [name, { isCurrent, changes: [] }];
      const objects = objectsIn(await charts.render(addon, { isUpgrade: release !== undefined }));
      return [name, { ...outdated, changes: changesBetween(release?.objects ?? [], objects, hide) }];
    } catch (error) {
      if (!(error instanceof GarboardError) || error.code === 'interrupted') throw error;
      return [name, { ...outdated, error: maskLog(hide([error.message, error.evidence].filter(Boolean).join(': '))) }];
    }
  }

  const [present, desired] = await Promise.all([
    api ? Promise.all([...releases.values()].map((release) => installed(release, api))) : [],
    helm && Promise.all([...addons.values()].map((addon) => wanted(addon, helm))),
  ]);
  return { installed: Object.fromEntries(present), wanted: desired && Object.fromEntries(desired) };
}

/** For the secrets that the add-on is to have, and those that it had. */
export function hiderFor(addon: Addon | undefined, release?: Release): (text: string) => string {
  const at = (values: unknown, path: string): unknown =>
    keysOf(path).reduce((inner, key) => (isMap(inner) ? inner[key] : undefined), values);
  const secrets = (addon?.secretPaths ?? []).flatMap((path) => [at(addon?.values, path), at(release?.values, path)]);
  return hiderOf(secrets.filter((secret) => typeof secret === 'string'));
}
