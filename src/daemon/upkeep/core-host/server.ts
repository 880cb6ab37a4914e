import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { TLSSocket } from 'node:tls';
import * as z from 'zod';
import { CERTIFICATE_NAMES } from '../../../cluster/upkeep/certificates.ts';
import { messageOf } from '../../../errors/error.ts';
import type { LockHolder } from '../../../host/host.ts';
import { isCore } from '../../../schema/roles.ts';
import { isSameAddress } from '../../../util/ip.ts';
import type { Credentials } from '../renewal/call.ts';
import { type Identity, identityOf } from '../renewal/trust.ts';
import type { CoreHost } from './core-host.ts';
import { operatorOn } from './journal.ts';
import type { LockPipes } from './lock-line.ts';
import type { PeerReport, Stranger, Surroundings } from './surroundings.ts';

const MAX_BODY_BYTES = 32_000;
const MAX_CONNECTIONS = 2048;
const HEADERS_MS = 5000;
const IDLE_MS = 40_000;
const MAX_TURN_MS = 60_000;
const MAX_FAULT = 300;

const time = z.number().min(0).max(1e14);
// A worker's words reach the webhook.
const fault = z.string().transform((text) => text.replace(/[\s\p{C}]+/gu, ' ').slice(0, MAX_FAULT));
const checkIn = z.object({ clock: time, expires: time, fault: fault.optional() });
const publicKeys = z.partialRecord(z.enum(CERTIFICATE_NAMES), z.string());
const lockHolder = z.object({ runId: z.uuid(), command: z.string().max(100), since: z.string().max(40) });

export interface Service extends Pick<Surroundings, 'readRecord'> {
  ip: string;
  port: number;
  credentials: () => Credentials;
  host: Pick<CoreHost, 'lookout' | 'signing' | 'inTurn'>;
  runLock: (holder: LockHolder) => LockPipes;
}

/** Serves the daemons of the cluster's other hosts. Whoever shows no host's identity gets nothing. */
export async function listen(service: Service): Promise<Server> {
  let { identity } = service.credentials();
  const options = {
    requestCert: true,
    rejectUnauthorized: false,
    handshakeTimeout: HEADERS_MS,
    headersTimeout: HEADERS_MS,
  };
  // A lock is one request, for as long as it is held.
  const server = createServer({ ...options, cert: identity, key: identity, requestTimeout: 0 }, (request, response) => {
    answer(service, request, response).catch((error: unknown) =>
      response.writeHead(403, { connection: 'close' }).end(messageOf(error)),
    );
  });
  server.prependListener('connection', () => {
    try {
      const current = service.credentials().identity;
      if (current !== identity) server.setSecureContext({ cert: current, key: current });
      identity = current;
    } catch {
      // A damaged file is drift. Until it is repaired, the last one serves.
    }
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.timeout = IDLE_MS;
  await once(server.listen(service.port, service.ip), 'listening');
  return server;
}

async function answer(service: Service, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const socket = request.socket as TLSSocket;
  const caller = identityOf(socket.getPeerX509Certificate(), socket.remoteAddress ?? '', service.credentials().bundle);
  if (!caller)
    throw new Error(
      "it does not take this host's identity, which is from another CA or for another address: run garboard apply",
    );
  const { pathname, searchParams } = new URL(request.url ?? '', 'https://localhost');
  const { signing } = service.host;
  const reply = (body: object): void => void response.end(JSON.stringify(body));
  if (pathname === '/check-in') return reply(await signing.checkIn(caller, checkIn.parse(await bodyOf(request))));
  if (pathname === '/certificates') return reply(await signing.sign(caller, publicKeys.parse(await bodyOf(request))));
  if (pathname === '/turn') return service.host.inTurn(caller, () => holdOpen(response));
  if (pathname === '/report') return reply(await reportFor(service, caller));
  if (pathname !== '/lock') throw new Error('there is no such path');
  if ('unlistedAt' in (await reportFor(service, caller))) throw new Error('only a core host may take the lock');
  if (caller.serial !== ((await service.readRecord())?.certificateSerial ?? 0))
    throw new Error('that identity is from before a rotation');
  const holder = lockHolder.parse(JSON.parse(searchParams.get('holder') ?? ''));
  const { stdin, stdout } = service.runLock({ ...holder, operator: operatorOn(caller.name), automatic: true });
  request.pipe(stdin.on('error', () => {}));
  stdout.pipe(response.on('close', () => stdin.end()));
}

/** The turn lasts until its host hangs up. */
async function holdOpen(response: ServerResponse): Promise<void> {
  if (response.destroyed) return;
  response.flushHeaders();
  await once(response, 'close', { signal: AbortSignal.timeout(MAX_TURN_MS) }).catch(() => response.destroy());
}

/** It takes an identity of any date, since a core host must learn the cluster's time before it can renew its own. */
async function reportFor({ readRecord, host }: Service, caller: Identity): Promise<PeerReport | Stranger> {
  const [record, report] = [await readRecord(), host.lookout.report()];
  if (!record || !report) throw new Error('it is starting');
  const isListed = record.hosts.some(
    (each) => isCore(each) && each.name === caller.name && isSameAddress(each.ip, caller.ip),
  );
  return isListed ? report : { unlistedAt: { epoch: record.epoch, serial: record.serial } };
}

async function bodyOf(request: IncomingMessage): Promise<unknown> {
  let text = '';
  for await (const chunk of request.setEncoding('utf8')) {
    text += chunk;
    if (text.length > MAX_BODY_BYTES) throw new Error('the request is too large');
  }
  return JSON.parse(text);
}
