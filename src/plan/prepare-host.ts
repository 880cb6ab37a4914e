import { RENEW_BEFORE_MS } from '../cluster/keys.ts';
import { ETCD_TOOLS, NODE_TOOLS, OS_PACKAGES, type OsTool } from '../cluster/node-needs.ts';
import type { FileState } from '../cluster/observed.ts';
import { isNode } from '../cluster/roles.ts';
import type { UnitName } from '../cluster/units.ts';
import type { DesiredFile, DesiredHost } from '../render/desired.ts';
import type { RoundBuilder, StepId } from './round-builder.ts';
import type { LiveHost } from './situation.ts';
import type { FileChange } from './step.ts';
import { count } from './words.ts';

export interface PreparedHost {
  host: LiveHost;
  desired: DesiredHost;
  /** Every file that differs, by path. */
  changes: Map<string, FileChange>;
  /** The steps that come before any unit of the host. */
  steps: StepId[];
}

/** Packages, kernel settings, binaries and files: all that interrupts nothing. */
export function prepareHost(host: LiveHost, desired: DesiredHost, now: number, round: RoundBuilder): PreparedHost {
  const changes = diffFiles(desired, host.state.files, now);
  const packages = planPackages(host, round);
  const { kernelGaps } = host.state;
  const kernel =
    isNode(host) && kernelGaps.length > 0
      ? round.add({
          verb: 'kernel',
          host: host.name,
          summary: `set up the kernel: ${kernelGaps.join(', ')}`,
          action: { kind: 'tune-kernel' },
          needs: [packages],
        })
      : undefined;
  return {
    host,
    desired,
    changes,
    steps: [packages, kernel, ...(changes.size > 0 ? planFiles(host, desired, changes, round) : [])],
  };
}

export function missingToolsOf(host: LiveHost): OsTool[] {
  return host.state.missingTools.filter((tool) => (isNode(host) ? NODE_TOOLS : ETCD_TOOLS).includes(tool));
}

/** A unit that has once been healthy takes its own files with its restart, so that they can be put back. */
export const isEstablished = (host: LiveHost, unit: UnitName): boolean =>
  host.state.units[unit]?.healthyWith !== undefined;

function planPackages(host: LiveHost, round: RoundBuilder): StepId {
  const tools = missingToolsOf(host);
  const manager = host.state.facts.packageManager;
  if (tools.length === 0 || !manager) return undefined;
  const summary = `install with ${manager}: ${tools.map((tool) => OS_PACKAGES[tool][manager]).join(', ')}`;
  return round.add({
    verb: 'packages',
    host: host.name,
    summary,
    action: { kind: 'install-packages', manager, tools },
  });
}

function planFiles(
  host: LiveHost,
  desired: DesiredHost,
  changes: Map<string, FileChange>,
  round: RoundBuilder,
): StepId[] {
  const heldBack = new Set(
    desired.units.filter(({ name }) => isEstablished(host, name)).flatMap(({ ownInputs }) => ownInputs),
  );
  const now = [...changes.values()].filter(({ file }) => !heldBack.has(file.path));
  if (now.length === 0) return [];
  const plan = (
    kind: 'push-artifacts' | 'write-files',
    verb: string,
    summary: string,
    chosen: FileChange[],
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
    });
  };
  const artifacts = now.filter(({ file }) => file.content.kind === 'artifact');
  const others = now.filter(({ file }) => file.content.kind !== 'artifact');
  return [
    plan(
      'push-artifacts',
      'artifacts',
      `copy ${count(artifacts.length, 'binary or image', 'binaries and images')}`,
      artifacts,
    ),
    plan('write-files', 'files', `write ${count(others.length, 'file')}`, others),
  ];
}

export function driftNote(changes: FileChange[]): string {
  const drifted = changes.filter(({ reason }) => reason === 'edited' || reason === 'deleted');
  return drifted.length === 0
    ? ''
    : ` (drift: ${drifted.map(({ file, reason }) => `${file.path} was ${reason}`).join(', ')})`;
}

// Most hosts are the same in every round of a forecast, and need comparing only once.
const matching = new WeakMap<Record<string, FileState>, { desired: DesiredHost; until: number }>();

export function diffFiles(
  desired: DesiredHost,
  observed: Record<string, FileState>,
  now: number,
): Map<string, FileChange> {
  const changes = new Map<string, FileChange>();
  const known = matching.get(observed);
  if (known?.desired === desired && now <= known.until) return changes;
  let soonest = Number.POSITIVE_INFINITY;
  for (const file of desired.files.values()) {
    const state = observed[file.path];
    const reason = whyWrite(file, state, now);
    if (reason) changes.set(file.path, { file, reason, before: state?.text });
    soonest = Math.min(soonest, state?.expires ?? soonest);
  }
  if (changes.size === 0) matching.set(observed, { desired, until: soonest - RENEW_BEFORE_MS });
  if (changes.size === 0 || changes.size === desired.files.size) return changes;
  // A certificate and its key share a recipe, and are only good together.
  const recipes = new Set([...changes.values()].map(({ file }) => file.recipe));
  for (const file of desired.files.values()) {
    if (recipes.has(file.recipe) && !changes.has(file.path)) changes.set(file.path, { file, reason: 'changed' });
  }
  return changes;
}

function whyWrite(file: DesiredFile, state: FileState | undefined, now: number): FileChange['reason'] | undefined {
  if (!state) return 'new';
  if (state.condition !== 'intact') return state.condition;
  if (state.recipe !== file.recipe) return 'changed';
  return state.expires !== undefined && state.expires - now < RENEW_BEFORE_MS ? 'expiring' : undefined;
}
