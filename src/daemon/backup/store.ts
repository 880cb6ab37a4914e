import { writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Decrypter, generateIdentity, identityToRecipient } from 'age-encryption';
import { encrypt } from '../../backup/age.ts';
import { fileSource, readBackup } from '../../backup/read.ts';
import { messageOf } from '../../errors/error.ts';
import { sha256OfFile } from '../../system/digest.ts';
import { tryExec } from '../../system/exec.ts';
import type { Made } from './index-file.ts';

/**
 * Writes a backup, and then checks the file as `restore` would. No recipient's key is on the host, so the file gets one
 * more recipient, whose key ends with this process.
 */
export async function store(
  archive: AsyncIterable<Buffer>,
  path: string,
  recipients: string[],
): Promise<Omit<Made, 'name'>> {
  const identity = await generateIdentity();
  const chunks =
    recipients.length > 0 ? encrypt(archive, [...recipients, await identityToRecipient(identity)]) : archive;
  await writeFile(path, chunks, { mode: 0o600, flag: 'wx', flush: true }).catch((cause: unknown) => {
    throw new Error(`could not write to ${dirname(path)}: ${messageOf(cause)}`, { cause });
  });
  // Drops it from the page cache, so that it is the disk that answers.
  await tryExec('dd', [`if=${path}`, 'iflag=nocache', 'count=0']);
  const decrypter = new Decrypter();
  decrypter.addIdentity(identity);
  const { size } = await readBackup(fileSource(path, 'the new backup'), () => Promise.resolve(decrypter));
  return { size, sha256: await sha256OfFile(path) };
}
