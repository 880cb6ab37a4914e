import { isRestartedBy } from '../../cluster/pods.ts';
import { namesOf } from '../../util/compare.ts';
import { absentNamesOf, missedBy } from '../core/absence.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { consentOf, guardPods } from '../core/pod-data.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';
import { runsCurrentFiles } from '../hosts/desired-state.ts';
import { planRecords } from '../record/records.ts';

/** The ordinary phases have given a host that is back its files and versions. That leaves its pods, and the record. */
export function planCatchUp(context: PlanContext, round: RoundBuilder): void {
  const { record, observed, live, inScope } = context;
  if (!record?.behind || !observed.api) return;
  const back = live.filter((host) => missedBy(context, host.name) && inScope(host) && runsCurrentFiles(context, host));
  if (back.length === 0) return;
  const restarted = round.addInOrder(
    back.filter(({ name }) => missedBy(context, name)?.hasOldPods).map((host) => restartStep(context, round, host)),
  );
  const left = record.behind.filter(({ name }) => !back.some((host) => host.name === name));
  planRecords(context, round, {
    change: { behind: left.length > 0 ? left : undefined },
    summary: `record that ${namesOf(back)} ${back.length > 1 ? 'have' : 'has'} caught up`,
    after: [restarted],
  });
}

/** The rotation's `restart-pods` covered these pods too. Consent to lose their data is asked for now. */
function restartStep(context: PlanContext, round: RoundBuilder, { name }: LiveHost): StepSpec {
  const scope = { node: name, absent: absentNamesOf(context) };
  return {
    verb: 'restart-pods',
    host: name,
    summary: 'restart the pods that use the API, which a rotation could not restart here',
    action: { kind: 'restart-pods', consent: consentOf(context), ...scope },
    allow: guardPods(context, round, `restarting the pods on ${name}`, (pod) => isRestartedBy(scope, pod)),
  };
}
