import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { encrypt } from '../../backup/age.ts';
import type { BackupSettings, S3Object } from '../../cluster/daemon/backup.ts';
import { messageOf } from '../../errors/error.ts';
import { expired, newestFirst } from './expired.ts';
import { expireFolder, makeRoom, NoRoom, requireGood } from './folder.ts';
import { readIndex, writeIndex } from './index-file.ts';
import { judgeObject } from './judge.ts';
import { store } from './store.ts';
import { withS3 } from './with-s3.ts';

const EXIT_NO_ROOM = 3;

/** Not process.stdout, which overlooks a short write to a file on a full disk. */
const output = (): Writable => createWriteStream('', { fd: 1 });

const VERBS: Record<string, (settings: BackupSettings, ...args: string[]) => Promise<unknown>> = {
  encrypt: (_settings, ...recipients) => pipeline(encrypt(process.stdin, recipients), output()),

  'make-room': (settings, stem, size, work, run) =>
    makeRoom(settings, { stem, work, snapshot: Number(size), mayExpire: run === 'scheduled' }),

  async store({ keep }, path, name, ...recipients) {
    const entry = { name, ...(await store(process.stdin, path, recipients)) };
    await writeIndex([...(await readIndex()).filter((each) => each.name !== name), entry], keep);
  },

  'expire-folder': expireFolder,

  'require-good': requireGood,

  async upload(settings, name) {
    if (!name.endsWith('.age')) throw new Error('a backup that is not encrypted may not leave the host');
    await withS3(settings, (s3) => s3.upload(name, join(settings.folder, name))).catch(couldNot('upload to'));
  },

  's3-list': async (settings, stem) => pipeline([JSON.stringify(await listS3(settings, stem))], output()),

  's3-read': (settings, name) =>
    withS3(settings, (s3) => pipeline(s3.download(name), output())).catch(couldNot('download from')),

  async 'expire-s3'(settings, stem) {
    const [objects, made] = await Promise.all([listS3(settings, stem), readIndex()]);
    const judged = newestFirst(objects, stem, made).map((object) => judgeObject(object, made));
    await withS3(settings, async (s3) => {
      for (const { name } of expired(judged, settings.keep)) await s3.remove(name);
    }).catch(couldNot('delete an old backup from'));
  },
};

/** The job `backup`: one step of `components/backup/backup.sh`, which records the line that a failure prints. */
export async function run(settings: BackupSettings, verb = '', ...args: string[]): Promise<void> {
  const work = VERBS[verb];
  if (!work) throw new Error(`the job backup has no verb "${verb}"`);
  try {
    await work(settings, ...args);
  } catch (error) {
    // It exits by itself, since standard input may still be open.
    process.stderr.write(`${messageOf(error)}\n`, () => process.exit(error instanceof NoRoom ? EXIT_NO_ROOM : 1));
  }
}

function listS3(settings: BackupSettings, stem: string): Promise<S3Object[]> {
  return withS3(settings, (s3) => s3.list(stem)).catch(couldNot('list'));
}

function couldNot(what: string): (cause: unknown) => never {
  return (cause) => {
    throw new Error(`could not ${what} S3: ${messageOf(cause)}`, { cause });
  };
}
