import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { openBundle } from '../../../src/artifacts/bundle/read.ts';
import { writeBundle } from '../../../src/bundle/write.ts';
import { verifyBundle } from '../../../src/operations/bundle.ts';
import { failure } from '../../support/failures.ts';
import { sha256, temporaryFolder } from '../artifacts/fixtures.ts';
import { ABOUT, smallBundle } from './fixtures.ts';

test('tar and sha256sum can check a bundle without garboard', async () => {
  const { folder, path, written } = await smallBundle();
  execFileSync('tar', ['xf', path], { cwd: folder });
  const checked = execFileSync('sha256sum', ['-c', 'SHA256SUMS'], { cwd: folder, encoding: 'utf8' });
  expect(checked.trim().split('\n')).toHaveLength(5);
  expect(checked).toContain('manifest.json: OK\nartifacts/kubernetes/1.34.3/amd64/kubelet: OK\n');
  const bytes = readFileSync(path);
  expect(written).toMatchObject({ size: bytes.length, sha256: sha256(bytes) });
  expect(await verifyBundle(path)).toEqual({
    format: 1,
    ...ABOUT,
    files: 4,
    size: bytes.length,
    sha256: sha256(bytes),
  });
});

test('a kind of content that this release does not know is checked, and otherwise ignored', async () => {
  const files = [
    { path: 'charts/a.tgz', content: Buffer.from('a chart') },
    { path: 'charts/empty', content: Buffer.alloc(0) },
  ];
  const { path, edit } = await smallBundle({ charts: ['a'] }, files);
  expect(await verifyBundle(path)).toMatchObject({ files: 6 });
  edit((bytes) => bytes.replace('a chart', 'a chard'));
  await expect(verifyBundle(path)).rejects.toMatchObject(failure('bundle-damaged', 'charts/a.tgz', 'digest'));
});

test.each<[string, (bytes: string) => string, string, string]>([
  ['is empty', () => '', 'not-a-bundle', 'manifest.json'],
  ['is text', () => 'hello\n'.repeat(500), 'not-a-bundle', 'manifest.json'],
  ['is compressed', (bytes) => gzipSync(bytes).toString('latin1'), 'not-a-bundle', 'manifest.json'],
  ['is cut in the manifest', (bytes) => bytes.slice(0, 600), 'bundle-damaged', '600 bytes'],
  ['is cut in a file', (bytes) => bytes.slice(0, bytes.indexOf('rpms of 9.6') + 3), 'bundle-damaged', 'truncated'],
  ['lacks its last byte', (bytes) => bytes.slice(0, -1), 'bundle-damaged', 'truncated'],
  ['has another version', (bytes) => bytes.replace('3.5.17', '3.5.18'), 'bundle-damaged', 'SHA256SUMS'],
  ['has no JSON', (bytes) => bytes.replace('"site"', '"site '), 'bundle-damaged', 'manifest.json: '],
  ['has a path for a version', (bytes) => bytes.replace('3.5.17', '../../'), 'bundle-damaged', 'versions: etcd: 0'],
  ['has a bad header', (bytes) => bytes.replace('kubelet\0\0', 'kubelet\0x'), 'bundle-damaged', 'amd64/kubelet'],
  ['is newer', (bytes) => bytes.replace('"format": 1', '"format": 2'), 'bundle-newer', 'format 2'],
])('does not open if it %s', async (_, change, code, message) => {
  const { path, edit } = await smallBundle();
  edit(change);
  await expect(openBundle(path)).rejects.toMatchObject({
    code,
    exitCode: 3,
    message: expect.stringContaining(message),
  });
});

test('does not open once a file has been added', async () => {
  const { folder, path } = await smallBundle();
  writeFileSync(join(folder, 'extra'), 'more');
  execFileSync('tar', ['rf', path, 'extra'], { cwd: folder });
  await expect(openBundle(path)).rejects.toMatchObject(failure('bundle-damaged', 'manifest.json', 'list'));
});

test('says so of a missing file and of a folder', async () => {
  const folder = temporaryFolder();
  await expect(openBundle(join(folder, 'none'))).rejects.toMatchObject(
    failure('bundle-unreadable', join(folder, 'none'), 'no such file'),
  );
  await expect(openBundle(folder)).rejects.toMatchObject({ code: 'bundle-unreadable' });
});

test('never replaces a file, even one that appears while it is written', async () => {
  const { folder, path, written } = await smallBundle();
  await expect(writeBundle(path, ABOUT, [])).rejects.toMatchObject({ code: 'output-exists' });
  expect(sha256(readFileSync(path))).toBe(written.sha256);
  expect(readdirSync(folder)).toEqual(['prod.bundle']);
});

test('leaves nothing when it is interrupted', async () => {
  const folder = temporaryFolder();
  await expect(writeBundle(join(folder, 'out'), ABOUT, [], AbortSignal.abort())).rejects.toThrow('aborted');
  expect(readdirSync(folder)).toEqual([]);
});
