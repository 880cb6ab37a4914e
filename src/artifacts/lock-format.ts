import * as z from 'zod';
import { GarboardError, messageOf } from '../errors/error.ts';
import { SHA256 } from '../system/digest.ts';
import { byKey } from '../util/compare.ts';
import { jsonText } from '../util/json.ts';
import { SOFTWARE, SOURCES, type SourceName, type Versions } from '../versions/software.ts';

const FORMAT = 1;

/** Versions become parts of paths and URLs. */
export const VERSION = /^\d[\w.+-]*$/;

export const validVersion = (text = ''): string | undefined => (VERSION.test(text) ? text : undefined);

export interface Lock {
  source: SourceName;
  versions: Partial<Versions>;
  /** By `component/version/architecture/file`. */
  sha256: Record<string, string>;
}

const newerSchema = z.object({ format: z.number().gt(FORMAT) });
const lockSchema = z.strictObject({
  format: z.literal(FORMAT),
  source: z.enum(SOURCES),
  versions: z.partialRecord(z.enum(SOFTWARE), z.string().regex(VERSION, 'not a version')),
  sha256: z.record(z.string(), z.string().regex(SHA256, 'not a SHA-256 digest')),
});

export function parseLock(text: string, path: string): Lock {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw damaged(path, messageOf(error));
  }
  const newer = newerSchema.safeParse(data);
  if (newer.success) {
    const message = `the lock file ${path} has format ${newer.data.format}, and this garboard reads format ${FORMAT}`;
    throw new GarboardError('lock-file-newer', message, { fix: 'Upgrade garboard.' });
  }
  const lock = lockSchema.safeParse(data);
  if (lock.success) return lock.data;
  throw damaged(path, lock.error.issues.map((issue) => [...issue.path, issue.message].join(': ')).join('; '));
}

export function formatLock({ source, versions, sha256 }: Lock): string {
  return jsonText({ format: FORMAT, source, versions: sorted(versions), sha256: sorted(sha256) });
}

function sorted(record: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(record).sort(byKey));
}

function damaged(path: string, reason: string): GarboardError {
  return new GarboardError('lock-file-damaged', `the lock file ${path} is damaged: ${reason}`, {
    fix: 'Restore it from version control, or delete it so that garboard writes a new one.',
  });
}
