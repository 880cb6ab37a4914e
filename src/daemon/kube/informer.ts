import { addAbortSignal } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../errors/error.ts';
import { backOffMs } from '../core/back-off.ts';
import { log, logChange } from '../core/log.ts';
import { type Api, ApiError, type ApiObject, askedPauseMs, hasStatus, STATUS, withQuery } from './api.ts';

const MAX_BACK_OFF_MS = 5000;
const WATCH_SECONDS = 300;
/** A watch that ends sooner, with no event, counts as a failure, or a broken server would be asked in a tight loop. */
const SHORT_WATCH_MS = 1000;

type WatchEvent<Raw> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: Raw }
  | { type: 'ERROR'; object: { code: number; message: string; details?: { retryAfterSeconds?: number } } };

export interface Informer<Item> {
  /** By `keyOf`. It keeps the last known state while the API is down. */
  readonly items: ReadonlyMap<string, Item>;
  /** The first list is complete. */
  readonly isSynced: boolean;
  /** Why it is not watching now, if it is not. */
  readonly error: string | undefined;
  /** When it last tried and failed, by `performance.now()`. */
  readonly failedAt: number;
  stop(): void;
}

export const keyOf = ({ namespace, name }: { namespace?: string; name: string }): string =>
  namespace ? `${namespace}/${name}` : name;

/**
 * Lists and then watches a collection. `reduce` keeps what the controller needs of an object, or nothing, and `onChange`
 * is called only when that differs.
 */
export function inform<Raw extends ApiObject, Item>(
  api: Api,
  path: string,
  reduce: (raw: Raw) => Item | undefined,
  onChange: () => void,
): Informer<Item> {
  const stopping = new AbortController();
  const { signal } = stopping;
  let revision: string | undefined;
  /** A watch was cut short or got no answer, so etcd may have been restored since `revision`. */
  let isInDoubt = false;
  let failures = 0;
  const informer = {
    items: new Map<string, Item>(),
    isSynced: false,
    error: undefined as string | undefined,
    failedAt: 0,
    stop: () => stopping.abort(),
  };

  async function list(): Promise<string> {
    const items = new Map<string, Item>();
    const listed = await api.list<Raw>(path, (raw) => {
      const item = reduce(raw);
      if (item !== undefined) items.set(keyOf(raw.metadata), item);
    });
    signal.throwIfAborted();
    const isChanged = !informer.isSynced || !isDeepStrictEqual(items, informer.items);
    Object.assign(informer, { items, isSynced: true });
    if (isChanged) onChange();
    return listed;
  }

  function take(event: WatchEvent<Raw>): void {
    signal.throwIfAborted();
    if (event.type === 'ERROR') {
      const { code, message, details } = event.object;
      // A watch from the same revision would meet the same error.
      if (code !== STATUS.busy) revision = undefined;
      throw new ApiError(code, message, (details?.retryAfterSeconds ?? 0) * 1000);
    }
    if (event.type !== 'BOOKMARK')
      keep(keyOf(event.object.metadata), event.type === 'DELETED' ? undefined : reduce(event.object));
    // Last, so that an event that could not be taken comes again.
    revision = event.object.metadata.resourceVersion;
  }

  function keep(key: string, item: Item | undefined): void {
    if (isDeepStrictEqual(item, informer.items.get(key))) return;
    if (item === undefined) informer.items.delete(key);
    else informer.items.set(key, item);
    onChange();
  }

  /** The API accepts a watch from a revision that it has yet to reach, and sends nothing until it has. */
  async function startingRevision(): Promise<string> {
    if (revision && isInDoubt && BigInt(await api.revisionOf(path)) < BigInt(revision)) revision = undefined;
    revision ??= await list();
    isInDoubt = false;
    return revision;
  }

  async function watch(from: string): Promise<void> {
    const seconds = Math.round(WATCH_SECONDS * (1 + Math.random()));
    const query = { watch: '1', allowWatchBookmarks: 'true', resourceVersion: from, timeoutSeconds: String(seconds) };
    const started = performance.now();
    const stream = await api.stream('GET', withQuery(path, query), (seconds + 30) * 1000);
    if (informer.error) log(path, 'watching again');
    informer.error = undefined;
    const accepted = performance.now();
    try {
      for await (const line of linesOf(addAbortSignal(signal, stream))) take(JSON.parse(line));
    } finally {
      // Only a watch that lasted shows a server that is well. A request that failed slowly shows the opposite.
      if (performance.now() - accepted > MAX_BACK_OFF_MS) failures = 0;
    }
    const lastedMs = performance.now() - started;
    // A lost connection may end a stream with no error.
    isInDoubt = lastedMs < seconds * 1000;
    if (revision === from && lastedMs < SHORT_WATCH_MS) throw new Error('the watch ended at once');
  }

  async function follow(): Promise<void> {
    while (!signal.aborted) {
      const isResumed = revision !== undefined;
      try {
        await watch(await startingRevision());
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (mustListAgain(error)) revision = undefined;
        // An API server has no revision from before its start, so this follows most restarts and is no failure.
        const isOutdated = isResumed && hasStatus(error, STATUS.gone);
        const pauseMs = isOutdated ? backOffMs(1, MAX_BACK_OFF_MS) : noteFailure(error);
        await sleep(pauseMs, undefined, { signal }).catch(() => {});
      }
    }
  }

  /** Returns how long to pause. */
  function noteFailure(error: unknown): number {
    if (!(error instanceof ApiError)) isInDoubt = true;
    informer.error = messageOf(error);
    informer.failedAt = performance.now();
    logChange(path, informer.error);
    return Math.max(askedPauseMs(error), backOffMs(++failures, MAX_BACK_OFF_MS));
  }

  void follow();
  return informer;
}

/** Only whole lines. The next watch brings again what a cut has torn. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    yield* lines.filter(Boolean);
  }
}

/** The revision has been compacted away, or the server says that it is ahead of its own. */
const mustListAgain = (error: unknown): boolean =>
  hasStatus(error, STATUS.gone) || (error instanceof ApiError && /too large resource version/i.test(error.message));
