import { readFile } from 'node:fs/promises';
import { openDispatcher } from '../../artifacts/upstream/dispatcher.ts';
import type { BackupSettings, S3Credentials } from '../../cluster/daemon/backup.ts';
import { type S3Client, s3Client } from '../../s3/client.ts';
import { ignoreAbsence } from '../../system/files.ts';
import { jsonOf } from '../../util/json.ts';
import { readTrustStore } from '../core/trust-store.ts';

/** Does `work` with this host's credentials, proxy and CAs. */
export async function withS3<Result>(
  { s3 }: BackupSettings,
  work: (client: S3Client) => Promise<Result>,
): Promise<Result> {
  if (!s3) throw new Error('the site file has no backup.s3');
  const credentials = await readCredentials(s3.credentials);
  const dispatcher = await openDispatcher({ cas: await readTrustStore(s3.trustStores) });
  try {
    return await work(s3Client(s3, credentials, dispatcher));
  } finally {
    await dispatcher.destroy();
  }
}

async function readCredentials(path: string): Promise<S3Credentials> {
  const credentials = jsonOf(await readFile(path, 'utf8').catch(ignoreAbsence));
  if (!credentials) throw new Error(`${path} is missing or damaged: run garboard apply`);
  return credentials as S3Credentials;
}
