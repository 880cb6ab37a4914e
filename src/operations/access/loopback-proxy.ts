import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { httpsUrl } from '../../cluster/addresses.ts';
import { messageOf } from '../../errors/error.ts';
import { createLoopbackIdentity, LOOPBACK } from '../../pki/loopback.ts';
import { renderKubeconfig } from '../../render/secrets.ts';

interface LoopbackOptions {
  /** Of the kubeconfig's context. */
  name: string;
  connect: () => Promise<Duplex>;
  onFailure: (reason: string) => void;
  /** Closes it. */
  signal: AbortSignal;
}

/**
 * Returns the one kubeconfig that it admits, since every user of this machine can reach its port. It passes bytes on,
 * and so carries watches, `exec` and `port-forward` without knowing them.
 */
export async function openLoopbackProxy({ name, connect, onFailure, signal }: LoopbackOptions): Promise<string> {
  const { ca, server: own, client } = await createLoopbackIdentity();
  const tls = { ca, cert: own.cert, key: own.key, requestCert: true, rejectUnauthorized: true };
  const server = createServer({ ...tls, noDelay: true }, (local) => {
    local.on('error', () => {});
    connect().then(
      (remote) => (local.destroyed ? remote.destroy() : pipeline(local, remote, local, () => {})),
      (error: unknown) => {
        if (!signal.aborted) onFailure(messageOf(error));
        local.destroy();
      },
    );
  });
  // Someone who connects and says nothing must not keep the process alive.
  server.on('connection', (socket) => socket.unref());
  await once(server.listen({ host: LOOPBACK, port: 0, signal }), 'listening');
  const url = httpsUrl(LOOPBACK, (server.address() as AddressInfo).port);
  return renderKubeconfig([{ name, url }], ca, `${name}-proxy`, client);
}
