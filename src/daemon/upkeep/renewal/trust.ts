import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { AuthorityName } from '../../../cluster/keys.ts';
import { AUTHORITY_PATHS } from '../../../cluster/paths.ts';
import { HOST_USER } from '../../../cluster/upkeep/certificates.ts';

export interface Identity {
  name: string;
  ip: string;
  /** The `certificateSerial` of the record when it was issued. */
  serial: number;
  expires: number;
}

const SUBJECT = new RegExp(`^O=garboard:serial:(\\d+)\nCN=${HOST_USER}([\\w.-]+)$`);

export const trustedBundle = (authority: AuthorityName): string =>
  readFileSync(`${AUTHORITY_PATHS[authority]}.crt`, 'utf8');

/** By the signature alone. Dates are judged by the cluster's time, which a host learns only once it is connected. */
export const isSignedBy = (certificate: X509Certificate, bundle: string): boolean =>
  bundle.split(/(?=-----BEGIN)/).some((ca) => certificate.verify(new X509Certificate(ca).publicKey));

/** Of the other end of a connection, if it is a host of the cluster at its own address. */
export function identityOf(certificate: X509Certificate | undefined, ip: string, bundle: string): Identity | undefined {
  const [, serial, name] = SUBJECT.exec(certificate?.subject ?? '') ?? [];
  if (!certificate || !name || !certificate.checkIP(ip) || !isSignedBy(certificate, bundle)) return undefined;
  return { name, ip, serial: Number(serial), expires: Date.parse(certificate.validTo) };
}
