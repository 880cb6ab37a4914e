import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from 'node:http2';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiAccess } from '../../cluster/daemon/api-access.ts';
import { jsonOf } from '../../util/json.ts';

const REQUEST_MS = 30_000;
/** A server that lost its power closes no connection, so only a ping finds that a watch is dead. */
const PING_MS = 10_000;
const PAGE_SIZE = '500';
const MAX_PAGE_RETRIES = 10;

export const STATUS = { unauthorized: 401, notFound: 404, conflict: 409, gone: 410, busy: 429 };

export class ApiError extends Error {
  readonly status: number;
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfterMs = 0) {
    super(`the API answered ${status}: ${message}`);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;

/** Up to twice what the server asks, since it asks the same of every Node, and they would all return at once. */
export const askedPauseMs = (error: unknown): number =>
  error instanceof ApiError ? error.retryAfterMs * (1 + Math.random()) : 0;

export interface ApiObject {
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    creationTimestamp: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
}

interface Page<Raw> {
  items: Raw[];
  metadata: { resourceVersion: string; continue?: string };
}

export const withQuery = (path: string, query: Record<string, string>): string =>
  `${path}${path.includes('?') ? '&' : '?'}${new URLSearchParams(query).toString()}`;

/** One HTTP/2 connection for all of a controller's requests, so that its watches see one server. */
export class Api {
  readonly #access: ApiAccess;
  #session: ClientHttp2Session | undefined;
  /** With those that take no new request, and still carry a watch. */
  readonly #open = new Set<ClientHttp2Session>();
  #connections = 0;
  #certifiedAt = 0;
  #isClosed = false;

  constructor(access: ApiAccess) {
    this.#access = access;
  }

  async send<Result>(method: string, path: string, body?: object, contentType?: string): Promise<Result> {
    return JSON.parse(await text(await this.stream(method, path, REQUEST_MS, body, contentType)));
  }

  /** A consistent read. `each` gets a page's objects as it comes, so that no whole list is ever in memory. */
  async list<Raw>(path: string, each: (raw: Raw) => void): Promise<string> {
    for (let next = ''; ; ) {
      const { items, metadata } = await this.#page<Raw>(path, next);
      for (const item of items) each(item);
      if (!metadata.continue) return metadata.resourceVersion;
      next = metadata.continue;
    }
  }

  /** The revision that a list would have now. */
  async revisionOf(path: string): Promise<string> {
    return (await this.send<Page<unknown>>('GET', withQuery(path, { limit: '1' }))).metadata.resourceVersion;
  }

  /** The body of a successful answer. It fails if it has not ended within the limit. */
  async stream(
    method: string,
    path: string,
    limitMs: number,
    body?: object,
    contentType = 'application/json',
  ): Promise<ClientHttp2Stream> {
    const session = this.#connected();
    const headers = { ':method': method, ':path': path, 'user-agent': 'garboard-daemon', 'content-type': contentType };
    const stream = session.request(headers, { endStream: !body });
    if (body) stream.end(JSON.stringify(body));
    const giveUp = (): void => {
      stream.destroy(new Error('the API did not answer in time'));
      // A server can hang and still answer pings.
      session.close();
    };
    const [limit, headLimit] = [setTimeout(giveUp, limitMs), setTimeout(giveUp, REQUEST_MS)];
    const closed = new Promise<never>((_, reject) =>
      stream.on('error', reject).on('close', () => {
        clearTimeout(limit);
        reject(new Error('the connection to the API was closed'));
      }),
    );
    const [head] = await Promise.race([once(stream, 'response'), closed]).finally(() => clearTimeout(headLimit));
    const status = Number(head[constants.HTTP2_HEADER_STATUS]);
    if (status < 300) return stream.setEncoding('utf8');
    const reason = await text(stream);
    // The next connection reads the certificate again, and may reach a server that is well.
    if (status === STATUS.unauthorized || status >= 500) session.close();
    const { message = reason.trim() }: { message?: string } = jsonOf(reason) ?? {};
    throw new ApiError(status, message, (Number(head['retry-after']) || 0) * 1000);
  }

  close(): void {
    this.#isClosed = true;
    for (const session of this.#open) session.destroy();
  }

  /** A list that began again at each refusal would add to the load that caused it, and a long one might never end. */
  async #page<Raw>(path: string, token: string): Promise<Page<Raw>> {
    for (let retries = 0; ; retries++) {
      try {
        return await this.send<Page<Raw>>('GET', withQuery(path, { limit: PAGE_SIZE, continue: token }));
      } catch (error) {
        const pauseMs = askedPauseMs(error);
        if (!token || !pauseMs || retries === MAX_PAGE_RETRIES) throw error;
        await sleep(pauseMs);
        if (this.#isClosed) throw error;
      }
    }
  }

  #connected(): ClientHttp2Session {
    const { servers, ca, cert, key } = this.#access;
    const mtimeMs = statSync(cert, { throwIfNoEntry: false })?.mtimeMs ?? this.#certifiedAt;
    // The API checks the certificate at each request.
    if (mtimeMs !== this.#certifiedAt) this.#session?.close();
    if (this.#session && !this.#session.closed && !this.#session.destroyed) return this.#session;
    this.#certifiedAt = mtimeMs;
    const server = servers[this.#connections++ % servers.length] ?? '';
    const files = { ca: readFileSync(ca), cert: readFileSync(cert), key: readFileSync(key) };
    // The cluster's CA may be an intermediate one, whose root the hosts do not have.
    const session = connect(server, { ...files, allowPartialTrustChain: true });
    let isAwaited = session.connecting;
    const pings = setInterval(() => {
      // Node.js fails the ping of a connection that is closing, which moves its watches to the next one.
      if (isAwaited)
        session.destroy(new Error(session.closed ? 'the connection was replaced' : `${server} does not answer`));
      else if (!session.destroyed) isAwaited = session.ping((error) => (isAwaited = Boolean(error)));
    }, PING_MS);
    // Its streams report the error.
    session.on('error', () => {}).on('connect', () => (isAwaited = false));
    session.on('close', () => {
      clearInterval(pings);
      this.#open.delete(session);
    });
    this.#open.add(session);
    return (this.#session = session);
  }
}
