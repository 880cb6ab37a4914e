import { CONTROL_PLANE_TAINT } from '../../render/node.ts';
import type { Origin } from '../core/setting.ts';
import type { Draft } from '../write/draft.ts';

/** Whether a control-plane Node with these taints is a worker too. garboard owns that taint, and gives it one effect. */
export function takesWorkloads(draft: Draft, taints: { key?: string; effect?: string }[], from: Origin): boolean {
  const effects = taints.flatMap(({ key, effect }) => (key === CONTROL_PLANE_TAINT.key ? [effect] : []));
  const isWorker = effects.every((effect) => effect === 'PreferNoSchedule');
  if (isWorker && effects.length > 0)
    draft.report.add(
      'changed',
      from,
      `pods may run on this Node, so it is a worker too, and loses ${CONTROL_PLANE_TAINT.key}:PreferNoSchedule at adopt --finish. To keep the preference, give it a taint with a key of your own`,
    );
  else if (effects.includes('NoExecute'))
    draft.report.add(
      'changed',
      from,
      `after adopt --finish, ${CONTROL_PLANE_TAINT.key} has only the effect NoSchedule`,
    );
  return isWorker;
}
