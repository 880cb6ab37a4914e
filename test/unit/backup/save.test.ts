import { mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, test } from 'vitest';
import { openBackup } from '../../../src/backup/read.ts';
import { requireFreeOutput, saveBackup } from '../../../src/backup/save.ts';
import { failure } from '../../support/failures.ts';
import { backupOf, flipped, folder, IDENTITY, RECIPIENT, saved } from './fixtures.ts';

const whole = backupOf();
let output: string;
beforeEach(() => void (output = join(mkdtempSync(join(folder, 'out-')), 'prod.backup')));

const sending =
  (bytes: Buffer) =>
  (sink: Writable): Promise<void> =>
    pipeline(Readable.from([bytes.subarray(0, 70_000), bytes.subarray(70_000)]), sink);
const left = (): string[] => readdirSync(dirname(output));

const MODES = [{ recipients: [] }, { recipients: [RECIPIENT] }];

test.each(MODES)('writes one private file that opens, for $recipients', async ({ recipients }) => {
  const { size } = await saveBackup(sending(whole), { output, recipients, label: 'it' });
  expect(statSync(output)).toMatchObject({ size, mode: 0o100600 });
  expect(left()).toEqual(['prod.backup']);
  expect((await openBackup(output, { identities: [saved(IDENTITY)] })).encrypted).toBe(recipients.length > 0);
});

test.each(MODES)('keeps nothing of a bad stream, for $recipients', async ({ recipients }) => {
  const options = { output, recipients, label: 'it' };
  await expect(saveBackup(sending(whole.subarray(0, 200_000)), options)).rejects.toMatchObject({ code: 'backup-cut' });
  await expect(saveBackup(sending(flipped(whole, 1600)), options)).rejects.toMatchObject({ code: 'backup-altered' });
  expect(left()).toEqual([]);
});

test.each([0, 1000, whole.length])("reports the host's own failure after %i bytes", async (end) => {
  const failing = async (sink: Writable): Promise<void> => {
    sink.end(whole.subarray(0, end));
    await sleep(20);
    throw new Error('no quorum');
  };
  await expect(saveBackup(failing, { output, recipients: [], label: 'it' })).rejects.toThrow('no quorum');
  expect(left()).toEqual([]);
});

test('stops when told to, although the host hangs', async () => {
  const options = { output, recipients: [RECIPIENT], label: 'it', signal: AbortSignal.timeout(50) };
  await expect(saveBackup(() => new Promise(() => {}), options)).rejects.toMatchObject({ name: 'TimeoutError' });
  expect(left()).toEqual([]);
});

test('never overwrites a file, even one that appears meanwhile', async () => {
  const racing = (sink: Writable): Promise<void> => {
    writeFileSync(output, 'mine');
    return sending(whole)(sink);
  };
  await expect(saveBackup(racing, { output, recipients: [], label: 'it' })).rejects.toMatchObject(
    failure('output-exists', output),
  );
  await expect(requireFreeOutput(output)).rejects.toMatchObject(failure('output-exists', output));
  expect([left(), readFileSync(output, 'utf8')]).toEqual([['prod.backup'], 'mine']);
});

test('names a missing folder', async () => {
  await expect(requireFreeOutput(join(output, 'file'))).rejects.toMatchObject({
    ...failure('output-unwritable', output, 'folder'),
    exitCode: 3,
  });
});
