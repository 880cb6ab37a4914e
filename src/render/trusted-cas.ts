import { CONFIG } from '../cluster/paths.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile } from './desired.ts';
import { textFile } from './files.ts';

/** Go programs read the trust store once, so this is also an input of those that call outside servers. */
export function trustedCasFile({ trustedCas }: ClusterSpec): DesiredFile[] {
  return trustedCas.length > 0 ? [textFile(`${CONFIG}/trusted-cas.crt`, trustedCas.map(textOf).join(''), 0o644)] : [];
}
