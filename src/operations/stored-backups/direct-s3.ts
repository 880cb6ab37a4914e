import type { Dispatcher } from 'undici';
import { revealed } from '../../artifacts/upstream/access.ts';
import { openDispatcher } from '../../artifacts/upstream/dispatcher.ts';
import type { BackupKey } from '../../cluster/backups/settings.ts';
import { s3LocationOf } from '../../components/index.ts';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { type S3Client, s3Client } from '../../s3/client.ts';
import type { Site } from '../../schema/site.ts';

export interface S3Reader extends Pick<S3Client, 'list' | 'download'> {
  /** The machine that sends the requests. */
  from: string;
}

/** With this machine's proxy, and the site's credentials and CAs. Its connections end with `signal`. */
export function directS3(site: Site, s3: NonNullable<BackupKey['s3']>, signal: AbortSignal): S3Reader {
  let dispatcher: Promise<Dispatcher> | undefined;
  async function connect(): Promise<Dispatcher> {
    const opened = await openDispatcher({ cas: revealed(site.trustedCas) });
    signal.addEventListener('abort', () => void opened.destroy(), { once: true });
    return opened;
  }
  async function client(): Promise<S3Client> {
    const [accessKeyId, secretAccessKey] = [s3.accessKeyId.reveal(), s3.secretAccessKey.reveal()];
    if (accessKeyId === undefined || secretAccessKey === undefined)
      throw new Error('backup.s3.accessKeyId or backup.s3.secretAccessKey has no value here');
    return s3Client(s3LocationOf(s3), { accessKeyId, secretAccessKey }, await (dispatcher ??= connect()));
  }
  const fail = (cause: unknown): never => {
    throw new GarboardError('no-answer', `S3 failed: ${messageOf(cause)}`, { cause });
  };
  return {
    from: 'this machine',
    list: (stem) =>
      client()
        .then((opened) => opened.list(stem))
        .catch(fail),
    async *download(name) {
      try {
        yield* (await client()).download(name);
      } catch (error) {
        fail(error);
      }
    },
  };
}
