import { type ApiState, type NodeState, type Observed, objectKey } from '../../cluster/observed.ts';
import { SERVED } from '../../cluster/served.ts';
import { availableDnsReplicas, DNS_DEPLOYMENT } from '../../components/index.ts';
import { withLabelsAndTaints } from '../../render/node.ts';
import type { Action, ActionOf } from '../core/step.ts';
import { addonsAfter } from '../objects/addons.ts';
import { changed, type Effect, without } from './effect.ts';

const apiOf = (next: Observed): ApiState => (next.api ??= { nodes: {}, objects: {} });

const NEW_NODE: NodeState = { ready: false, kubeletVersion: '', labels: {}, taintKeys: [] };

/** An effect on the Node of the step's host, which exists from then on. */
export const onNode =
  <Kind extends Action['kind']>(
    change: (action: ActionOf<Kind>, node: NodeState | undefined) => Partial<NodeState>,
  ): Effect<Kind> =>
  (action, name, next) => {
    const { nodes } = apiOf(next);
    nodes[name] = changed(changed(NEW_NODE, nodes[name] ?? {}), change(action, nodes[name]));
  };

export const nodeLabelled = onNode<'label-node'>(({ labelsAndTaints }, node) => ({
  ...withLabelsAndTaints(node, labelsAndTaints),
  cordonedBy: node?.cordonedBy === 'operator' ? 'operator' : undefined,
  drained: false,
  hasDrainNotes: false,
}));

export const nodeDeleted: Effect<'delete-node'> = (_action, name, next) => {
  delete apiOf(next).nodes[name];
};

export const objectsApplied: Effect<'apply-objects'> = (action, _name, next) => {
  const { objects } = apiOf(next);
  for (const object of action.objects) objects[objectKey(object)] = { ...objects[objectKey(object)], ...object };
};

export const objectDeleted: Effect<'delete-object'> = ({ ref }, _name, next) => {
  const api = apiOf(next);
  delete api.objects[objectKey(ref)];
  if (api.served) api.served = without(api.served, [ref.metadata.name.replace(SERVED.prefix, '')]);
};

export const dnsAvailable: Effect<'await-dns' | 'renew-dns'> = ({ replicas }, _name, next) => {
  const [{ objects }, key] = [apiOf(next), objectKey(DNS_DEPLOYMENT)];
  const availableReplicas = Math.max(replicas, availableDnsReplicas(objects[key]));
  objects[key] = { ...DNS_DEPLOYMENT, ...objects[key], status: { availableReplicas } };
};

export const addonChanged: Effect<'install-addon' | 'repair-addon' | 'await-addon' | 'remove-addon'> = (
  action,
  _name,
  next,
) => {
  next.addons = addonsAfter(next, action);
};
