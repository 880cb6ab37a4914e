import { randomUUID } from 'node:crypto';
import { lstat, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { PassThrough, type Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { EXIT, GarboardError } from '../errors.ts';
import { encrypt } from './age.ts';
import { Archive } from './archive.ts';
import { checkBackup, type Contents } from './check.ts';

export interface SaveOptions {
  output: string;
  recipients: string[];
  /** What errors call the stream. */
  label: string;
  signal?: AbortSignal;
}

/** The fault lies with the operator's disk, so another host would do no better. */
export class OutputError extends GarboardError {}

/** Checks what `produce` writes as it passes, and gives it the name `output` only once it is whole and on disk. */
export async function saveBackup(
  produce: (sink: Writable) => Promise<void>,
  options: SaveOptions,
): Promise<Contents & { size: number }> {
  const { output } = options;
  const temporary = `${output}.${randomUUID().slice(0, 8)}.partial`;
  try {
    const file = await open(temporary, 'wx', 0o600);
    const contents = await receive(
      produce,
      (chunks) => writeFile(file, chunks).then(() => file.sync()),
      options,
    ).finally(() => file.close());
    const { size } = await stat(temporary);
    // Taking the name first keeps a file that appeared meanwhile. A hard link would too, but not on a USB stick.
    await writeFile(output, '', { flag: 'wx', mode: 0o600 });
    await rename(temporary, output);
    const folder = await open(dirname(output));
    await folder.sync().finally(() => folder.close());
    return { ...contents, size };
  } catch (error) {
    throw error instanceof Error && 'syscall' in error ? outputError(output, error) : error;
  } finally {
    await rm(temporary, { force: true }).catch(() => {});
  }
}

/** Finds a bad output path before any host is asked. */
export async function requireFreeOutput(output: string): Promise<void> {
  if (await lstat(output).catch(() => undefined)) throw outputError(output, { code: 'EEXIST' });
  const folder = await stat(dirname(output)).catch(() => undefined);
  if (!folder?.isDirectory() || output === '' || output.endsWith('/')) throw outputError(output, { code: 'ENOENT' });
}

async function receive(
  produce: (sink: Writable) => Promise<void>,
  write: (chunks: AsyncIterable<Uint8Array>) => Promise<void>,
  { recipients, label, signal }: SaveOptions,
): Promise<Contents> {
  const [incoming, toCheck, toWrite] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const failures: unknown[] = [];
  const stop = (error: unknown): undefined => {
    failures.push(error);
    for (const stream of [incoming, toCheck, toWrite]) stream.destroy();
  };
  const copies = [toCheck, toWrite].map((copy) => incoming.pipe(copy, { end: false }));
  // The end is passed on only after the host's verdict, so that its own error is the one reported, not a cut stream.
  const ended = Promise.all([finished(incoming, { signal }), produce(incoming)]).then(() => {
    for (const copy of copies) copy.end();
  }, stop);
  const [contents] = await Promise.all([
    checkBackup(new Archive(toCheck, label)).catch(stop),
    write(recipients.length > 0 ? encrypt(toWrite, recipients) : toWrite).catch(stop),
  ]);
  // A host that is still sending may not notice at once that nobody listens.
  if (failures.length === 0) await ended;
  signal?.throwIfAborted();
  if (!contents || failures.length > 0) throw failures[0];
  return contents;
}

function outputError(output: string, cause: object): OutputError {
  const { code = 'unknown error' } = cause as { code?: string };
  if (code === 'EEXIST') {
    return new OutputError('output-exists', `${output} already exists`, {
      fix: 'Name a new file: garboard never overwrites one with a backup.',
      exitCode: EXIT.invalid,
    });
  }
  const reasons: Record<string, string> = {
    ENOENT: 'its folder does not exist',
    EACCES: 'permission is denied',
    ENOSPC: 'the disk is full',
  };
  return new OutputError('output-unwritable', `cannot write ${output}: ${reasons[code] ?? code}`, {
    fix: 'Name a file in a folder that you can write to, on a disk with room for the whole of etcd.',
    exitCode: code === 'ENOENT' ? EXIT.invalid : EXIT.failed,
  });
}
