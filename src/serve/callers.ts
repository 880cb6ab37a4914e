import { X509Certificate } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { type ClusterKeys, trustedAuthorities } from '../cluster/keys.ts';
import { ADMIN_USER } from '../cluster/users.ts';
import type { Site } from '../schema/site.ts';
import { isoTime } from '../util/time.ts';
import { checkHostToken, isHostToken } from './host-token.ts';
import { checkKeystoneToken } from './keystone.ts';
import { Rejection } from './rejection.ts';

/** It has every right here, and none in Kubernetes. */
export const PROVISIONERS = 'garboard:provisioners';

const CLIENT_USE = '1.3.6.1.5.5.7.3.2';

export interface Trust {
  keys: ClusterKeys;
  site: Site;
}

export interface Caller {
  /** For the log and the history. */
  name: string;
  /** The one host that it may ask about. An administrator has none. */
  host?: string;
}

export interface Peer {
  commonName: string;
  groups: string[];
  certificate: X509Certificate;
}

/**
 * The holder of a client certificate, whatever its dates. The cluster's own CA must have signed it: a root above that
 * CA also signs for others.
 */
export function peerOf(request: IncomingMessage, keys: ClusterKeys): Peer | undefined {
  const { raw, subject } = (request.socket as TLSSocket).getPeerCertificate();
  if (!raw) return undefined;
  const certificate = new X509Certificate(raw);
  const isOurs = trustedAuthorities(keys, 'cluster').some(({ cert }) =>
    certificate.verify(new X509Certificate(cert).publicKey),
  );
  if (!isOurs || !certificate.keyUsage?.includes(CLIENT_USE))
    throw new Rejection('unauthenticated', "the certificate is not a client certificate signed by the cluster's CA");
  return { commonName: String(subject.CN), groups: [subject.O ?? []].flat(), certificate };
}

export function requireCurrent({ certificate }: Peer, what: string, fix: string): void {
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  if (Date.now() > to) throw new Rejection('unauthenticated', `${what} expired at ${isoTime(to)}`, fix);
  if (Date.now() < from)
    throw new Rejection('unauthenticated', `${what} is not valid until ${isoTime(from)}`, 'Check the clocks.');
}

export async function callerOf(request: IncomingMessage, { keys, site }: Trust): Promise<Caller> {
  const { authorization = '', 'x-auth-token': header } = request.headers;
  const token = String(header ?? /^Bearer +(.+)/i.exec(authorization)?.[1] ?? '').trim();
  if (isHostToken(token)) {
    const host = checkHostToken(keys, token, Date.now());
    return { name: `token for ${host}`, host };
  }
  const keystone = site.serve?.keystone;
  if (token && keystone) return { name: await checkKeystoneToken(keystone, token) };

  const peer = peerOf(request, keys);
  if (!peer)
    throw new Rejection(
      'unauthenticated',
      token
        ? 'the token is not a host token, and serve.keystone is not set'
        : 'the request has no token or certificate',
      'Send a token in X-Auth-Token, or a client certificate.',
    );
  requireCurrent(peer, 'the certificate', 'Get a new one with garboard kubeconfig.');
  if (!peer.groups.some((group) => group === PROVISIONERS || group === ADMIN_USER.group))
    throw new Rejection('forbidden', `${peer.commonName} is not in the group ${PROVISIONERS}`);
  return { name: `certificate of ${peer.commonName}` };
}
