import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { CERTIFICATES } from '../../../cluster/upkeep/certificates.ts';
import type { HostAddress } from '../../../cluster/upkeep/settings.ts';
import type { Signer } from './protocol.ts';
import { identityOf, trustedBundle } from './trust.ts';

const CONNECT_MS = 4000;
const CALL_MS = 20_000;

/** What a host shows and trusts, as the files are now. */
export interface Credentials {
  /** The certificate and its key. */
  identity: string;
  bundle: string;
}

export const ownCredentials = (): Credentials => ({
  identity: readFileSync(CERTIFICATES.identity.path, 'utf8'),
  bundle: trustedBundle('cluster'),
});

export interface Line {
  /** This host's address. Its identity counts from no other. */
  from: string;
  to: HostAddress;
  credentials: () => Credentials;
  port: number;
}

/** Begins a request to a core host's daemon. Nothing is sent until that has shown who it is. */
export async function openCall({ from, to, credentials, port }: Line, path: string): Promise<ClientRequest> {
  const { identity, bundle } = credentials();
  const options = { host: to.ip, port, localAddress: from, cert: identity, key: identity, rejectUnauthorized: false };
  const socket = connect(options);
  const timer = setTimeout(() => socket.destroy(new Error(`port ${port} does not answer`)), CONNECT_MS);
  await once(socket, 'secureConnect').finally(() => clearTimeout(timer));
  if (identityOf(socket.getPeerX509Certificate(), to.ip, bundle)?.name === to.name)
    // Once the answer has begun, it is the answer that reports an error.
    return request({ method: 'POST', path, createConnection: () => socket }).on('error', () => {});
  socket.destroy();
  throw new Error('its certificate is not from a CA that this host trusts: run garboard apply');
}

export async function call<Answer>(line: Line, path: string, body: object, limitMs = CALL_MS): Promise<Answer> {
  const sent = await openCall(line, path);
  const timer = setTimeout(() => sent.destroy(new Error('it did not answer in time')), limitMs);
  try {
    const [response] = (await once(sent.end(JSON.stringify(body)), 'response')) as [IncomingMessage];
    const answer = await text(response);
    if (response.statusCode !== 200) throw new Error(answer);
    return JSON.parse(answer) as Answer;
  } finally {
    clearTimeout(timer);
    sent.destroy();
  }
}

export const remoteSigner = (line: Line): Signer => ({
  name: line.to.name,
  checkIn: (checkIn) => call(line, '/check-in', checkIn, CONNECT_MS * 2),
  sign: (publicKeys) => call(line, '/certificates', publicKeys),
  async inTurn(restart) {
    const sent = await openCall(line, '/turn');
    try {
      const [response] = (await once(sent.end(), 'response', { signal: AbortSignal.timeout(CALL_MS) })) as [
        IncomingMessage,
      ];
      if (response.statusCode !== 200) throw new Error(await text(response));
      response.on('error', () => {});
      await restart();
    } finally {
      sent.destroy();
    }
  },
});
