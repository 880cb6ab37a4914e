import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { GarboardError, messageOf } from '../errors.ts';

export interface TunnelOptions {
  /** Names the far end in errors. */
  label: string;
  socketPath: () => Promise<string>;
  credentials: () => Promise<{ ca: string; cert: string; key: string }>;
  requestSeconds: number;
  signal: AbortSignal;
}

export interface Reply {
  status: number;
  text: string;
}

export interface Tunnel {
  label: string;
  send(method: string, path: string, body?: object, contentType?: string): Promise<Reply>;
  close(): void;
}

/** HTTPS with a client certificate, through a socket that SSH forwards. */
export function openTunnel({ label, socketPath, credentials, requestSeconds, signal }: TunnelOptions): Tunnel {
  const agent = new Agent({ keepAlive: true, maxSockets: 8 });
  async function send(method: string, path: string, body?: object, contentType = 'application/json'): Promise<Reply> {
    // Every server certificate names localhost, and the SSH connection has already said which host this is.
    const options = {
      agent,
      method,
      path,
      host: 'localhost',
      socketPath: await socketPath(),
      ...(await credentials()),
    };
    const limit = AbortSignal.timeout(requestSeconds * 1000);
    try {
      return await new Promise<Reply>((resolve, reject) => {
        const headers = { accept: 'application/json', 'content-type': contentType, 'user-agent': 'garboard' };
        request({ ...options, headers, signal: AbortSignal.any([signal, limit]) }, (response) => {
          text(response).then((all) => resolve({ status: response.statusCode ?? 0, text: all }), reject);
        })
          .on('error', reject)
          .end(body && JSON.stringify(body));
      });
    } catch (cause) {
      signal.throwIfAborted();
      const closed = ['ECONNRESET', 'EPIPE'].includes((cause as NodeJS.ErrnoException).code ?? '');
      const reason = limit.aborted
        ? `no answer within ${requestSeconds} s`
        : closed
          ? 'the connection closed (it is down, or sshd forbids TCP forwarding)'
          : messageOf(cause);
      throw new GarboardError('no-answer', `${label}: ${reason}`, { cause });
    }
  }
  return { label, send, close: () => agent.destroy() };
}
