import { PROXY_DAEMON_SET, PROXY_LABEL } from '../../cluster/adoption.ts';
import { type KubeObject, objectKey } from '../../cluster/observed.ts';
import { merged } from '../../util/json.ts';
import { withPredecessor } from '../core/predecessors.ts';
import { type Effect, without } from './effect.ts';
import { onNode } from './on-api.ts';
import { onHost } from './on-host.ts';

const BACK = { inPlace: true, active: true, healthy: true };

export const predecessorsNoted = onHost<'note-predecessors'>((_action, { predecessors }) => ({
  predecessors: { units: {}, ...predecessors, isNoted: true },
}));

export const labelledForDaemonSet = onNode<'label-for-daemon-set'>(({ isSelected }, node) => ({
  labels: { ...without(node?.labels ?? {}, [PROXY_LABEL]), ...(isSelected && { [PROXY_LABEL]: '' }) },
}));

export const predecessorBack: Effect<'restore-predecessor' | 'await-predecessor'> = (action, name, next) => {
  const [state, { unit, form }] = [next.hosts[name], action];
  if (!state) return;
  const files = without(state.files, action.kind === 'restore-predecessor' ? action.paths : []);
  next.hosts[name] = withPredecessor({ ...state, files }, unit, { form, ...BACK });
  if (form === 'daemon-set') labelledForDaemonSet({ kind: 'label-for-daemon-set', isSelected: true }, name, next);
};

export const leftToPredecessors = onHost<'leave-to-predecessors'>((_action, { predecessors }) => ({
  record: undefined,
  keysDigest: undefined,
  files: {},
  predecessors: { units: {}, ...predecessors, isNoted: false },
}));

export const daemonSetPatched: Effect<'patch-daemon-set'> = ({ patch }, _name, { api }) => {
  const key = objectKey(PROXY_DAEMON_SET);
  // In a merge patch, null deletes.
  const text = JSON.stringify(merged(api?.objects[key], patch), (_key, value: unknown) => value ?? undefined);
  if (api) api.objects[key] = JSON.parse(text) as KubeObject;
};
