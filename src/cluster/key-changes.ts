import type { ClusterKeys } from './keys.ts';

export const ROTATIONS = ['certificates', 'ca', 'encryption-key', 'service-account-key'] as const;
export type Rotation = (typeof ROTATIONS)[number];

/** Accept the new key, then use it, then stop accepting the old. Each is finished on every host before the next. */
export const PHASES = ['trust', 'switch', 'drop'] as const;
export type Phase = (typeof PHASES)[number];

/** Certificates have no key in common, so they are reissued in one go. */
export const phasesOf = (what: Rotation): readonly Phase[] => (what === 'certificates' ? ['drop'] : PHASES);

/** The keys of the first phase. `fresh` supplies whatever is new. */
export function trustingNew(keys: ClusterKeys, what: Rotation, fresh: ClusterKeys): ClusterKeys {
  if (what === 'encryption-key') return { ...keys, encryption: [...keys.encryption, ...fresh.encryption] };
  if (what === 'ca') return { ...keys, standby: { ...keys.standby, authorities: fresh.authorities } };
  return what === 'certificates' ? keys : { ...keys, standby: { serviceAccount: fresh.serviceAccount } };
}

export function switchedToNew(keys: ClusterKeys, what: Rotation): ClusterKeys {
  const { authorities, serviceAccount, encryption, standby } = keys;
  if (what === 'encryption-key') return { ...keys, encryption: [...encryption.slice(-1), ...encryption.slice(0, -1)] };
  if (what === 'ca')
    return standby?.authorities
      ? { ...keys, authorities: standby.authorities, standby: { ...standby, authorities } }
      : keys;
  return standby?.serviceAccount
    ? { ...keys, serviceAccount: standby.serviceAccount, standby: { serviceAccount } }
    : keys;
}

export function withoutOld(keys: ClusterKeys, what: Rotation): ClusterKeys {
  // Where an expired CA has called its rotation off, pods may still hold tokens of the other service-account key.
  const serviceAccount = what === 'ca' ? keys.standby?.serviceAccount : undefined;
  if (what !== 'encryption-key') return { ...keys, standby: serviceAccount && { serviceAccount } };
  const retiredEncryption = distinct([...(keys.retiredEncryption ?? []), ...keys.encryption.slice(1)]);
  return { ...keys, encryption: keys.encryption.slice(0, 1), retiredEncryption };
}

/** Today's keys, able to read the Secrets of a snapshot that names these encryption keys. */
export function ableToRead(keys: ClusterKeys, saved: ClusterKeys, needed: string[]): ClusterKeys {
  const retired = saved.retiredEncryption ?? [];
  const readers = [...saved.encryption, ...retired].filter(({ name }) => needed.includes(name));
  const archive = distinct([...(keys.retiredEncryption ?? []), ...retired]);
  return {
    ...keys,
    encryption: distinct([...keys.encryption, ...readers]),
    retiredEncryption: archive.length > 0 ? archive : undefined,
  };
}

/** No certificate of the former etcd CA counts any more, not even in the middle of a rotation. */
export function withNewEtcdAuthority(keys: ClusterKeys, { authorities: { etcd } }: ClusterKeys): ClusterKeys {
  const standby = keys.standby?.authorities
    ? { ...keys.standby, authorities: { ...keys.standby.authorities, etcd } }
    : keys.standby;
  return { ...keys, authorities: { ...keys.authorities, etcd }, standby };
}

const distinct = (list: ClusterKeys['encryption']): ClusterKeys['encryption'] => [
  ...new Map(list.map((key) => [key.name, key])).values(),
];

export const rotateCommand = (what: Rotation): string =>
  `garboard rotate ${what}${what === 'ca' || what === 'service-account-key' ? ' --allow restart-pods' : ''}`;
