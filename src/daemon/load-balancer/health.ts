import { createServer, type Server } from 'node:http';
import type { Informer } from '../kube/informer.ts';

/** On loopback: 200 while there is no problem, and else 503 with the problem. */
export const serveHealth = (port: number, problem: () => string | undefined): Server =>
  createServer((_request, response) => {
    const found = problem();
    response.writeHead(found ? 503 : 200, { connection: 'close' }).end(`${found ?? 'ok'}\n`);
  }).listen(port, '127.0.0.1');

export const problemOf = (informers: Informer<unknown>[]): string | undefined =>
  informers.find(({ error }) => error)?.error ??
  (informers.every(({ isSynced }) => isSynced) ? undefined : 'waiting for the first list from the API');
