import { readFile } from 'node:fs/promises';
import { ignoreAbsence } from '../../system/files.ts';
import { compact } from '../../util/lists.ts';

/** The first that exists. Node.js has its own list, which lacks `trustedCas` and the CAs of the host's image. */
export async function readTrustStore(paths: string[]): Promise<string[]> {
  const stores = await Promise.all(paths.map((path) => readFile(path, 'utf8').catch(ignoreAbsence)));
  return compact(stores).slice(0, 1);
}
