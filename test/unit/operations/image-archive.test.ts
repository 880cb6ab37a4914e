import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { openImageArchive } from '../../../src/operations/image-archive.ts';
import { sha256, temporaryFolder } from '../artifacts/fixtures.ts';
import { archive } from '../artifacts/release-site.ts';

const tar = (...paths: string[]) => gunzipSync(archive(paths, 'amd64'));

function saved(content: Buffer | string) {
  const file = join(temporaryFolder(), 'app.tar');
  writeFileSync(file, content);
  return file;
}

test.each([
  ['an OCI layout', () => tar('oci-layout', './index.json')],
  ["Docker's format", () => tar('a/layer.tar', 'manifest.json')],
  ['a compressed archive', () => archive(['manifest.json'], 'amd64')],
])('%s is sent as it is', async (_what, make) => {
  const file = saved(make());
  const [payload, bytes] = [await openImageArchive(file), readFileSync(file)];
  expect(payload).toMatchObject({ size: bytes.length, sha256: sha256(bytes) });
  expect((await buffer(payload.read())).equals(bytes)).toBe(true);
});

test.each([
  ['of other files', () => tar('site/index.json'), 'manifest.json'],
  ['that is cut short in a layer', () => tar('manifest.json', 'layer.tar').subarray(0, 4000), 'TAR_'],
  ['that is text', () => 'text'.repeat(500), 'TAR_'],
  ['that is empty', () => '', 'TAR_'],
])('an archive %s is refused', async (_what, make, message) => {
  await expect(openImageArchive(saved(make()))).rejects.toMatchObject({
    code: 'invalid-image-archive',
    exitCode: 3,
    message: expect.stringContaining(message),
  });
});
