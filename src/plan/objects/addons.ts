import { type AddonsState, CRD_OWNER, type InstalledAddon, type WantedAddon } from '../../cluster/addons.ts';
import type { Observed } from '../../cluster/observed.ts';
import { type Addon, addonsOf, describeSource } from '../../desired/addons/addon.ts';
import { baseAddonsOf, networkAddonOf } from '../../desired/addons/presets.ts';
import { unique } from '../../util/lists.ts';
import type { PlanContext } from '../core/context.ts';
import { POD_DATA_WAIVER } from '../core/pod-data.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import type { Action } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { mayLackServices } from './dns.ts';

/** A late phase of `apply`, so that no chart can hold up a repair. */
export function planAddons(context: PlanContext, round: RoundBuilder): void {
  const { site, observed, limit } = context;
  if (observed.errors.addons) round.warnings.push(`Add-ons are skipped in this run: ${observed.errors.addons}`);
  if (lacksPodNetwork(context) && !networkAddonOf(site))
    return void round.warnings.push(
      'No Node will be Ready until you install a pod network. Add-ons are installed after that.',
    );
  if (mayLackServices(context) && site.network.driver !== 'cilium' && !site.network.addon)
    round.warnings.push(
      'kube-proxy does not run, so CoreDNS will not be available until something else provides Services. If an add-on does, name it in network.addon.',
    );
  const { installed, wanted } = observed.addons ?? {};
  if (!installed || !wanted || !observed.api || limit) return;
  const addons = addonsOf(site);
  const removed = planRemovals(context, { installed, wanted }, round);
  const first = firstAddonsOf(context);
  // What to wait for, for each add-on: its step, or if it has none, all that it would have waited for.
  const waits = new Map<string, StepId[]>();
  for (const addon of addons.filter(({ name }) => first?.includes(name) ?? true)) {
    const needs = unique([...removed, ...addon.needs.flatMap((name) => waits.get(name) ?? [])]);
    const step = addonStep(context, addon, round);
    waits.set(addon.name, step ? [round.add({ ...step, needs })] : needs);
  }
}

/** The add-ons that go in a round of their own, side by side, while no other could become ready. */
function firstAddonsOf(context: PlanContext): string[] | undefined {
  const { site, observed } = context;
  const { driver, addon } = site.network;
  const lacksServices = mayLackServices(context);
  const lacksOwn = addon !== undefined && observed.addons?.installed[addon]?.status !== 'deployed';
  if (!lacksPodNetwork(context) && !(lacksServices && lacksOwn)) return undefined;
  // The pod network may itself need Services, and unless the site says which add-on provides them, any of its own may.
  const isKnown = !lacksServices || driver === 'cilium' || (driver !== 'none' && addon !== undefined);
  const candidates = isKnown ? [] : addonsOf(site).filter(({ isPreset, needs }) => !isPreset && needs.length === 0);
  return [...baseAddonsOf(site), ...candidates.map(({ name }) => name)];
}

/** Until then, to wait for a Node or a pod is to wait in vain. */
export function lacksPodNetwork({ site, observed: { api, addons } }: PlanContext): boolean {
  if (site.network.driver === 'builtin' || Object.values(api?.nodes ?? {}).some(({ ready }) => ready)) return false;
  return addons?.installed[networkAddonOf(site) ?? '']?.status !== 'deployed';
}

/** They go first, since one that takes their place may want the same ports or names. */
function planRemovals(context: PlanContext, { installed, wanted }: AddonsState, round: RoundBuilder): StepId[] {
  const addons = addonsOf(context.site);
  const leaving = Object.entries(installed)
    .filter(([name, { namespace }]) => !addons.some((addon) => addon.name === name && addon.namespace === namespace))
    .filter(([name]) => !cannotInstall(wanted?.[name]))
    .sort(([, a], [, b]) => b.depth - a.depth);
  for (const [name, { namespace, kept = [], deleteHooks = [] }] of leaving) {
    if (deleteHooks.length > 0)
      round.warnings.push(`Removing the add-on ${name} runs the chart's own ${abridged(deleteHooks)}.`);
    if (wanted?.[name] && kept.some((each) => /^(PersistentVolumeClaim|the claims of \w+) /.test(each)))
      round.warnings.push(
        `The PersistentVolumeClaims of the add-on ${name} stay in ${namespace}. In its new namespace it starts without their data.`,
      );
  }
  const removals = leaving.map(([name, { namespace, kept = [], podData }]) => ({
    verb: `remove-addon:${name}`,
    host: null,
    summary: `remove add-on ${name} from ${namespace} (its claims, volumes, namespaces and CRDs are kept${kept.length > 0 ? `: ${abridged(kept)}` : ''})`,
    action: { kind: 'remove-addon', name } as const,
    allow: checkPresetData(context, `removing the add-on ${name}`, podData, round),
  }));
  return [round.addInOrder(removals)];
}

const MAX_LISTED = 8;

const abridged = (names: string[]): string =>
  names.slice(0, MAX_LISTED).join(', ') + (names.length > MAX_LISTED ? ` and ${names.length - MAX_LISTED} more` : '');

const cannotInstall = (wanted: WantedAddon | undefined): boolean => Boolean(wanted?.isTaken || wanted?.error);

function addonStep(context: PlanContext, addon: Addon, round: RoundBuilder): StepSpec | undefined {
  const { observed } = context;
  const { name, namespace, source } = addon;
  const wanted = observed.addons?.wanted?.[name];
  const found = observed.addons?.installed[name];
  const own = found?.namespace === namespace ? found : undefined;
  const step = (summary: string, action: Action): StepSpec => ({
    // Step ids never change.
    verb: `${action.kind === 'repair-addon' ? 'mend-addon' : action.kind}:${name}`,
    host: null,
    summary,
    action,
  });
  if (!wanted) return undefined;
  round.warnings.push(...warningsAbout(addon, wanted, own));
  // One that cannot be installed in its new namespace stays in the old.
  if (wanted.isTaken || (found && !own && wanted.error)) return undefined;
  if (!own || !wanted.isCurrent) {
    const note = own && own.status !== 'deployed' ? ` (its last revision is ${own.status})` : '';
    const summary = `${own ? 'upgrade' : 'install'} add-on ${name} ${own ? 'to' : 'from'} ${describeSource(source)}${note}`;
    const objects = [...wanted.changes, ...(own?.drift ?? [])];
    const allow = checkPresetData(context, `upgrading the add-on ${name}`, wanted.podDataLost, round);
    return { ...step(summary, { kind: 'install-addon', name, namespace, objects }), allow };
  }
  if (own.drift.length > 0) {
    const drift = own.drift.map(({ object, reason }) => `${object} was ${reason}`).join(', ');
    return step(`repair add-on ${name} (drift: ${drift})`, { kind: 'repair-addon', name, objects: own.drift });
  }
  return own.unready && hasEveryHost(observed)
    ? step(`wait for add-on ${name}: ${own.unready}`, { kind: 'await-addon', name })
    : undefined;
}

function warningsAbout({ name, namespace }: Addon, wanted: WantedAddon, own: InstalledAddon | undefined): string[] {
  const { isTaken, error, isUnread, foreignCrds = [] } = wanted;
  return [
    isTaken &&
      `The add-on ${name} is not installed, since ${namespace} has a Helm release of that name that garboard did not install. Rename one of them.`,
    error && `The add-on ${name} will fail: ${error}`,
    isUnread && "The add-ons' objects are not shown, because charts are not fetched for a plan that is refused.",
    foreignCrds.length > 0 &&
      `The add-on ${name} has a different version of ${abridged(foreignCrds)}, which it did not install and does not change. To let its next upgrade update such a CRD, annotate the CRD with ${CRD_OWNER}=${name}.`,
    own?.unknown && `It is unknown whether the add-on ${name} has drifted: ${own.unknown}`,
  ].flatMap((warning) => warning || []);
}

/** Returns the waivers that the step needs. */
function checkPresetData(
  { allow }: PlanContext,
  what: string,
  workload: string | undefined,
  round: RoundBuilder,
): string[] {
  if (!workload) return [];
  const message = `${what} deletes the pod of ${workload}, whose data is in an emptyDir and would be lost`;
  round.refusals.push(
    ...unlessAllowed(POD_DATA_WAIVER, allow, message, 'Undo the change, or copy the data out first.'),
  );
  return [POD_DATA_WAIVER];
}

/** Why an add-on of the site file is not known to be working, as far as that shows without its chart. */
export function addonProblem({ name, namespace }: Addon, own: InstalledAddon | undefined): string | undefined {
  const unready = (reason: string): string => `the add-on ${name} is not ready: ${reason}`;
  if (!own) return unready('it is not installed');
  if (own.namespace !== namespace) return unready(`it is installed in ${own.namespace}, and not in ${namespace}`);
  if (own.status !== 'deployed') return unready(`its last revision is ${own.status}`);
  if (own.unready) return unready(own.unready);
  return own.unknown && `the state of the add-on ${name} is unknown: ${own.unknown}`;
}

/** Pods on an unreachable or held host would be waited for in vain. */
export const hasEveryHost = (observed: Observed | undefined): boolean =>
  Object.keys(observed?.unreachable ?? {}).length === 0 && !observed?.cluster?.record?.held;

/** Those that the record must list, so that one is still found once the site file has none. */
export function recordedAddons({ site, record, observed }: PlanContext): string[] | undefined {
  const present = observed.addons && observed.api ? Object.keys(observed.addons.installed) : (record?.addons ?? []);
  const names = unique([...addonsOf(site).map(({ name }) => name), ...present]).sort();
  return names.length > 0 ? names : undefined;
}

const HEALTHY: InstalledAddon = { namespace: '', chart: '', status: 'deployed', depth: 0, drift: [] };

/** What is expected of the add-ons once a step has run. */
export function addonsAfter(
  { addons }: Observed,
  action: Extract<Action, { kind: `${string}-addon` }>,
): AddonsState | undefined {
  if (!addons) return undefined;
  const { [action.name]: former, ...others } = addons.installed;
  if (action.kind === 'remove-addon') return { ...addons, installed: others };
  const namespace = action.kind === 'install-addon' ? action.namespace : (former?.namespace ?? '');
  return {
    installed: { ...others, [action.name]: { ...HEALTHY, namespace } },
    wanted: { ...addons.wanted, [action.name]: { isCurrent: true, changes: [] } },
  };
}
