import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

// A port stays free until its server has started, so the kernel could offer it to a concurrent test too.
const given = new Set<number>();

export async function freePort(address = '127.0.0.1'): Promise<number> {
  const server = createServer().listen(0, address);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  if (given.has(port)) return freePort(address);
  given.add(port);
  return port;
}
