import { PROXY_FENCE, PROXY_LABEL } from '../../cluster/adoption.ts';
import type { PlanContext } from '../core/context.ts';
import { fenceOf, isInPlace, proxyDaemonSetIn, unmovedOn } from '../core/predecessors.ts';
import type { RoundBuilder, StepSpec } from '../core/round-builder.ts';

// kube-proxy's DaemonSet is narrowed to the Nodes with a label, so that taking the label off moves one Node.

const labelStep = (host: string, isSelected: boolean): StepSpec => ({
  verb: isSelected ? 'label-for-daemon-set' : 'unlabel-for-daemon-set',
  host,
  summary: `${isSelected ? 'set' : 'remove'} the Node's label ${PROXY_LABEL}`,
  action: { kind: 'label-for-daemon-set', isSelected },
});

export function planFence({ observed: { api }, live }: PlanContext, round: RoundBuilder): void {
  const daemonSet = proxyDaemonSetIn(api);
  if (!api || !daemonSet || fenceOf(daemonSet) !== undefined) return;
  if (!live.some(({ state }) => unmovedOn(state).includes('kube-proxy'))) return;
  const hasMoved = (name: string): boolean =>
    live.some((host) => host.name === name && !isInPlace(host.state, 'kube-proxy'));
  const needs = Object.entries(api.nodes)
    .filter(([name, { labels }]) => !hasMoved(name) && !(PROXY_LABEL in labels))
    .map(([name]) => round.add(labelStep(name, true)));
  const { updateStrategy = {} } = daemonSet.spec as { updateStrategy?: object };
  // A change of the template would otherwise replace every pod.
  const patch = fencePatch(JSON.stringify(updateStrategy), { type: 'OnDelete', rollingUpdate: null }, '');
  const summary = 'limit the DaemonSet kube-proxy to the Nodes with that label';
  round.add({ verb: 'fence-daemon-set', host: null, summary, action: { kind: 'patch-daemon-set', patch }, needs });
}

/** Puts the DaemonSet back as it was, and then takes the labels off. */
export function planUnfence({ observed: { api } }: PlanContext, round: RoundBuilder): void {
  const former = fenceOf(proxyDaemonSetIn(api));
  const restored = round.addInOrder([
    former !== undefined && {
      verb: 'unfence-daemon-set',
      host: null,
      summary: 'let the DaemonSet kube-proxy run on every Node again',
      action: { kind: 'patch-daemon-set', patch: fencePatch(null, JSON.parse(former), null) },
    },
  ]);
  for (const [name, { labels }] of Object.entries(api?.nodes ?? {}))
    if (PROXY_LABEL in labels) round.add(labelStep(name, false), [restored]);
}

const fencePatch = (former: string | null, updateStrategy: object, label: string | null): object => ({
  metadata: { annotations: { [PROXY_FENCE]: former } },
  spec: { updateStrategy, template: { spec: { nodeSelector: { [PROXY_LABEL]: label } } } },
});
