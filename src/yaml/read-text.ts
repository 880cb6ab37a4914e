import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Diagnostic } from '../errors/diagnostic.ts';
import { messageOf } from '../errors/error.ts';
import { MAX_BYTES, MAX_MEBIBYTES } from './limits.ts';

const UNREADABLE: Record<string, Diagnostic> = {
  ENOENT: new Diagnostic('there is no such file', 'Name the site file with -f, or write one with garboard init.'),
  EISDIR: new Diagnostic('this is a directory', 'Name the site file in it.'),
  EACCES: new Diagnostic(
    'permission denied: this user cannot read the file',
    'Change its permissions, or run as its owner.',
  ),
};

// YAML counts a lone CR as a line break, and the yaml library does not.
export const decodeText = (bytes: Buffer): string => new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');

/** The decoder leaves U+FFFD for each byte that is not UTF-8. */
export const NOT_UTF8 = /[\0\uFFFD]/;

export async function readText(file: string): Promise<string | Diagnostic> {
  try {
    // A pipe or a device has no size to ask for, so the read itself stops, one byte past the limit.
    const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
    if (bytes.length <= MAX_BYTES) return decodeText(bytes);
    return new Diagnostic(
      `the file is larger than the limit of ${MAX_MEBIBYTES} MiB`,
      'Check that -f names a site file.',
    );
  } catch (error) {
    return (
      UNREADABLE[(error as NodeJS.ErrnoException).code ?? ''] ??
      new Diagnostic(`the file cannot be read: ${messageOf(error)}`, 'Check that -f names a site file.')
    );
  }
}
