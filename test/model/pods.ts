import type { PodState } from '../../src/cluster/pods.ts';
import type { ApiData } from './kubernetes.ts';
import type { Process } from './machine.ts';
import { PATHS } from './tls.ts';

const START_MS = 2000;
/** The kubelet replaces a token at four fifths of its hour. */
const TOKEN_REFRESH_MS = 48 * 60_000;

export interface Pod {
  name: string;
  /** Absent while no Node has room for it. */
  node?: string;
  /** The one Node that it can run on, as with a node-local volume. */
  needsNode?: string;
  /** A disruption budget, which wants one of its pods ready. */
  budget?: string;
  /** The controller that replaces it. */
  owner?: { kind: string; uid: string };
  usesApi?: boolean;
  localVolumes?: string[];
  /** How many pods of this name it has replaced. */
  generation?: number;
  startedAt?: number;
  /** The CAs that it read at its start. */
  trusts?: string[];
  token?: { signer: string | undefined; at: number };
}

export const isMovable = ({ owner }: Pod): boolean => owner?.kind !== 'DaemonSet';

const isReady = ({ nodes }: ApiData, { node = '', startedAt = Infinity }: Pod, now: number): boolean =>
  nodes[node]?.ready === true && startedAt + START_MS <= now;

/** The scheduler places pods, and kubelets start them and refresh their tokens. */
export function settlePods(api: ApiData, server: Process, now: number): void {
  const token = { signer: server.loaded[PATHS.tokenKey]?.presents, at: now };
  for (const [index, pod] of api.pods.entries()) {
    const node = pod.node ?? pod.needsNode ?? emptiestNode(api);
    if (!node || !api.nodes[node]?.ready || (pod.token && now - pod.token.at < TOKEN_REFRESH_MS)) continue;
    api.pods = api.pods.with(index, { startedAt: now, trusts: api.rootCa, ...pod, node, token });
  }
}

function emptiestNode({ nodes, pods }: ApiData): string | undefined {
  const load = (name: string) => pods.filter(({ node }) => node === name).length;
  return Object.keys(nodes)
    .filter((name) => nodes[name].ready && !nodes[name].cordonedBy && nodes[name].taintKeys.length === 0)
    .sort((a, b) => load(a) - load(b))[0];
}

/** A container that still runs keeps what it read at its start. The kubelets start the others anew. */
export const restoredPods = (saved: Pod[], live: Pod[]): Pod[] =>
  saved.map(
    ({ name, node, owner, budget, usesApi, generation }) =>
      live.find((pod) => pod.name === name && pod.generation === generation) ?? {
        name,
        node,
        owner,
        budget,
        usesApi,
        generation,
      },
  );

export function deletePod(api: ApiData, name: string): void {
  api.dnsGenerations = api.dnsGenerations.map((times, index) => times + Number(name === `coredns-${index}`));
  api.pods = api.pods.flatMap((pod) => {
    if (pod.name !== name) return pod;
    const { owner, budget, usesApi, localVolumes, needsNode, generation = 0 } = pod;
    const node = isMovable(pod) ? undefined : pod.node;
    if (!owner || (node && !api.nodes[node])) return [];
    return { name, node, owner, budget, usesApi, localVolumes, needsNode, generation: generation + 1 };
  });
}

/** Returns why the pod may not go, if it may not. */
export function evictPod(api: ApiData, name: string, now: number): string | undefined {
  const { budget, node } = api.pods.find((pod) => pod.name === name) ?? {};
  const spare = api.pods.some((pod) => pod.budget === budget && pod.name !== name && isReady(api, pod, now));
  if (budget && node && !spare) return `The disruption budget ${budget} needs 1 healthy pods and has 1 currently`;
  deletePod(api, name);
  return undefined;
}

export function podStateOf(api: ApiData, pod: Pod, now: number): PodState {
  const { name, node, owner, usesApi = false, generation = 0 } = pod;
  const phase = node ? 'Running' : 'Pending';
  return {
    name,
    namespace: 'default',
    uid: `${name}-${generation}`,
    node,
    owner,
    usesApi,
    localVolumes: pod.localVolumes,
    phase,
    ready: isReady(api, pod, now),
    terminating: false,
    isUnschedulable: !node && pod.needsNode !== undefined,
    boundToNode: !isMovable(pod),
    condition: phase,
  };
}
