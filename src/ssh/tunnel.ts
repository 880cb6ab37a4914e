import { randomBytes } from 'node:crypto';
import { Agent, request } from 'node:https';
import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { checkServerIdentity, type TLSSocket } from 'node:tls';
import { GarboardError, messageOf } from '../errors/error.ts';
import { logsRead } from './process.ts';
import { isRelay } from './relay.ts';
import { readMessages } from './websocket.ts';

export interface TunnelOptions {
  /** Names the far end in errors. */
  label: string;
  /** A socket that SSH forwards or relays. Code that runs on the host itself gives the address. */
  route: () => Promise<string | { host: string; port: number }>;
  credentials: () => Promise<{ ca: string; cert: string; key: string; allowPartialTrustChain?: true }>;
  /** The host's own. A certificate of another installer's may name that, and not localhost. */
  ip?: string;
  requestSeconds: number;
  signal: AbortSignal;
}

export interface Reply {
  status: number;
  text: string;
  /** Present if the server has opened a WebSocket. */
  messages?: Buffer[];
}

export interface Tunnel {
  label: string;
  send(method: string, path: string, body?: object, contentType?: string, seconds?: number): Promise<Reply>;
  /** Asks for a WebSocket, and gathers all that the server sends on it. */
  receive(path: string, protocols: string[]): Promise<Reply>;
  close(): void;
}

interface Request {
  method: string;
  path: string;
  body?: object;
  headers: Record<string, string>;
  seconds: number;
}

const RELAY_IDLE_MS = 30_000;

/** Accepts a certificate for the name that was asked for, or for `ip`. */
export const identityCheckOf =
  (ip: string | undefined): typeof checkServerIdentity =>
  (name, cert) =>
    checkServerIdentity(name, cert) && checkServerIdentity(ip ?? name, cert);

/** HTTPS with a client certificate. */
export function openTunnel({ label, route, credentials, ip, requestSeconds, signal }: TunnelOptions): Tunnel {
  const shared = { keepAlive: true, checkServerIdentity: identityCheckOf(ip) };
  const forwarded = new Agent({ ...shared, maxSockets: 8 });
  // Each relayed socket holds a session, which may cost a login.
  const relayed = new Agent({ ...shared, maxSockets: 2, timeout: RELAY_IDLE_MS });
  const isRelayed = (way: unknown): boolean => typeof way === 'string' && isRelay(way);
  const hasSwitchedToRelay = (): Promise<boolean> =>
    logsRead()
      .then(route)
      .then(isRelayed, () => false);

  const send: Tunnel['send'] = (method, path, body, contentType = 'application/json', seconds = requestSeconds) =>
    exchange({ method, path, body, headers: { 'content-type': contentType }, seconds });

  const receive: Tunnel['receive'] = (path, protocols) => {
    const headers = {
      connection: 'Upgrade',
      upgrade: 'websocket',
      'sec-websocket-version': '13',
      'sec-websocket-key': randomBytes(16).toString('base64'),
      'sec-websocket-protocol': protocols.join(', '),
    };
    return exchange({ method: 'GET', path, headers, seconds: requestSeconds });
  };

  async function exchange(asked: Request): Promise<Reply> {
    const { method, path, body, seconds } = asked;
    const socket = await route();
    // Each of garboard's server certificates names localhost, and the SSH connection has already said which host this is.
    const options = {
      agent: isRelayed(socket) ? relayed : forwarded,
      method,
      path,
      ...(typeof socket === 'string'
        ? { host: 'localhost', socketPath: socket }
        : { ...socket, servername: 'localhost' }),
      ...(await credentials()),
    };
    const limit = AbortSignal.timeout(seconds * 1000);
    let used: TLSSocket | undefined;
    try {
      return await new Promise<Reply>((resolve, reject) => {
        const headers = { accept: 'application/json', 'user-agent': 'garboard', ...asked.headers };
        const ended = AbortSignal.any([signal, limit]);
        request({ ...options, headers, signal: ended }, (response) => {
          text(response).then((all) => resolve({ status: response.statusCode ?? 0, text: all }), reject);
        })
          .on('socket', (assigned) => {
            used = assigned as TLSSocket;
          })
          .on('upgrade', ({ statusCode: status = 0 }, stream, head) => {
            stream.unshift(head);
            readMessages(addAbortSignal(ended, stream)).then(
              (messages) => resolve({ status, text: '', messages }),
              reject,
            );
          })
          .on('error', reject)
          .end(body && JSON.stringify(body));
      });
    } catch (cause) {
      signal.throwIfAborted();
      const closed = ['ECONNRESET', 'EPIPE'].includes((cause as NodeJS.ErrnoException).code ?? '');
      // Nothing of a request leaves before the TLS handshake, so the server cannot get it twice.
      if (closed && !used?.authorized && !isRelayed(socket) && (await hasSwitchedToRelay())) return exchange(asked);
      const reason = limit.aborted
        ? `the request timed out after ${seconds} s`
        : closed
          ? `the connection was closed (the server is down${isRelayed(socket) ? ', or SSH could not start a session to relay to it' : ''})`
          : messageOf(cause);
      throw new GarboardError('no-answer', `${label}: ${reason}`, { cause });
    }
  }

  function close(): void {
    forwarded.destroy();
    relayed.destroy();
  }
  return { label, send, receive, close };
}
