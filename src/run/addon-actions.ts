import { compareCrds, whyNotEstablished } from '../addons/crds.ts';
import { inspectRelease } from '../addons/drift.ts';
import { evidenceIn } from '../addons/evidence.ts';
import type { Helm } from '../addons/helm.ts';
import { adoptKept, dropPrivilege } from '../addons/namespaces.ts';
import { objectsIn } from '../addons/objects.ts';
import { hiderFor } from '../addons/observe.ts';
import { type Release, readReleases } from '../addons/releases.ts';
import { ensureReloader, refreshFiles, reloads, withRunningPod } from '../addons/reload.ts';
import { type Addon, addonsOf } from '../desired/addons/addon.ts';
import { privilegedNamespace } from '../desired/addons/workload.ts';
import { GarboardError } from '../errors/error.ts';
import { hasEveryHost } from '../plan/objects/addons.ts';
import { imageName } from '../versions/software.ts';
import { applyObjects, onApi } from './api-actions.ts';
import type { StepContext } from './context.ts';
import { awaitInStep } from './step-wait.ts';

function helmOf({ world }: StepContext): Helm {
  if (!world.charts) throw new Error('a step needs Helm, and this run has none');
  return world.charts.helm;
}

function addonOf({ site }: StepContext, name: string): Addon {
  const addon = addonsOf(site).find((each) => each.name === name);
  if (!addon) throw new Error(`the site has no add-on ${name}`);
  return addon;
}

const releaseOf = async ({ observer }: StepContext, name: string): Promise<Release | undefined> =>
  (await observer.viaApi(({ any }) => readReleases(any))).find((release) => release.name === name);

/** Not with Helm's own `--atomic`, which would delete the pods that show the cause. */
export async function installAddon(context: StepContext, name: string): Promise<void> {
  const { observer, step, emit } = context;
  const former = await releaseOf(context, name);
  const [helm, addon] = [helmOf(context), withRunningPod(addonOf(context, name), former)];
  const undo = async (release: Release): Promise<void> => {
    emit({ type: 'step-waiting', step, reason: `its last Helm revision is ${release.status}; rolling it back` });
    await helm.undo(release, await observer.kubeconfig(), addon.seconds);
  };
  await prepareNamespace(context, addon);
  const isUpgrade = former?.good !== undefined;
  // Helm takes no upgrade of what a killed run left pending. It does of a failed rollback, for which this may be the cure.
  if (former && former.status !== 'deployed') await (isUpgrade ? undo(former).catch(leaveToHelm) : undo(former));
  const hasNewCrds = await applyCrds(context, addon, isUpgrade);
  if (!isUpgrade) {
    const objects = objectsIn((await helm.render(addon, {}).catch(leaveToHelm)) ?? '');
    await observer.viaApi(({ any }) => adoptKept(any, addon, objects));
  }
  await prepareReload(context, addon);
  try {
    await helm.install(addon, await observer.kubeconfig());
  } catch (error) {
    if (!isHelmFailure(error)) throw error;
    const release = await releaseOf(context, name);
    if (!release || release.status === 'deployed')
      throw failure(addon, `${error.message}, and changed nothing${hasNewCrds ? ' but its CRDs' : ''}`, [
        error.evidence,
      ]);
    const evidence = [error.evidence, await evidenceFor(context, addon)];
    const outcome = await undo(release).then(
      () => (release.good === undefined ? 'It was uninstalled' : 'It was rolled back to its previous revision'),
      (second: unknown) => {
        if (!isHelmFailure(second)) throw second;
        evidence.push(second.evidence);
        return 'The rollback failed too';
      },
    );
    throw failure(
      addon,
      `the add-on ${name} failed. ${outcome}${hasNewCrds ? '. Its new CRDs were kept' : ''}`,
      evidence,
    );
  }
  // Helm's upgrade leaves the edits to a custom resource.
  if (isUpgrade && observer.latest?.addons?.installed[name]?.drift.length) await undoDrift(context, name);
  // Helm lets a rolling update end with some pods still to come.
  await settle(context, addon);
}

async function prepareNamespace(context: StepContext, { namespace, privileged }: Addon): Promise<void> {
  if (privileged) await applyObjects(context, [privilegedNamespace(namespace)]);
  else if (!addonsOf(context.site).some((other) => other.privileged && other.namespace === namespace))
    await context.observer.viaApi(({ any }) => dropPrivilege(any, namespace));
}

/** Returns whether any has changed. They are never rolled back, since objects may be stored in the new form at once. */
async function applyCrds(context: StepContext, addon: Addon, isUpgrade: boolean): Promise<boolean> {
  const reading = helmOf(context).crdsOf(addon, isUpgrade);
  const crds = (await (isUpgrade ? reading : reading.catch(leaveToHelm))) ?? [];
  const { changes } = await context.observer.viaApi(({ any }) => compareCrds(any, addon, crds, isUpgrade));
  const objects = changes.map(({ object }) => object);
  for (const object of objects)
    await context.observer.viaApi(({ any }) => any.apply(object, addon.namespace, 'really'));
  await onApi(context, { goal: `the CRDs of the add-on ${addon.name}` }, ({ any }) => whyNotEstablished(any, objects));
  return objects.length > 0;
}

/** Before the configuration changes, so that a run that is killed in between skips no reload. */
async function prepareReload(context: StepContext, addon: Addon): Promise<void> {
  const { latest } = context.observer;
  if (!reloads(addon)) return;
  const image = imageName('busybox', latest?.cluster?.record?.versions.busybox ?? '');
  await onApi(context, { goal: "Prometheus's reloader" }, async ({ any }) => {
    const reason = await ensureReloader(any, image);
    return hasEveryHost(latest) ? reason : undefined;
  });
}

/** A new revision would run the chart's hooks, and would not repair a custom resource. */
export async function repairAddon(context: StepContext, name: string): Promise<void> {
  const addon = addonOf(context, name);
  await prepareReload(context, addon);
  await undoDrift(context, name);
  await settle(context, addon);
}

async function undoDrift(context: StepContext, name: string): Promise<void> {
  const release = await releaseOf(context, name);
  await context.observer.viaApi(async ({ any }) => {
    if (!release) return;
    for (const { object } of (await inspectRelease(any, release)).drift)
      await any.apply(object, release.namespace, 'really');
  });
}

async function settle(context: StepContext, addon: Addon): Promise<void> {
  const { observer, world } = context;
  if (reloads(addon)) await observer.viaApi(({ any }) => refreshFiles(any, world.now()));
  context.settledAddons.add(addon.name);
  await awaitAddon(context, addon.name);
}

export async function awaitAddon(context: StepContext, name: string): Promise<void> {
  const addon = addonOf(context, name);
  const release = await releaseOf(context, name);
  if (!release || !hasEveryHost(context.observer.latest)) return;
  await awaitInStep(context, { goal: `the add-on ${name}`, seconds: addon.seconds, pauseMs: 1000 }, () =>
    context.observer.viaApi(async ({ any }) => (await inspectRelease(any, release)).unready),
  ).catch(async (error: unknown) => {
    if (!(error instanceof GarboardError) || error.code !== 'timeout') throw error;
    throw failure(addon, error.message, [await evidenceFor(context, addon)]);
  });
}

export async function removeAddon(context: StepContext, name: string): Promise<void> {
  const release = await releaseOf(context, name);
  if (release)
    await helmOf(context).uninstall(release, await context.observer.kubeconfig(), context.site.timeouts.wait);
}

const isHelmFailure = (error: unknown): error is GarboardError =>
  error instanceof GarboardError && error.code === 'helm-failed';

/** Some charts render only with the cluster in sight. The install tells of any that is really broken. */
function leaveToHelm(error: unknown): undefined {
  if (!isHelmFailure(error)) throw error;
}

const evidenceFor = ({ observer }: StepContext, { namespace }: Addon): Promise<string> =>
  observer.viaApi(({ any }) => evidenceIn(any, namespace)).catch(() => '');

const failure = (addon: Addon, message: string, evidence: (string | undefined)[]): GarboardError =>
  new GarboardError('addon-failed', message, {
    fix: 'Correct the add-on, or give it a longer timeout, and apply again.',
    evidence: hiderFor(addon)(evidence.filter(Boolean).join('\n')),
  });
