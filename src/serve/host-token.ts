import { createHmac, timingSafeEqual } from 'node:crypto';
import type { ClusterKeys } from '../cluster/keys.ts';
import { isoTime } from '../util/time.ts';
import { Rejection } from './rejection.ts';

const PREFIX = 'garboard1~';

// Every control-plane host has this key, so a token needs no storage. A new CA ends them all.
const signatureOf = ({ authorities }: ClusterKeys, claim: string): string =>
  createHmac('sha256', authorities.cluster.key).update(claim).digest('base64url');

export const isHostToken = (token: string): boolean => token.startsWith(PREFIX);

/** `expires` is in milliseconds since 1970. */
export function issueHostToken(keys: ClusterKeys, host: string, expires: number): string {
  const claim = `${PREFIX}${host}~${Math.floor(expires / 1000)}`;
  return `${claim}~${signatureOf(keys, claim)}`;
}

/** Returns the host that it is for. */
export function checkHostToken(keys: ClusterKeys, token: string, now: number): string {
  const [, host = '', seconds] = token.split('~');
  const expires = Number(seconds) * 1000;
  const [given, expected] = [Buffer.from(token), Buffer.from(issueHostToken(keys, host, expires))];
  const fix = 'Get a new one with: garboard join-script HOST --token';
  if (given.length !== expected.length || !timingSafeEqual(given, expected))
    throw new Rejection(
      'unauthenticated',
      'this cluster did not issue the token, or its CA was rotated after the token was issued',
      fix,
    );
  if (expires <= now) throw new Rejection('unauthenticated', `the token expired at ${isoTime(expires)}`, fix);
  return host;
}
