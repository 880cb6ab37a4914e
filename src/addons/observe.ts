import type { AddonsState, InstalledAddon, WantedAddon } from '../cluster/addons.ts';
import { type Addon, addonsOf } from '../desired/addons/addon.ts';
import { DATA_VOLUMES } from '../desired/addons/presets.ts';
import { keysOf } from '../desired/addons/values.ts';
import { GarboardError } from '../errors/error.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import type { Site } from '../schema/site.ts';
import { same } from '../util/compare.ts';
import { isMap } from '../util/json.ts';
import { maskLog } from '../util/masking/mask.ts';
import { NO_HIDDEN_FILES } from './charts.ts';
import { compareCrds, mayLackCrds } from './crds.ts';
import { inspectRelease } from './drift.ts';
import type { Helm } from './helm.ts';
import { changeOf, changesBetween, hiderOf, keptOf, labelOf, objectsIn, podDataLost } from './objects.ts';
import { hasForeignRelease, type Release, readReleases } from './releases.ts';
import { withRunningPod } from './reload.ts';

interface AddonReaders {
  site: Site;
  /** Absent before the cluster is bootstrapped. */
  api?: AnyObjects;
  /** Absent for a command that installs nothing. */
  helm?: Helm;
  /** Is given all that is known without the charts, and says whether to go on and fetch them. */
  mayFetch?: (addons: AddonsState) => Promise<boolean>;
  /** A controller that changes an object back, as an autoscaler does, must not keep a run going. */
  settled: Set<string>;
}

/** An add-on of the site file, with its release if that is in the right namespace. */
interface Pair {
  addon: Addon;
  release?: Release;
}

const CURRENT: WantedAddon = { isCurrent: true, changes: [] };
const OUTDATED: WantedAddon = { isCurrent: false, changes: [] };
const UNREAD: WantedAddon = { ...OUTDATED, isUnread: true };

export async function observeAddons({ site, api, helm, mayFetch, settled }: AddonReaders): Promise<AddonsState> {
  const addons = addonsOf(site);
  const releases = api ? await readReleases(api) : [];
  const pairs = addons.map((addon): Pair => {
    const release = releases.find(({ name, namespace }) => name === addon.name && namespace === addon.namespace);
    return { addon: withRunningPod(addon, release), release };
  });
  const forEachPair = async (judge: (pair: Pair) => Promise<WantedAddon>): Promise<Record<string, WantedAddon>> =>
    Object.fromEntries(
      await Promise.all(pairs.map(async (pair) => [pair.addon.name, await judge(pair).catch(failureOf(pair))])),
    );

  async function inspect(release: Release, from: AnyObjects): Promise<[string, InstalledAddon]> {
    const { name, namespace, chart, status, depth, objects, deleteHooks } = release;
    const { drift, unready, unknown } = await inspectRelease(from, release);
    const hide = hiderFor(
      addons.find((addon) => addon.name === name),
      release,
    );
    const changes = drift.map(({ live, repaired }) => changeOf(live ? 'edited' : 'deleted', [live, repaired], hide));
    const seen = { unready, unknown: unknown && hide(unknown), drift: settled.has(name) ? [] : changes };
    const onRemoval = { kept: keptOf(objects), podData: podDataLost(objects, [], DATA_VOLUMES[name]), deleteHooks };
    return [name, { namespace, chart, status, depth, ...seen, ...onRemoval }];
  }

  const [present, wanted] = await Promise.all([
    api ? Promise.all(releases.map((release) => inspect(release, api))) : [],
    helm && forEachPair((pair) => withoutChart(api, helm, pair, settled.has(pair.addon.name))),
  ]);
  const state = { installed: Object.fromEntries(present), wanted };
  if (!helm || !wanted || !Object.values(wanted).includes(UNREAD) || (await mayFetch?.(state)) === false) return state;
  return {
    ...state,
    wanted: await forEachPair(async (pair) => {
      const known = wanted[pair.addon.name] ?? UNREAD;
      return known === UNREAD ? withChart(api, helm, pair) : known;
    }),
  };
}

async function withoutChart(
  api: AnyObjects | undefined,
  helm: Helm,
  pair: Pair,
  isSettled: boolean,
): Promise<WantedAddon> {
  const { addon, release } = pair;
  if (api && !release && (await hasForeignRelease(api, addon.name, addon.namespace)))
    return { ...OUTDATED, isTaken: true };
  if (!(await hasRecipe(helm, pair)) || !(await hasHiddenFiles(helm, pair))) return UNREAD;
  return api && release && !isSettled && (await mayLackCrds(api, release)) ? UNREAD : CURRENT;
}

const hasHiddenFiles = async (helm: Helm, { addon, release }: Pair): Promise<boolean> =>
  (release?.hiddenFiles ?? NO_HIDDEN_FILES) === (await helm.hiddenFilesOf(addon));

/** More than the label is compared, since `helm upgrade` by hand keeps that. */
async function hasRecipe(helm: Helm, { addon, release }: Pair): Promise<boolean> {
  if (release?.recipe !== (await helm.recipeOf(addon))) return false;
  return release.status === 'deployed' && !release.isByHand && same(release.values, addon.values);
}

async function withChart(api: AnyObjects | undefined, helm: Helm, pair: Pair): Promise<WantedAddon> {
  const { addon, release } = pair;
  const [hide, isUpgrade, before] = [hiderFor(addon, release), release !== undefined, release?.objects ?? []];
  const after = objectsIn(await helm.render(addon, { isUpgrade }));
  const changes = changesBetween(before, after, hide, addon.namespace);
  const crds = await compareCrds(api, addon, await helm.crdsOf(addon, isUpgrade), isUpgrade);
  // A release that has no digest of the chart's hidden files can only be judged by its objects.
  const hasFiles = (release?.hiddenFiles === undefined && changes.length === 0) || (await hasHiddenFiles(helm, pair));
  if (hasFiles && crds.changes.length === 0 && (await hasRecipe(helm, pair))) return CURRENT;
  return {
    isCurrent: false,
    changes: [
      ...crds.changes.map((crd) => changeOf(crd.before ? 'changed' : 'new', [crd.before, crd.after], hide)),
      ...changes,
    ],
    foreignCrds: crds.foreign.map(labelOf),
    podDataLost: podDataLost(before, after, addon.dataVolume),
  };
}

const failureOf =
  ({ addon, release }: Pair) =>
  (error: unknown): WantedAddon => {
    // Another API server may answer.
    if (!(error instanceof GarboardError) || ['interrupted', 'no-answer'].includes(error.code)) throw error;
    const cause = [error.message, error.evidence].filter(Boolean).join(': ');
    return { ...OUTDATED, error: maskLog(hiderFor(addon, release)([cause, error.fix].filter(Boolean).join('. '))) };
  };

/** For the secrets that the add-on is to have, and those that it had. */
export function hiderFor(addon: Addon | undefined, release?: Release): (text: string) => string {
  const at = (values: unknown, path: string): unknown =>
    keysOf(path).reduce((inner, key) => (isMap(inner) ? inner[key] : undefined), values);
  const secrets = (addon?.secretPaths ?? []).flatMap((path) => [at(addon?.values, path), at(release?.values, path)]);
  return hiderOf(secrets.filter((secret) => typeof secret === 'string'));
}
