import { remembered } from '../../util/memo.ts';
import type { Attachment } from '../cni/attachments.ts';
import type { Labels, Pod, Selector } from './objects.ts';

/** A pod, with the addresses that are surely its own. */
export interface Endpoint extends Pick<Pod, 'namespace' | 'labels' | 'ports' | 'addresses'> {
  /** On this Node: the host's end of its link. */
  port?: string;
}

/**
 * The attachments say who has an address on this Node, and the pods' status says it for other Nodes. An address whose owner is
 * in doubt has no endpoint: no rule allows it, and its own Node keeps it closed.
 */
export function endpointsOf(node: string, pods: ReadonlyMap<string, Pod>, attachments: Attachment[]): Endpoint[] {
  const local = attachments.flatMap(({ pod: key, uid, port, addresses }) => {
    const pod = pods.get(key);
    return pod?.uid === uid && pod.node === node ? { ...pod, addresses, port } : [];
  });
  const own = new Set(attachments.flatMap(({ addresses }) => addresses));
  const remote = [...pods.values()].filter((pod) => pod.node !== node);
  const claims = new Map<string, Pod[]>();
  for (const pod of remote) for (const address of pod.addresses) remembered(claims, address, () => []).push(pod);
  const owns = (pod: Pod, address: string): boolean =>
    !own.has(address) &&
    (claims.get(address) ?? []).every((other) => other === pod || (other.isTerminating && !pod.isTerminating));
  return [
    ...local,
    ...remote
      .map((pod) => ({ ...pod, addresses: pod.addresses.filter((address) => owns(pod, address)) }))
      .filter(({ addresses }) => addresses.length > 0),
  ];
}

function matcherOf({ matchLabels = {}, matchExpressions = [] }: Selector): (labels: Labels) => boolean {
  const tests = [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...matchExpressions,
  ];
  return (labels) =>
    tests.every(({ key, operator, values = [] }) => {
      const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
      const holds = value !== undefined && (!operator.endsWith('In') || values.includes(value));
      return holds === (operator === 'In' || operator === 'Exists');
    });
}

/** The endpoints in a namespace, or in those that a selector picks. Equal questions get the very same list. */
export type Select = (namespaces: string | Selector, pods?: Selector) => Endpoint[];

export function selectorOver(endpoints: Endpoint[], namespaces: ReadonlyMap<string, Labels>): Select {
  const byNamespace = new Map<string, Endpoint[]>();
  const byLabel = new Map<string, Endpoint[]>();
  for (const endpoint of endpoints) {
    remembered(byNamespace, endpoint.namespace, () => []).push(endpoint);
    for (const key in endpoint.labels) remembered(byLabel, `${key}=${endpoint.labels[key]}`, () => []).push(endpoint);
  }
  const answers = new Map<string, Endpoint[]>();
  const scopes = new Map<string, ReturnType<typeof scopeOf>>();

  function scopeOf(where: string | Selector): { names: Set<string>; inside: Endpoint[] } {
    const chosen = (selector: Selector): string[] => {
      const matches = matcherOf(selector);
      return [...namespaces].filter(([, labels]) => matches(labels)).map(([name]) => name);
    };
    const names = typeof where === 'string' ? [where] : chosen(where);
    return {
      names: new Set(names),
      inside: ([] as Endpoint[]).concat(...names.map((name) => byNamespace.get(name) ?? [])),
    };
  }

  function select(where: string | Selector, pods: Selector): Endpoint[] {
    const matches = matcherOf(pods);
    const { names, inside } = remembered(scopes, JSON.stringify(where), () => scopeOf(where));
    const labelled = Object.entries(pods.matchLabels ?? {}).map((label) => byLabel.get(label.join('=')) ?? []);
    const fewest = labelled.reduce((a, b) => (b.length < a.length ? b : a), inside);
    return fewest.filter(({ namespace, labels }) => names.has(namespace) && matches(labels));
  }

  return (where, pods = {}) => remembered(answers, JSON.stringify([where, pods]), () => select(where, pods));
}
