import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ClusterKeys } from '../../../src/cluster/keys.ts';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';

export interface KubeletAnswers {
  /** Undefined for a refusal. */
  log: (pod: string) => string | undefined;
  exec: (pod: string, command: string[]) => { stdout: string; status?: object } | undefined;
}

/** On loopback, the two routes of a kubelet that the API server calls for `logs` and `exec`. */
export async function startKubelet(keys: ClusterKeys, answers: KubeletAnswers) {
  const spec = { authority: 'cluster', commonName: 'kubelet', usages: ['server'], names: ['127.0.0.1'] } as const;
  const { cert, key } = await pki.issue(keys, spec, DAY_MS);
  const podOf = (url = '') => url.split('/')[3];
  const server = createServer({ cert, key }, ({ url }, response) => {
    const log = answers.log(podOf(url));
    response.writeHead(log === undefined ? 403 : 200).end(log ?? 'not for you');
  });
  server.on('upgrade', ({ url = '' }, socket) => {
    socket.on('error', () => {});
    const answer = answers.exec(podOf(url), new URL(url, 'https://localhost').searchParams.getAll('command'));
    if (answer) speakSpdy(socket, answer.stdout, answer.status ?? { status: 'Success' });
    else socket.end('HTTP/1.1 403 Forbidden\r\nContent-Length: 11\r\n\r\nnot for you');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: (server.address() as AddressInfo).port, stop: () => server.close().closeAllConnections() };
}

const SPDY = { synStream: 0x80030001, synReply: 0x80030002, fin: 1 };
const ZLIB_HEAD = '7801';
/** A stored block with a count of no headers, and a flush. */
const NO_HEADERS = '000400fbff00000000000000ffff';

/** The API server opens the stream of the status, and then that of the output. */
function speakSpdy(socket: Duplex, stdout: string, status: object) {
  const word = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const send = (head: number, flags: number, body: Buffer) =>
    socket.write(Buffer.concat([word(head), word(flags * 2 ** 24 + body.length), body]));
  socket.write(
    'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n',
  );
  const streams: number[] = [];
  let rest = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    for (
      ;
      rest.length >= 8 && rest.length >= 8 + rest.readUIntBE(5, 3);
      rest = rest.subarray(8 + rest.readUIntBE(5, 3))
    ) {
      if (rest.readUInt32BE(0) !== SPDY.synStream) continue;
      const headers = Buffer.from(streams.length === 0 ? ZLIB_HEAD + NO_HEADERS : NO_HEADERS, 'hex');
      streams.push(rest.readUInt32BE(8));
      send(SPDY.synReply, 0, Buffer.concat([rest.subarray(8, 12), headers]));
      if (streams.length < 2) continue;
      send(streams[1], SPDY.fin, Buffer.from(stdout));
      send(streams[0], SPDY.fin, Buffer.from(JSON.stringify(status)));
    }
  });
}
