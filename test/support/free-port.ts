import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

export async function freePort(address = '127.0.0.1') {
  const server = createServer().listen(0, address);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
