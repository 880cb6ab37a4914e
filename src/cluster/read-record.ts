import { isMap } from '../util/json.ts';
import { type HostRecord, hostRecordSchema, RECORD_VERSION } from './record.ts';

type Stored = Record<string, unknown>;

/** Each turns a record of that version into one of the next. */
const MIGRATIONS: Record<number, (record: Stored) => Stored> = {
  // Version 2 added only what is optional: the role `lb`, storage, hosts that join by script, and more settings.
  1: (record) => record,
};

export interface UnreadableRecord {
  /** `damaged`: it is not JSON, as after a disk fault. `invalid`: it is, and breaks the schema. `newer`: a later release wrote it. */
  kind: 'damaged' | 'invalid' | 'newer';
  reason: string;
}

export type RecordReading =
  { record: HostRecord; unreadable?: undefined } | { record?: undefined; unreadable: UnreadableRecord };

/** Reads the parsed JSON of a record of any released version. */
export function readRecord(stored: unknown): RecordReading {
  if (!isMap(stored)) return { unreadable: { kind: 'damaged', reason: 'it is empty, or not a JSON object' } };
  const version = Number(stored.version);
  if (version > RECORD_VERSION)
    return { unreadable: { kind: 'newer', reason: 'it was written by a newer release of garboard' } };
  const { data: record, error } = hostRecordSchema.safeParse(migrated(stored, version));
  if (record) return { record };
  const [issue] = error.issues;
  return { unreadable: { kind: 'invalid', reason: `${issue?.path.join('.')}: ${issue?.message}` } };
}

function migrated(record: Stored, version: number): Stored {
  const migrate = MIGRATIONS[version];
  return migrate ? migrated({ ...migrate(record), version: version + 1 }, version + 1) : record;
}
