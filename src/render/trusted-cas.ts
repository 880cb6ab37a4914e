import { CONFIG } from '../cluster/paths.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile } from './desired.ts';
import { textFile } from './files.ts';

/** Go programs read the trust store once, so this is also an input of those that call outside servers. */
export function trustedCasFile({ trustedCas }: ClusterSpec): DesiredFile[] {
  return trustedCas.length > 0 ? [textFile(`${CONFIG}/trusted-cas.crt`, trustedCas.map(textOf).join(''), 0o644)] : [];
}

/** What update-ca-certificates and update-ca-trust write. */
export const TRUST_STORES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem'];
