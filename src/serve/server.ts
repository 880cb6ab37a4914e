import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import pLimit from 'p-limit';
import { GarboardError, messageOf } from '../errors/error.ts';
import { type Caller, callerOf, type Trust } from './callers.ts';
import { rateLimit } from './rate-limit.ts';
import { Rejection } from './rejection.ts';
import { codeOf, explanationOf, sendError, statusOf } from './replies.ts';
import { type Exchange, type Log, ROUTES, type Route } from './routes.ts';

export interface Service {
  address: string;
  port: number;
  cert: string;
  key: string;
  /** It is asked before a caller is known, so it must reach no other host. */
  trust: () => Promise<Trust>;
  withCluster: Exchange['withCluster'];
  log: Log;
  /** Takes every path under /agent/. `limit` counts a request against its sender's rate. */
  agents?: (request: IncomingMessage, response: ServerResponse, limit: () => void) => Promise<void>;
}

const HEADERS_MS = 10_000;
const MAX_CONNECTIONS = 8192;
const MAX_WAITING = 100;
const ANYONE: Caller = { name: 'anyone' };

export const sourceOf = ({ socket }: IncomingMessage): string => socket.remoteAddress?.replace(/^::ffff:/, '') ?? '';

/** One JSON object for each line, so that nothing that a caller sends can pass for a line. */
export const jsonLog =
  (write: (line: string) => void): Log =>
  (event, details) =>
    write(JSON.stringify({ time: new Date().toISOString(), event, ...details }));

export async function startServer(service: Service): Promise<Server> {
  const limit = rateLimit();
  // One at a time, so that two hosts cannot both be given one address.
  const queue = pLimit(1);
  const withCluster: Exchange['withCluster'] = (work) => {
    if (queue.pendingCount < MAX_WAITING) return queue(() => service.withCluster(work));
    throw new Rejection('too-many-requests', 'too many requests are waiting');
  };

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const from = sourceOf(request);
    const [, path = '', query] = /^([^?]*)(.*)$/s.exec(request.url ?? '') ?? [];
    let caller = ANYONE;
    const log: Log = (event, details) => service.log(event, { caller: caller.name, from, ...details });
    response.setHeader('cache-control', 'no-store');
    try {
      if (service.agents && path.startsWith('/agent/'))
        return await service.agents(request, response, () => limit(from));
      const { route, parts } = routeOf(request.method, path);
      if (route.callers !== 'anyone') {
        limit(from);
        caller = await callerOf(request, await service.trust());
      }
      if (route.callers === 'administrators' && caller.host !== undefined)
        throw new Rejection(
          'forbidden',
          "a host token can be used only to get that host's join script and the artifacts",
        );
      await route.answer({ request, response, parts, query: new URLSearchParams(query), caller, log, withCluster });
    } catch (error) {
      const status = statusOf(error);
      const message = error instanceof GarboardError ? explanationOf(error) : (error as Error).stack;
      // Those that cost a caller nothing could fill the log.
      if (status !== 429 && (status > 405 || status < 404))
        log('refused', { path, status, code: codeOf(error), message });
      if (response.headersSent) response.destroy();
      else sendError(response.setHeader('connection', 'close'), error);
    }
  }

  const { cert, key, address, port } = service;
  // `peerOf` checks a client's certificate, since callers with a token have none. A job may take any time.
  const options = { cert, key, requestCert: true, rejectUnauthorized: false, requestTimeout: 0 };
  const server = createServer(
    {
      ...options,
      handshakeTimeout: HEADERS_MS,
      headersTimeout: HEADERS_MS,
      keepAlive: true,
      keepAliveInitialDelay: 5000,
    },
    (request, response) => void answer(request, response),
  );
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, address), 'listening').catch((error: unknown) => {
    throw new GarboardError('cannot-listen', messageOf(error), { fix: 'Choose another address or port.' });
  });
  return server;
}

function routeOf(method: string | undefined, path: string): { route: Route; parts: string[] } {
  const given = path.replace(/\/$/, '').split('/');
  const isName = (part = ''): boolean => part.startsWith('{');
  const route = ROUTES.find((each) => {
    const pattern = each.path.split('/');
    return pattern.length === given.length && pattern.every((part, index) => isName(part) || part === given[index]);
  });
  if (!route) throw new Rejection('not-found', 'there is no such route', '/api/v1.0/openapi.json lists them.');
  if (route.method !== method) throw new Rejection('wrong-method', `this route accepts only ${route.method}`);
  return { route, parts: given.filter((_part, index) => isName(route.path.split('/')[index])) };
}
