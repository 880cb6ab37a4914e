import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import type { Credential } from '../../pki/pki.ts';
import { sha256Of } from '../../system/digest.ts';
import { cacheDirectory, readRegularFile, writeAtomically } from '../../system/files.ts';
import { jsonOf } from '../../util/json.ts';

/** A command that starts with a certificate should get its requests in before that ends. */
const MARGIN_MS = 60_000;

const credentialSchema = z.object({ cert: z.string(), key: z.string(), expires: z.number() });

/** kubectl starts its plug-in for every command, and each issuing costs a login and a line of the history. */
export async function cachedCredential(request: unknown, issue: () => Promise<Credential>): Promise<Credential> {
  const folder = join(cacheDirectory(), 'credentials');
  const path = join(folder, `${sha256Of(JSON.stringify(request))}.json`);
  const { data: kept } = credentialSchema.safeParse(jsonOf((await readRegularFile(path)) ?? ''));
  if (kept && kept.expires - Date.now() > MARGIN_MS) return kept;
  const credential = await issue();
  await mkdir(cacheDirectory(), { recursive: true });
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeAtomically(path, JSON.stringify(credential), 0o600);
  return credential;
}
