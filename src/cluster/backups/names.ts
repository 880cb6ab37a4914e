import { parseIsoTime } from '../../util/time.ts';

const TIME = String.raw`(?<time>\d{8}T\d{6}Z)`;
const SCHEDULED = new RegExp(
  String.raw`^[a-z0-9][a-z0-9-]{0,62}_(?<uid>[a-z0-9-]{1,8})_(?<host>[a-z0-9][a-z0-9.-]{0,252})_${TIME}\.tar(\.age)?$`,
);
const SAFETY = new RegExp(String.raw`^${TIME}-[\w.+-]{1,200}\.backup$`);

export interface BackupName {
  /** `safety`: garboard made it before a step that cannot be undone. */
  kind: 'scheduled' | 'safety';
  /** Milliseconds since 1970, to the second. */
  created: number;
  /** Of a scheduled one: the start of the cluster's UID, and the host that made it. */
  uid?: string;
  host?: string;
}

/** Undefined for any name that garboard does not give. So one that passes is safe in a path, a URL and a terminal. */
export function readBackupName(name: string): BackupName | undefined {
  const { time = '', uid, host } = (SCHEDULED.exec(name) ?? SAFETY.exec(name))?.groups ?? {};
  const created = parseIsoTime(time.replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
  return Number.isNaN(created) ? undefined : { kind: uid ? 'scheduled' : 'safety', created, uid, host };
}

/** A folder may also hold those of an earlier cluster, or be shared with other hosts. */
export const madeBy = (uid: string, host: string, names: string[] = []): string[] =>
  names.filter((name) => {
    const read = readBackupName(name);
    return read?.uid === uid.slice(0, 8) && read.host === host;
  });
