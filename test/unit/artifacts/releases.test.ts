import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { publishedDigestOf } from '../../../src/artifacts/upstream/checksums.ts';
import { ARCHITECTURES, SOFTWARE_FILES } from '../../../src/versions/software.ts';
import { failure, naming } from '../../support/failures.ts';
import { machine, sha256 } from './fixtures.ts';
import { archive, KUBELET, KUBELET_PATH, program, RELEASED, releaseSite, sendThenHang } from './release-site.ts';

test.each(ARCHITECTURES)('fetches every program for %s, and each download once', async (arch) => {
  const site = await releaseSite();
  const store = machine(`${site.url}/`).open();
  const refs = Object.entries(RELEASED).flatMap(([component, version]) =>
    SOFTWARE_FILES[component].map((file) => ({ component, version, arch, file })),
  );
  const artifacts = await Promise.all([...refs, ...refs].map((ref) => store.fetch(ref)));

  expect(refs).toHaveLength(17);
  for (const [position, { file }] of refs.entries()) {
    const { path, ...facts } = artifacts[position];
    const content = program(file, arch);
    expect(readFileSync(path, 'utf8')).toBe(content);
    expect(facts).toEqual({ sha256: sha256(content), size: content.length });
    expect(statSync(path).mode & 0o777).toBe(0o755);
  }
  expect(site.requests).toHaveLength(2 * (6 + 4));
});

test('resumes a cut download where it stopped', async () => {
  const site = await releaseSite();
  let cut = () => {};
  const cutLater = (response, rest) => {
    sendThenHang(response, rest);
    cut = () => response.destroy();
  };
  site.faults.set(KUBELET_PATH, [cutLater]);
  const onProgress = ({ bytes }) => bytes === 500 && cut();
  const { path } = await machine(site.url).open({ onProgress }).fetch(KUBELET);
  expect(readFileSync(path, 'utf8')).toBe(program('kubelet', 'amd64'));
  expect(site.requests).toEqual([`${KUBELET_PATH}.sha256`, KUBELET_PATH, `${KUBELET_PATH} bytes=500-`]);
});

test('keeps nothing of a download with a wrong checksum, and tries again when asked', async () => {
  const site = await releaseSite();
  const { open, cache, lockFile } = machine(site.url);
  const store = open();
  site.files.set(KUBELET_PATH, 'altered');
  await expect(store.fetch(KUBELET)).rejects.toMatchObject({
    code: 'checksum-mismatch',
    message: naming(site.url + KUBELET_PATH),
    evidence: `published:  ${sha256(program('kubelet', 'amd64'))}\ndownloaded: ${sha256('altered')}`,
  });
  expect(readdirSync(join(cache, 'artifacts'), { recursive: true })).toEqual(['tmp']);
  expect(existsSync(lockFile)).toBe(false);

  site.replaceKubelet('repaired');
  expect((await store.fetch(KUBELET)).sha256).toBe(sha256('repaired'));
});

test('downloads nothing that has no checksum', async () => {
  const site = await releaseSite();
  site.files.set(`${KUBELET_PATH}.sha256`, '<html>Please sign in</html>');
  await expect(machine(site.url).open().fetch(KUBELET)).rejects.toMatchObject({ code: 'checksum-missing' });
  expect(site.requests).toEqual([`${KUBELET_PATH}.sha256`]);
});

test('names the pin of a version that is not published', async () => {
  const store = machine((await releaseSite()).url).open();
  await expect(store.fetch({ ...KUBELET, version: '1.34.99' })).rejects.toMatchObject({
    code: 'version-unavailable',
    fix: naming('versions.kubernetes'),
  });
});

test.each([
  ['lacks programs', 'bin/containerd-shim-runc-v2, bin/ctr', () => archive(['bin/containerd'], 'amd64')],
  ['cannot be unpacked', 'TAR_BAD_ARCHIVE', () => 'not an archive'],
])('refuses an archive that %s', async (_, fact, make) => {
  const site = await releaseSite();
  const path = [...site.files.keys()].find((each) => each.endsWith('2.3.4-linux-amd64.tar.gz'))!;
  const content = make();
  site.files.set(path, content).set(`${path}.sha256sum`, sha256(content));
  const store = machine(site.url).open();
  await expect(
    store.fetch({ component: 'containerd', version: '2.3.4', arch: 'amd64', file: 'ctr' }),
  ).rejects.toMatchObject(failure('archive-unusable', site.url + path, fact));
});

test('refuses a mirror with a password, and does not repeat it', async () => {
  const { url } = await releaseSite();
  await expect(machine(url.replace('//', '//ops:hunter2@')).open().fetch(KUBELET)).rejects.toMatchObject({
    code: 'invalid-mirror',
    message: expect.stringMatching(/^(?![^]*hunter2).*artifacts\.mirror/),
    exitCode: 3,
  });
});

const [A, B] = ['a'.repeat(64), 'b'.repeat(64)];

test.each([
  ['a bare digest', `${A}\n`, A],
  ['capitals', A.toUpperCase(), A],
  ['binary mode and CRLF', `${B} *runc.arm64\r\n${A} *runc.amd64\r\n`, A],
  ['a folder before the name', `${A}  ./release/runc.amd64\n`, A],
  ['a longer name only', `${B}  runc.amd64.asc\n`, undefined],
  ['nothing', '', undefined],
])('reads a checksum file with %s', (_, text, digest) => {
  expect(publishedDigestOf(text, 'runc.amd64')).toBe(digest);
});
