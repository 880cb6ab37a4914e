import { type ClientHttp2Session, connect, constants } from 'node:http2';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { expect } from 'vitest';
import type { TestLab } from './lab.ts';
import { eventually, start } from './process.ts';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const MAX_RETRIES = 10;

/**
 * Writes and reads all the time through one Node's load balancer, on one HTTP/2 connection, as client-go does. It repeats
 * only what client-go repeats: a request that the server never took, an answer with Retry-After, and a read whose
 * connection broke.
 */
export async function startNodeClient(lab: TestLab, node: string) {
  await lab.kubectl('cp1', 'create serviceaccount client');
  await lab.kubectl('cp1', 'create clusterrolebinding client --clusterrole edit --serviceaccount default:client');
  const token = await lab.kubectl('cp1', 'create token client --duration 2h');
  const path = join(lab.directory, 'api.sock');
  const tunnel = start('ssh', ['-F', join(lab.directory, 'ssh_config'), '-N', '-L', `${path}:127.0.0.1:7445`, node]);
  let session: ClientHttp2Session | undefined;

  async function open() {
    const ca = await lab.ssh(node, 'cat /etc/kubernetes/pki/ca.crt');
    const createConnection = () => connectTls({ path, ca, servername: 'localhost', ALPNProtocols: ['h2'] });
    const opened = connect('https://localhost', { createConnection });
    await new Promise((resolve, reject) => opened.once('connect', resolve).on('error', reject));
    return opened;
  }

  async function attempt(method: string, url: string, body?: object) {
    if (!session || session.closed || session.destroyed) session = await open();
    const headers = { ':method': method, ':path': url, authorization: `Bearer ${token}` };
    const stream = session.request({ ...headers, 'content-type': 'application/json' }, { endStream: !body });
    if (body) stream.end(JSON.stringify(body));
    return new Promise<{ status?: number; retryAfter?: number; text: string; refused: boolean }>((resolve) => {
      let [head, text]: [Record<string, unknown>, string] = [{}, ''];
      stream.setEncoding('utf8').on('response', (received) => (head = received));
      stream.on('data', (chunk) => (text += chunk)).on('error', (error) => (text += error.message));
      stream.on('close', () =>
        resolve({
          status: stream.rstCode ? undefined : (head[':status'] as number),
          retryAfter: head['retry-after'] === undefined ? undefined : Number(head['retry-after']),
          refused: stream.rstCode === constants.NGHTTP2_REFUSED_STREAM,
          text,
        }),
      );
    });
  }

  async function send(method: string, url: string, body?: object) {
    for (let retries = 0; ; retries++) {
      const { status, retryAfter, refused, text } = await attempt(method, url, body);
      if (status && status < 300) return text;
      const pause = refused ? 0 : !status && method === 'GET' ? 1 : retryAfter;
      if (pause === undefined || retries === MAX_RETRIES) throw new Error(`${method}: ${status} ${text}`);
      await sleep(pause * 1000);
    }
  }

  await eventually(() => send('GET', `${CONFIG_MAPS}?limit=1`), 30);
  const [acknowledged, failures]: string[][] = [[], []];
  let stopped = false;
  const working = (async () => {
    for (let number = 0; !stopped; number++) {
      const name = `through-${node}-${number}`;
      try {
        await send('POST', CONFIG_MAPS, { metadata: { name, labels: { from: 'node' } } });
        acknowledged.push(name);
        await send('GET', `${CONFIG_MAPS}/${name}`);
      } catch (error) {
        failures.push(`${new Date().toISOString()} ${(error as Error).message}`);
      }
      await sleep(250);
    }
  })();

  return {
    /** No request has failed, writes go on, and the API has every one that it acknowledged. */
    async expectUndisturbed() {
      const expected = [...acknowledged];
      await eventually(async () => expect(acknowledged.length + failures.length).toBeGreaterThan(expected.length));
      expect(failures).toEqual([]);
      const { items } = JSON.parse(await send('GET', `${CONFIG_MAPS}?labelSelector=from%3Dnode`));
      const found = new Set(items.map((item: { metadata: { name: string } }) => item.metadata.name));
      expect(expected.filter((name) => !found.has(name))).toEqual([]);
    },
    /** For after a power cut, which may fail the requests that were under way. What was acknowledged still counts. */
    forgive: () => failures.splice(0),
    async stop() {
      stopped = true;
      await working;
      session?.destroy();
      tunnel.child.kill();
    },
  };
}
