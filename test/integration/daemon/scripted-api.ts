import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createSecureServer, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { inject, onTestFinished, vi } from 'vitest';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';

const keys = await pki.createKeys();
const ca = keys.authorities.cluster.cert;

/** The files of a client's credential. `issue` replaces them. */
export async function credentialFiles() {
  const folder = mkdtempSync(join(inject('scratch'), 'access-'));
  const files = { ca: join(folder, 'ca.crt'), cert: join(folder, 'user.crt'), key: join(folder, 'user.key') };
  async function issue(commonName: string) {
    const { cert, key } = await pki.issue(keys, { authority: 'cluster', commonName, usages: ['client'] }, DAY_MS);
    writeFileSync(files.cert, cert);
    writeFileSync(files.key, key);
  }
  writeFileSync(files.ca, ca);
  await issue('first');
  return { files, issue };
}

/** An HTTP/2 server on loopback whose every request the test takes with `next`, and answers. */
export async function scriptedApi() {
  const spec = { authority: 'cluster', commonName: 'api', usages: ['server'], names: ['localhost'] } as const;
  const { cert, key } = await pki.issue(keys, spec, DAY_MS);
  const server = createSecureServer({ ca, cert, key, requestCert: true });
  const sessions: ServerHttp2Session[] = [];
  const waiting: ReturnType<typeof requestOf>[] = [];
  server.on('session', (session) => sessions.push(session));
  server.on('stream', (stream, headers) => waiting.push(requestOf(stream, headers[':path'])));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const session of sessions) session.destroy();
    server.close();
  });
  const next = () => vi.waitUntil(() => waiting.shift(), { timeout: 30_000, interval: 5 });
  return { url: `https://localhost:${(server.address() as AddressInfo).port}`, next };
}

function requestOf(stream: ServerHttp2Stream, path = '') {
  stream.on('error', () => {}).resume();
  const write = (text: string | Buffer) => {
    if (!stream.headersSent) stream.respond({ ':status': 200 });
    return new Promise((resolve) => stream.write(text, resolve));
  };
  return {
    stream,
    query: Object.fromEntries(new URL(path, 'https://localhost').searchParams),
    user: (stream.session?.socket as TLSSocket | undefined)?.getPeerCertificate().subject.CN,
    closed: new Promise((resolve) => stream.on('close', resolve)),
    write,
    emit: (type: string, object: object) => write(`${JSON.stringify({ type, object })}\n`),
    answer(status: number, body: object, headers = {}) {
      stream.respond({ ':status': status, ...headers });
      stream.end(JSON.stringify(body));
    },
  };
}
