import { watchFile } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { JOIN_SERVICE_PORT, RELAY_SOCKET } from '../../components/index.ts';
import { messageOf } from '../../errors/error.ts';
import { openCluster } from '../cluster.ts';
import { jsonLog, startServer } from '../server.ts';
import { agentRoutes } from './agent-routes.ts';
import { joinHost } from './join.ts';
import { readTrust, withLocalWorld } from './local-world.ts';
import { Relay } from './relay.ts';
import { listenForOperators } from './relay-socket.ts';

// The program of the join service's unit. `components/join-service/join-service.ts` gives it these arguments.
const [self = '', address = '', certFile = '', keyFile = ''] = process.argv.slice(2);

const relay = new Relay();
const log = jsonLog((line) => process.stdout.write(`${line}\n`));

await listenForOperators(relay, RELAY_SOCKET);
const readPair = async (): Promise<{ cert: string; key: string }> => ({
  cert: await readFile(certFile, 'utf8'),
  key: await readFile(keyFile, 'utf8'),
});
const server = await startServer({
  address,
  port: JOIN_SERVICE_PORT,
  ...(await readPair()),
  trust: readTrust,
  log,
  async withCluster(work) {
    const { site } = await readTrust();
    return withLocalWorld(site, { self }, async (world) => work(await openCluster(world, site)));
  },
  agents: agentRoutes(relay, { trust: readTrust, log }, (joiner) => joinHost(self, joiner)),
});

// A renewal replaces the key first.
watchFile(certFile, () => {
  readPair()
    .then((pair) => server.setSecureContext(pair))
    .catch((error: unknown) => log('certificate-unreadable', { message: messageOf(error) }));
});
