import { GarboardError } from '../errors/error.ts';
import { unique } from '../util/lists.ts';
import { COMPANIONS, needsOf, supports } from './minors.ts';
import { resolveVersions } from './resolve.ts';
import { type HeldVersions, SOFTWARE, type Software, type SourceName, type Versions } from './software.ts';
import { compareMinors, compareVersions, movedBetween, nextUpgradeStep, type Route } from './upgrade-path.ts';

export interface BundleInputs {
  pinned: { kubernetes: string } & Partial<Versions>;
  source: SourceName;
  via: readonly string[];
  locked: Partial<Versions>;
  /** Every version that the lock file has a digest of. */
  recorded: Partial<Record<Software, string[]>>;
  /** What the operator says that the cluster runs. */
  upgradeFrom?: Partial<Versions>;
}

/** The versions that a bundle must hold: those that `apply` would end at, and before an upgrade, all on the way. */
export function versionsToBundle(inputs: BundleInputs): HeldVersions {
  const { pinned, source, locked, upgradeFrom } = inputs;
  const start =
    upgradeFrom &&
    resolveVersions({
      pinned: { kubernetes: pinned.kubernetes, ...upgradeFrom },
      locked: { ...pinned, ...locked },
      source,
    });
  const target = resolveVersions({ pinned, running: start, locked, source });
  const path = start ? upgradePath(start, target, inputs) : [];
  const held = SOFTWARE.map((component) => {
    const others = [
      ...path.map((each) => each[component]),
      ...(start ? intermediateVersionsBefore(component, start, target, inputs) : []),
    ];
    return [component, unique([target[component], ...others.sort(compareVersions).reverse()])];
  });
  return Object.fromEntries(held) as HeldVersions;
}

function pathBetween(start: Versions, target: Versions, route: Route): Versions[] {
  const next = nextUpgradeStep(start, target, route);
  return [start, ...(next ? pathBetween(next, target, route) : [])];
}

function upgradePath(start: Versions, target: Versions, route: Route): Versions[] {
  const goesBack = compareMinors(start.kubernetes, target.kubernetes) > 0;
  const path = pathBetween(start, target, route);
  if (!goesBack && path.some((each) => movedBetween(each, target).length === 0)) return path;
  const message = `no upgrade path is known from Kubernetes ${start.kubernetes} to ${target.kubernetes}`;
  throw new GarboardError('no-upgrade-path', message, {
    fix: goesBack
      ? 'Set --upgrade-from to the release that runs now, and versions.kubernetes to the release to upgrade to.'
      : 'List a patch release of each intermediate Kubernetes minor version in upgrade.via, or upgrade in smaller steps.',
  });
}

/** Making a bundle moves the lock file ahead of the cluster, which may so still run an earlier version from it. */
function intermediateVersionsBefore(
  component: Software,
  start: Versions,
  target: Versions,
  inputs: BundleInputs,
): string[] {
  const companion = COMPANIONS.find((each) => each === component);
  if (!companion || inputs.upgradeFrom?.[companion]) return [];
  return (inputs.recorded[companion] ?? [])
    .filter((earlier) => supports(needsOf(start.kubernetes), companion, earlier))
    .flatMap((earlier) =>
      pathBetween({ ...start, [companion]: earlier }, target, inputs)
        .map((each) => each[companion])
        .filter((version) => version !== earlier),
    );
}
