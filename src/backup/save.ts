import { writeFile } from 'node:fs/promises';
import { PassThrough, type Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { type Output, requireFree, writeOutput } from '../system/output-file.ts';
import { encrypt } from './age.ts';
import { Archive } from './archive.ts';
import { type Contents, checkBackup } from './check.ts';

export interface SaveOptions {
  output: string;
  recipients: string[];
  /** What errors call the stream. */
  label: string;
  signal?: AbortSignal;
}

const backupAt = (path: string): Output => ({ path, what: 'a backup', mode: 0o600 });

export const requireFreeOutput = (path: string): Promise<void> => requireFree(backupAt(path));

/** Checks what `produce` writes as it passes. */
export async function saveBackup(
  produce: (sink: Writable) => Promise<void>,
  options: SaveOptions,
): Promise<Contents & { size: number }> {
  const { result, size } = await writeOutput(backupAt(options.output), (file) =>
    receive(produce, (chunks) => writeFile(file, chunks), options),
  );
  return { ...result, size };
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
  // The end is passed on only after the host's verdict, so that its own error is the one reported, not a truncated stream.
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
