import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import { httpsUrl } from '../cluster/addresses.ts';
import { type ClusterKeys, verifyingBundle } from '../cluster/keys.ts';
import { API_USER } from '../cluster/users.ts';
import { messageOf } from '../errors/error.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { createLoopbackIdentity, LOOPBACK } from '../pki/loopback.ts';
import { pki } from '../pki/pki.ts';
import { renderKubeconfig } from '../render/secrets.ts';
import { DAY_MS } from '../util/time.ts';
import { dataGuard, failureReply, type Reply } from './data-guard.ts';

interface ApiProxyOptions {
  /** Of a socket that leads to an API server. */
  socketPath: () => Promise<string>;
  /** The same API server. */
  api: AnyObjects;
  keys: ClusterKeys;
  /** Where to write the kubeconfig, in a private folder. */
  path: string;
  /** Closes it. */
  signal: AbortSignal;
}

const IDLE_MS = 5000;

/** A proxy on loopback for one call of Helm, which has no other way to the API. Every request passes `dataGuard`. */
export async function openApiProxy({ socketPath, api, keys, path, signal }: ApiProxyOptions): Promise<string> {
  const [user, local] = await Promise.all([pki.issue(keys, API_USER, DAY_MS), createLoopbackIdentity()]);
  const ca = verifyingBundle(keys, 'cluster');
  // Each socket may hold an SSH session, and Helm sends many requests at once.
  const agent = new Agent({ keepAlive: true, maxSockets: 4, timeout: IDLE_MS, ca, cert: user.cert, key: user.key });
  const guard = dataGuard(api);

  async function serve(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const { method = '', url = '' } = incoming;
    const sent = await buffer(incoming);
    const verdict = await guard(method, url.replace(/\?.*/, ''), sent.toString());
    if (verdict && 'status' in verdict) return answer(outgoing, verdict);
    const body = verdict ? Buffer.from(JSON.stringify(verdict.send)) : sent;
    const { 'transfer-encoding': _chunked, ...others } = incoming.headers;
    const headers = { ...others, host: 'localhost', 'content-length': body.length };
    const options = { agent, method, path: url, headers, socketPath: await socketPath() };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request(options, resolve).on('error', reject).end(body);
    });
    // A watch sends its headers long before its first event.
    outgoing.writeHead(reply.statusCode ?? 0, reply.headers).flushHeaders();
    await pipeline(reply, outgoing);
  }

  // Other users of this machine can reach the port, so it admits one certificate, which the cluster itself does not.
  const tls = {
    ca: local.ca,
    cert: local.server.cert,
    key: local.server.key,
    requestCert: true,
    rejectUnauthorized: false,
  };
  const server = createServer({ ...tls, keepAliveTimeout: 0 }, (incoming, outgoing) => {
    if (!(incoming.socket as TLSSocket).authorized)
      return answer(outgoing, failureReply(401, 'Unauthorized', 'this port is only for the Helm that garboard runs'));
    serve(incoming, outgoing).catch((error: unknown) =>
      outgoing.headersSent ? outgoing.destroy() : answer(outgoing, failureReply(502, '', messageOf(error))),
    );
  });
  signal.addEventListener('abort', () => {
    server.closeAllConnections();
    agent.destroy();
  });
  await once(server.listen({ host: LOOPBACK, port: 0, signal }), 'listening');
  const url = httpsUrl(LOOPBACK, (server.address() as AddressInfo).port);
  const text = renderKubeconfig([{ name: 'cluster', url }], local.ca, 'garboard', local.client);
  await writeFile(path, text, { mode: 0o600 });
  return path;
}

function answer(outgoing: ServerResponse, { status, body }: Reply): void {
  outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
