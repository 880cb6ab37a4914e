import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { PublicText } from '../../../src/util/secret.ts';

/** A CA, and the files of a certificate from it for 127.0.0.1. */
export function privateCa(folder: string) {
  const request = (name: string, more: string) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 -days 2 -subj /CN=${name} -out ${name}.crt ${key} ${more}`;
    execFileSync('openssl', args.trim().split(' '), { cwd: folder, stdio: 'pipe' });
  };
  request('ca', '');
  request('server', '-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE');
  return {
    ca: new PublicText('./ca.crt', readFileSync(join(folder, 'ca.crt'), 'utf8')),
    tls: { certificate: join(folder, 'server.crt'), key: join(folder, 'server.key') },
  };
}

/** Like `serve`, over TLS. */
export async function serveTls({ tls }: ReturnType<typeof privateCa>, listener: RequestListener) {
  const options = { cert: readFileSync(tls.certificate), key: readFileSync(tls.key) };
  const server = createServer(options, listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
