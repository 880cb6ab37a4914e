import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeObject } from '../../cluster/observed.ts';
import type { PodState } from '../../cluster/pods.ts';
import type { ProbeSetting } from '../../components/index.ts';
import { GarboardError } from '../../errors/error.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Observer } from '../../observe/observer.ts';
import { waitUntil } from '../../run/wait.ts';
import type { Site } from '../../schema/site.ts';
import { failed, passed, type Verdict } from './checks/check.ts';

const MAX_TRYING_SECONDS = 60;
const PAUSE_MS = 250;
/** As many as a tunnel has connections, so that no request spends its time in a queue. */
const MAX_AT_ONCE = 8;
/** A long list is read less often, so that waiting costs the API server the same in a cluster of any size. */
const PAUSE_MS_PER_POD = 5;

/** One run of `verify`: its namespace, its way to the cluster, and its two kinds of waiting. */
export interface Trial {
  site: Site;
  setting: ProbeSetting;
  observer: Pick<Observer, 'viaApi' | 'kube' | 'serving' | 'host'>;
  signal?: AbortSignal;
  onProgress?: (message: string) => void;
}

/** How long one path may take to begin to work. */
export const trySecondsOf = ({ site }: Trial): number => Math.min(site.timeouts.wait / 2, MAX_TRYING_SECONDS);

/** For work that there is once for each Node. It fails only when none of that is under way any more. */
export async function mapBounded<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const errors: unknown[] = [];
  const results = await pLimit(MAX_AT_ONCE).map(items, (item) =>
    errors.length > 0 ? undefined : work(item).catch((error: unknown) => void errors.push(error)),
  );
  if (errors.length > 0) throw errors[0];
  return results as Result[];
}

/** What is left of one path's time. Paths that queue share it, or a fault of all would be waited out once for each. */
export function countdownOf(trial: Trial): () => number {
  const deadline = Date.now() + trySecondsOf(trial) * 1000;
  return () => (deadline - Date.now()) / 1000;
}

export function announce({ signal, onProgress }: Trial, goal: string): void {
  signal?.throwIfAborted();
  onProgress?.(`Waiting for ${goal}`);
}

/** For what no check can do without. It throws if the time runs out. */
export function insist(
  trial: Trial,
  goal: string,
  attempt: (kube: KubeClient) => Promise<string | undefined>,
): Promise<void> {
  const { site, observer, signal } = trial;
  announce(trial, goal);
  const clock = { now: Date.now, sleep: (ms: number) => sleep(ms, undefined, { signal }) };
  return waitUntil(clock, { goal, seconds: site.timeouts.wait }, () => observer.viaApi(attempt));
}

/** For one path. It repeats `attempt` until that is ok or the time runs out, and a failed request is a verdict too. */
export async function settle(
  trial: Trial,
  attempt: () => Promise<Verdict>,
  seconds = trySecondsOf(trial),
  pauseMs = (): number => PAUSE_MS,
): Promise<Verdict> {
  const { signal } = trial;
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(pauseMs(), undefined, { signal })) {
    signal?.throwIfAborted();
    const verdict = await attempt().catch((error: unknown) => failed(reasonOf(error)));
    if (verdict.ok || Date.now() >= deadline) return verdict;
  }
}

/** Anything but a failed request is a bug or an interruption. */
export function reasonOf(error: unknown): string {
  if (error instanceof GarboardError) return error.message;
  throw error;
}

export function create(trial: Trial, goal: string, objects: KubeObject[]): Promise<void> {
  const left = new Set(objects);
  return insist(trial, goal, async (kube) => {
    await mapBounded([...left], (object) => kube.apply(object).then(() => left.delete(object)));
    return undefined;
  });
}

export const tryToCreate = (trial: Trial, object: KubeObject, seconds?: number): Promise<Verdict> =>
  settle(trial, () => trial.observer.viaApi((kube) => kube.apply(object)).then(() => passed('created')), seconds);

/** The pods of a role, once all are done or the time has run out. */
export async function awaitPods(
  trial: Trial,
  role: string,
  isDone: (pod: PodState) => boolean,
  seconds?: number,
): Promise<PodState[]> {
  const selector = { namespace: trial.setting.namespace, label: `role=${role}` };
  let pods: PodState[] = [];
  const attempt = async (): Promise<Verdict> => {
    pods = await trial.observer.viaApi((kube) => kube.pods(selector));
    return { ok: pods.every(isDone), detail: '' };
  };
  await settle(trial, attempt, seconds, () => Math.max(PAUSE_MS, pods.length * PAUSE_MS_PER_POD));
  return pods;
}

export const isRunning = (pod: PodState): boolean => pod.phase === 'Running' && pod.ips !== undefined;

export const conditionOf = (pod?: PodState): string => pod?.condition ?? 'the API does not list it';
