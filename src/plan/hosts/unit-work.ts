import { FORM_NAMES } from '../../cluster/adoption.ts';
import type { UnitState } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { unitNamed } from '../../desired/units.ts';
import type { DesiredHost } from '../../render/desired.ts';
import { lastPerObject } from '../../util/memo.ts';
import type { LiveHost } from '../core/context.ts';
import { predecessorOf } from '../core/predecessors.ts';
import type { StepSpec } from '../core/round-builder.ts';
import type { FileChange, RunUnit } from '../core/step.ts';
import type { PreparedHost } from './prepare-host.ts';

export interface UnitWork extends StepSpec {
  action: RunUnit;
  /** The unit runs and does not serve, so its restart need not wait for other hosts. */
  revives: boolean;
}

/** What one unit of one host needs, if anything. Its place among the other steps is the caller's to decide. */
export function unitWork(prepared: PreparedHost, name: UnitName): UnitWork | undefined {
  const { host, desired, changes } = prepared;
  const unit = desired.units.find((candidate) => candidate.name === name);
  if (!unit) return undefined;
  const state = host.state.units[name];
  const changed = changes.size === 0 ? [] : unit.inputs.filter((path) => changes.has(path));
  // The daemon restarts it only while no run has the lock.
  const showsOld = (state?.shownUntil ?? Number.POSITIVE_INFINITY) < prepared.renewBy;
  const outdated = changed.length > 0 || state?.startedWith !== unit.digest || showsOld;
  const fault = state?.active && isEstablished(host, name) ? faultOf(prepared, name, state) : undefined;
  if (!outdated && !fault && state.active && state.enabled && state.healthy && state.healthyWith === unit.digest)
    return undefined;

  const active = state?.active === true;
  const established = isEstablished(host, name);
  const reloads =
    active &&
    !fault &&
    state.startedWith !== undefined &&
    changed.length > 0 &&
    changed.every((path) => unit.reloads.includes(path));
  const how = outdated || fault ? (reloads ? 'reload' : 'restart') : active && state.enabled ? 'await' : 'start';
  const own = established ? unit.ownInputs.flatMap((path) => changes.get(path) ?? []).filter(canWait) : [];
  const replaces = predecessorOf(host.state, name);
  const verb = replaces ? 'adopt' : how === 'restart' && !active ? 'start' : how;
  const stopped = how === 'start' && established ? ` (drift: it is ${active ? 'disabled' : 'stopped'})` : '';
  return {
    verb: `${verb}:${name}`,
    host: host.name,
    summary: replaces
      ? `move ${name} from kubeadm's ${FORM_NAMES[replaces]} to garboard's unit`
      : how === 'await'
        ? `wait for ${name} to be healthy`
        : `${verb} ${name}${fault ? ` (${fault})` : showsOld ? ' (for its renewed certificate)' : stopped}${driftNote(own)}`,
    needs: prepared.steps,
    revives: fault !== undefined && !outdated,
    action: {
      kind: 'run-unit',
      unit: name,
      how,
      interrupts: (outdated || fault !== undefined) && active,
      changes: own,
      digest: unit.digest,
      keep: unit.ownInputs,
      ...(replaces && { replaces }),
      canRollBack: prepared.canGoBack && established && state?.healthyWith !== unit.digest,
    },
  };
}

const needsWork = lastPerObject(
  (host: LiveHost, desired: DesiredHost, renewBy: number, lacksNode: boolean): boolean => {
    const unchanged = { host, desired, renewBy, lacksNode, changes: new Map(), steps: [], canGoBack: false };
    return desired.units.some(({ name }) => unitWork(unchanged, name));
  },
);

/** No file differs and no unit needs anything, as on most hosts in most rounds. */
export const isAtRest = ({ host, desired, changes, renewBy, lacksNode }: PreparedHost): boolean =>
  changes.size === 0 && !needsWork(host, desired, renewBy, lacksNode);

/** What only a restart cures in a unit that runs. */
function faultOf({ lacksNode }: PreparedHost, name: UnitName, { hung, healthy }: UnitState): string | undefined {
  const { restartsWhen = 'hung' } = unitNamed(name);
  if (hung && restartsWhen !== 'never') return 'it is hung';
  if (!healthy && restartsWhen === 'unhealthy') return 'it fails its health check';
  return name === 'kubelet' && lacksNode ? 'its Node was deleted' : undefined;
}

/** An expired certificate cannot wait for its unit's restart: without it nothing could tell when that is safe. */
export const canWait = ({ reason }: FileChange): boolean => reason !== 'expired';

/** A unit that has once been healthy takes its own files with its restart, so that they can be rolled back. */
export const isEstablished = (host: LiveHost, unit: UnitName): boolean =>
  host.state.units[unit]?.healthyWith !== undefined;

export function driftNote(changes: FileChange[]): string {
  const drifted = changes.filter(({ reason }) => reason === 'edited' || reason === 'deleted');
  return drifted.length === 0
    ? ''
    : ` (drift: ${drifted.map(({ file, reason }) => `${file.path} was ${reason}`).join(', ')})`;
}
