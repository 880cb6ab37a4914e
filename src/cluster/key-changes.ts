import type { ClusterKeys, FoundKeys } from './keys.ts';
import type { KnownCluster } from './observed.ts';
import type { ClusterRecord } from './record.ts';

export const ROTATIONS = ['certificates', 'ca', 'encryption-key', 'service-account-key'] as const;
export type Rotation = (typeof ROTATIONS)[number];

/** Accept the new key, then use it, then stop accepting the old. Each is finished on every host before the next. */
export const ROTATION_PHASES = ['trust', 'switch', 'drop'] as const;
export type RotationPhase = (typeof ROTATION_PHASES)[number];

/** Certificates have no key in common, so they are reissued in one go. */
export const phasesOf = (what: Rotation): readonly RotationPhase[] =>
  what === 'certificates' ? ['drop'] : ROTATION_PHASES;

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

/** The keys that a restore goes on with. They may have been rotated for a reason, so never older ones than are known. */
export function newestKeys(
  backup: { created: number; record: ClusterRecord; keys: ClusterKeys },
  cluster: KnownCluster | undefined,
  current: ClusterKeys | undefined,
  found: FoundKeys[],
): ClusterKeys {
  const { epoch = 0, serial = 0 } = cluster?.record ?? {};
  // As after a host was rolled back.
  const hostsAreOlder = cluster?.record && (epoch - backup.record.epoch || serial - backup.record.serial) < 0;
  if (current && !hostsAreOlder) return current;
  const onHost = cluster?.record ? undefined : found.find(({ since }) => since === undefined);
  return (found.find((each) => isNewer(each, backup)) ?? onHost ?? backup).keys;
}

function isNewer(
  { keys, since = 0, isSinceGuessed }: FoundKeys,
  backup: { created: number; keys: ClusterKeys },
): boolean {
  const [own, saved] = [keys, backup.keys].map(({ authorities }) => authorities.cluster.expires ?? 0);
  const looksOlder =
    (own ?? 0) < (saved ?? 0) || backup.keys.retiredEncryption?.some(({ name }) => name === keys.encryption[0]?.name);
  return since > backup.created && !(isSinceGuessed && looksOlder);
}

/** The keys, able to read a snapshot that names the `needed` encryption keys. No encryption key of the others is lost. */
export function ableToRead(
  keys: ClusterKeys,
  others: Pick<ClusterKeys, 'encryption' | 'retiredEncryption'>[],
  needed: string[],
): ClusterKeys {
  const all = distinct([...others, keys].flatMap((each) => [...(each.retiredEncryption ?? []), ...each.encryption]));
  const encryption = distinct([...keys.encryption, ...all.filter(({ name }) => needed.includes(name))]);
  const wasRetired = (name: string): boolean =>
    [keys, ...others].some((each) => each.retiredEncryption?.some((key) => key.name === name));
  const retired = all.filter(({ name }) => wasRetired(name) || !encryption.some((key) => key.name === name));
  return { ...keys, encryption, retiredEncryption: retired.length > 0 ? retired : undefined };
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
