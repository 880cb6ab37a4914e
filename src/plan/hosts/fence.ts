import type { HostState } from '../../cluster/observed.ts';
import type { UnitName } from '../../cluster/units.ts';
import { CONTROL_PLANE_UNITS } from '../../desired/units.ts';
import { holdsFormerData, isOurs, missedRestore, type PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId } from '../core/round-builder.ts';
import { stopStep, unitsInService } from './out-of-service.ts';

/** They keep what they have read from the API, so each must start afresh on restored data. */
const CACHING_UNITS: UnitName[] = [...CONTROL_PLANE_UNITS, 'kubelet', 'kube-proxy'];

/** A host that returns from before a restore is stopped before anything else. Later phases join it again. */
export function planFencing(context: PlanContext, round: RoundBuilder): void {
  const { observed, record } = context;
  for (const [name, state] of Object.entries(observed.hosts)) {
    if (isOurs(context, state) && missedRestore(record, name, state))
      planSetAside(context, round, name, state, [planStop(round, name, state)]);
  }
}

export function planStop(round: RoundBuilder, name: string, state: HostState): StepId {
  const units = unitsInService(state, CACHING_UNITS);
  if (units.length === 0) return undefined;
  return round.add({ ...stopStep('stop', name, units), action: { kind: 'stop-units', units, abruptly: true } });
}

export function planSetAside(
  { record, site }: PlanContext,
  round: RoundBuilder,
  name: string,
  state: HostState,
  needs: StepId[],
): StepId {
  if (!holdsFormerData(record, state)) return undefined;
  return round.add({
    verb: 'set-aside-former',
    host: name,
    summary: `stop etcd, and move the data from before the restore aside in ${site.etcd.dataDir}`,
    action: { kind: 'set-aside-etcd-data' },
    needs,
  });
}
