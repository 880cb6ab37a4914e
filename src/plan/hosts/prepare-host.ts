import { renewalMarginOf } from '../../cluster/keys.ts';
import type { FileState, HostState } from '../../cluster/observed.ts';
import type { OsPackage } from '../../cluster/packages.ts';
import { BIN } from '../../cluster/paths.ts';
import type { UnitName } from '../../cluster/units.ts';
import { kernelGapsOf, missingPackagesOf } from '../../desired/needs.ts';
import type { DesiredFile, DesiredHost } from '../../render/desired.ts';
import { versionAt } from '../../render/files.ts';
import { perObject } from '../../util/memo.ts';
import { count } from '../../util/words.ts';
import { missedBy } from '../core/absence.ts';
import { isRestoring, type LiveHost, type PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import type { FileChange } from '../core/step.ts';
import { asInstalled } from './as-installed.ts';
import { desiredStateOf } from './desired-state.ts';
import { planSetup } from './host-setup.ts';
import { canWait, driftNote, isEstablished } from './unit-work.ts';

export interface PreparedHost {
  host: LiveHost;
  desired: DesiredHost;
  /** Every file that differs, by path. */
  changes: Map<string, FileChange>;
  /** The steps that come before any unit of the host. */
  steps: StepId[];
  /** The step that applies the site's own settings, once that is planned. */
  settings?: StepId;
  /** False in a restore, and after a missed rotation: the former files may name another version, or a CA that is trusted no more. */
  canGoBack: boolean;
  /** The API answers, and has no Node of this name. */
  lacksNode: boolean;
  /** A certificate that ends before this is the run's to renew. */
  renewBy: number;
}

/** Packages, kernel settings, binaries and files: all that interrupts nothing. */
export function prepareHost(host: LiveHost, context: PlanContext, round: RoundBuilder): PreparedHost {
  const rendered = desiredStateOf(context)(host);
  const { keepsInstalled } = context;
  const desired = keepsInstalled ? asInstalled(rendered, host.state) : rendered;
  const changes = keepsInstalled ? new Map<string, FileChange>() : diffFiles(desired, host.state.files, context);
  const packages = keepsInstalled ? undefined : planPackages(context, host, round);
  const kernelGaps = kernelGapsOf(context.site, host, host.state);
  const kernel =
    kernelGaps.length > 0
      ? round.add({
          verb: 'kernel',
          host: host.name,
          summary: `set up the kernel: ${kernelGaps.join(', ')}`,
          action: { kind: 'tune-kernel', gaps: kernelGaps },
          needs: [packages],
        })
      : undefined;
  const prepared = {
    host,
    desired,
    changes,
    canGoBack: !isRestoring(context) && !missedBy(context, host.name)?.authority,
    renewBy: renewalTimeOf(context),
    lacksNode: context.observed.api !== undefined && !context.observed.api.nodes[host.name],
    steps: [packages, kernel, ...(changes.size > 0 ? planFiles(host, desired, changes, round) : [])],
  };
  prepared.steps.push(...planSetup(prepared, round));
  return prepared;
}

/** The version that a unit's program has on a host, as its link tells. */
export function linkedVersion(state: HostState, unit: UnitName): string | undefined {
  return versionAt(state.files[`${BIN}/${unit}`]?.text);
}

export const planPackages = (context: PlanContext, host: LiveHost, round: RoundBuilder): StepId =>
  round.addInOrder([
    installStep('packages', host, missingPackagesOf(context.site, host, host.state, context.observed.bundled)),
  ]);

export function installStep(verb: string, { name, state }: LiveHost, packages: OsPackage[]): StepSpec | undefined {
  const { packageManager: manager, system = 'unknown', arch = 'amd64' } = state.facts;
  if (packages.length === 0 || !manager) return undefined;
  const summary = `install with ${manager}: ${packages.map((each) => each[manager]).join(', ')}`;
  return { verb, host: name, summary, action: { kind: 'install-packages', manager, packages, system, arch } };
}

export function planFiles(
  host: LiveHost,
  desired: DesiredHost,
  changes: Map<string, FileChange>,
  round: RoundBuilder,
): StepId[] {
  const established = desired.units.filter(({ name }) => isEstablished(host, name));
  const isHeldBack = (change: FileChange): boolean =>
    canWait(change) && established.some(({ ownInputs }) => ownInputs.includes(change.file.path));
  const now = [...changes.values()].filter(
    (change) => !isHeldBack(change) && !desired.settings?.files[change.file.path],
  );
  if (now.length === 0) return [];
  const plan = (
    kind: 'push-artifacts' | 'write-files',
    verb: string,
    summary: string,
    chosen: FileChange[],
    after?: StepId,
  ): StepId => {
    if (chosen.length === 0) return undefined;
    const paths = new Set(chosen.map(({ file }) => file.path));
    const readers = desired.units
      .filter(({ inputs }) => inputs.some((path) => paths.has(path)))
      .map(({ name }) => name);
    return round.add({
      verb,
      host: host.name,
      summary: summary + driftNote(chosen),
      action: { kind, changes: chosen, readers },
      needs: [after],
    });
  };
  const artifacts = now.filter(({ file }) => file.content.kind === 'artifact');
  const others = now.filter(({ file }) => file.content.kind !== 'artifact');
  const summary = `copy ${count(artifacts.length, 'binary or image', 'binaries and images')}`;
  const pushed = plan('push-artifacts', 'artifacts', summary, artifacts);
  // A link that is in use must not point at a binary that has yet to arrive.
  const movesLink = others.some(({ file, reason }) => file.content.kind === 'link' && reason === 'changed');
  return [
    pushed,
    plan('write-files', 'files', `write ${count(others.length, 'file')}`, others, movesLink ? pushed : undefined),
  ];
}

export const renewalTimeOf = ({ observed, site }: Pick<PlanContext, 'observed' | 'site'>): number =>
  observed.now + renewalMarginOf(site.pki.certificateLifetime);

// Most hosts are the same in every round of a forecast, and need comparing only once.
const matching = new WeakMap<Record<string, FileState>, { desired: DesiredHost; soonest: number }>();

export function diffFiles(
  desired: DesiredHost,
  states: Record<string, FileState>,
  context: Pick<PlanContext, 'observed' | 'site'>,
): Map<string, FileChange> {
  const [now, renewBy] = [context.observed.now, renewalTimeOf(context)];
  const changes = new Map<string, FileChange>();
  const known = matching.get(states);
  if (known?.desired === desired && renewBy <= known.soonest) return changes;
  let soonest = Number.POSITIVE_INFINITY;
  for (const file of desired.files.values()) {
    const state = states[file.path];
    const reason = whyWrite(file, state, now, renewBy);
    if (reason) changes.set(file.path, { file, reason, before: state?.text });
    soonest = Math.min(soonest, state?.expires ?? soonest);
  }
  if (changes.size === 0) matching.set(states, { desired, soonest });
  if (changes.size === 0) return changes;
  for (const pair of pairsOf(desired)) {
    const due = pair.filter(({ path }) => changes.has(path));
    const hasExpired = due.some(({ path }) => changes.get(path)?.reason === 'expired');
    for (const file of due.length > 0 ? pair : []) {
      const change = changes.get(file.path) ?? { file, reason: 'changed' };
      changes.set(file.path, hasExpired ? { ...change, reason: 'expired' } : change);
    }
  }
  return changes;
}

/** A certificate and its key share a recipe, and are only good together. */
const pairsOf = perObject(({ files }: DesiredHost) => {
  const all = [...files.values()];
  return all
    .filter(({ content }) => content.kind === 'private-key')
    .map((key) => all.filter(({ recipe }) => recipe === key.recipe));
});

function whyWrite(
  file: DesiredFile,
  state: FileState | undefined,
  now: number,
  renewBy: number,
): FileChange['reason'] | undefined {
  if (!state) return 'new';
  const { condition, recipe, expires = Number.POSITIVE_INFINITY } = state;
  if (condition !== 'intact') return condition;
  if (expires <= now) return 'expired';
  if (recipe !== file.recipe) return 'changed';
  return expires < renewBy ? 'expiring' : undefined;
}
