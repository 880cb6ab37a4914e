import type { AuthorityName, ClusterKeys } from '../cluster/keys.ts';
import { certificatesIn } from '../schema/fields/file-fields.ts';
import { DAY_MS, HOUR_MS } from '../util/time.ts';

/** The common names of the CAs that garboard makes. */
export const AUTHORITY_NAMES: Record<AuthorityName, string> = {
  cluster: 'kubernetes',
  etcd: 'etcd-ca',
  frontProxy: 'front-proxy-ca',
};
export const AUTHORITY_LIFETIME_MS = 3650 * DAY_MS;
/** A host whose clock is behind by less than this accepts a new certificate at once. */
export const BACKDATE_MS = HOUR_MS;

/** The CAs that the operator brought. kubeadm's have the same names as garboard's, but not its serial or lifetime. */
export function ownAuthoritiesIn({ authorities }: ClusterKeys): AuthorityName[] {
  return (Object.keys(AUTHORITY_NAMES) as AuthorityName[]).filter((name) =>
    certificatesIn(authorities[name].cert).some(
      ({ subject, issuer, serialNumber, validFrom, validTo }) =>
        subject !== `CN=${AUTHORITY_NAMES[name]}` ||
        issuer !== subject ||
        !/^01\w{30}$/.test(serialNumber) ||
        Date.parse(validTo) - Date.parse(validFrom) !== AUTHORITY_LIFETIME_MS + BACKDATE_MS,
    ),
  );
}
