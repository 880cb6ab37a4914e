import { readFile } from 'node:fs/promises';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { request } from 'node:https';
import type { AgentSettings } from '../../cluster/daemon/agent-settings.ts';

const CONNECT_MS = 5000;
const KEEP_ALIVE_MS = 5000;

export interface Call {
  request: ClientRequest;
  response: Promise<IncomingMessage>;
}

export type Caller = (method: 'GET' | 'PUT', path: string) => Call;

/** Reads the certificates as they are now. A job keeps its caller, since it may replace or remove those files. */
export async function openCaller(settings: AgentSettings, service: string): Promise<Caller> {
  const [ca, cert, key] = await Promise.all([settings.ca, settings.cert, settings.key].map((path) => readFile(path)));
  // The cluster's CA may be an intermediate one, whose root no host has.
  const options = { ca, cert, key, allowPartialTrustChain: true, localAddress: settings.ip, agent: false };
  return (method, path) => {
    const sent = request(`https://${service}/agent/${path}`, { ...options, method });
    const timer = setTimeout(() => sent.destroy(new Error('the connection timed out')), CONNECT_MS);
    sent.on('close', () => clearTimeout(timer));
    sent.on('socket', (socket) =>
      socket.once('secureConnect', () => {
        clearTimeout(timer);
        // A host that loses its power closes nothing, and a call may be quiet for any time.
        socket.setKeepAlive(true, KEEP_ALIVE_MS);
      }),
    );
    const response = new Promise<IncomingMessage>((resolve, reject) =>
      sent.on('response', resolve).on('error', reject),
    );
    return { request: sent, response };
  };
}
