import { readFile, rename, writeFile } from 'node:fs/promises';
import * as z from 'zod';
import { ignoreAbsence } from '../../system/files.ts';
import { jsonOf } from '../../util/json.ts';

/** Beyond those to keep, for the trials and the failed uploads in between. */
const SPARE_ENTRIES = 200;

const entrySchema = z.object({
  name: z.string(),
  size: z.number(),
  sha256: z.string(),
  /** When it last matched that digest, and the file's ctime then. */
  checked: z.object({ at: z.number(), ctime: z.number() }).optional(),
});
const indexSchema = z.object({ version: z.literal(1), backups: z.array(entrySchema) });

/** A backup that this host has made and verified. */
export type Made = z.infer<typeof entrySchema>;

/** The script knows the host's folders. */
const pathOf = (): string => process.env.GARBOARD_BACKUP_INDEX ?? '';

/** In the order in which they were made. A lost index only makes the backups be judged by their content. */
export async function readIndex(): Promise<Made[]> {
  const text = await readFile(pathOf(), 'utf8').catch(ignoreAbsence);
  return indexSchema.safeParse(jsonOf(text)).data?.backups ?? [];
}

export async function writeIndex(made: Made[], keep: number): Promise<void> {
  const temporary = `${pathOf()}.garboard-new`;
  const text = JSON.stringify({ version: 1, backups: made.slice(-(keep + SPARE_ENTRIES)) });
  await writeFile(temporary, `${text}\n`, { mode: 0o600, flush: true });
  await rename(temporary, pathOf());
}
