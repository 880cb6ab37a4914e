import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Decrypter } from 'age-encryption';
import { MEBIBYTE } from '../util/bytes.ts';
import { refusal, unreadable } from './refusals.ts';

const MAX_BYTES = MEBIBYTE;
const SECRET_KEY = /AGE-SECRET-KEY-/i;
const KEYGEN_FILE = 'Give the file that age-keygen wrote. It has a line that starts with AGE-SECRET-KEY-1.';

/** Reads age identity files. No error repeats anything in them. */
export async function decrypterOf(paths: string[]): Promise<Decrypter> {
  const decrypter = new Decrypter();
  for (const path of paths) {
    const text = await readText(path);
    const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/#.*/, '').trim().toUpperCase());
    if (!lines.some((line) => SECRET_KEY.test(line))) throw withoutKey(path, text);
    for (const [index, line] of lines.entries()) {
      try {
        if (SECRET_KEY.test(line)) decrypter.addIdentity(line);
      } catch {
        throw refusal('identity-invalid', `the age key at ${path}:${index + 1} is incomplete or mistyped`, KEYGEN_FILE);
      }
    }
  }
  return decrypter;
}

async function readText(path: string): Promise<string> {
  if (SECRET_KEY.test(path)) {
    throw refusal(
      'identity-invalid',
      'an identity must be the path of a file, but the key itself was given',
      KEYGEN_FILE,
    );
  }
  // A stream, so that the file may be a pipe from a password manager.
  const bytes = await buffer(createReadStream(path, { end: MAX_BYTES })).catch((cause: unknown) => {
    throw unreadable('identity-unreadable', `the identity file ${path}`, cause);
  });
  // PowerShell's > writes UTF-16.
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);
}

function withoutKey(path: string, text: string): Error {
  if (/^(age-encryption\.org|-----BEGIN AGE ENCRYPTED)/.test(text)) {
    return refusal(
      'identity-invalid',
      `the identity file ${path} is itself encrypted`,
      'Decrypt it on the command line: --identity <(age -d FILE)',
    );
  }
  const contents = /^\s*age1/m.test(text) ? 'only a public key' : 'no private age key';
  return refusal('identity-invalid', `the identity file ${path} contains ${contents}`, KEYGEN_FILE);
}
