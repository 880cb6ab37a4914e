import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { buildImage } from '../../../src/artifacts/images/build.ts';
import { upstreamVersionOf } from '../../../src/artifacts/packages/debian.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import type { ImageSoftware } from '../../../src/versions/software.ts';
import { naming } from '../../support/failures.ts';
import { readImage, sha256, temporaryFolder } from './fixtures.ts';
import { KUBELET } from './release-site.ts';

async function build(component: ImageSoftware, mode = 0o755, time = 1e9) {
  const folder = temporaryFolder();
  const [binary, path] = [join(folder, 'binary'), join(folder, 'image.tar')];
  writeFileSync(binary, 'a program', { mode });
  utimesSync(binary, time, time);
  await buildImage(path, { component, version: '1.2.3', arch: 'arm64', file: 'image.tar' }, binary);
  return path;
}

const list = (layer: Buffer) =>
  execFileSync('tar', ['-tvf-', '--utc', '--xattrs', '--xattrs-include=*'], { input: layer, encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.trim().replace(/ +/g, ' '));

test('an image is an OCI layout of one platform, under its garboard name', async () => {
  const { layout, manifests, name, config, layers } = readImage(await build('pause'));
  expect(layout).toEqual({ imageLayoutVersion: '1.0.0' });
  expect(manifests).toMatchObject([{ platform: { os: 'linux', architecture: 'arm64' } }]);
  expect(name).toBe('localhost/garboard/pause:1.2.3');
  expect(config).toEqual({
    os: 'linux',
    architecture: 'arm64',
    config: { Entrypoint: ['/pause', '-P'], User: '65535:65535', Env: ['PATH=/bin'], WorkingDir: '/' },
    rootfs: { type: 'layers', diff_ids: [`sha256:${sha256(layers[0])}`] },
  });
});

test('CoreDNS runs without root, and may bind port 53', async () => {
  const { config, layers } = readImage(await build('coredns'));
  expect(config.config).toMatchObject({ Entrypoint: ['/coredns'], User: '65532:65532' });
  expect(list(layers[0])).toEqual(['-rwxr-xr-x* 0/0 9 1970-01-01 00:00 coredns']);
  const capability = Buffer.from('0100000200040000000000000000000000000000', 'hex').toString('latin1');
  expect(layers[0].toString('latin1')).toContain(`57 SCHILY.xattr.security.capability=${capability}\n`);
});

test("busybox has what verify's pods use", async () => {
  const listing = list(readImage(await build('busybox')).layers[0]);
  expect(listing).toContain('drwxrwxrwt 0/0 0 1970-01-01 00:00 tmp/');
  for (const name of ['sh', 'httpd', 'wget', 'nslookup', 'sleep', 'mkdir', 'echo', 'cat', 'hostname', 'timeout']) {
    expect(listing).toContain(`lrwxrwxrwx 0/0 0 1970-01-01 00:00 bin/${name} -> busybox`);
  }
});

// Lock files hold the digests of whole archives, so a change here breaks every one of them.
test('the bytes of an image depend on its program alone', async () => {
  const digests = {};
  for (const component of ['pause', 'coredns', 'busybox'] as const) {
    digests[component] = sha256(readFileSync(await build(component)));
    expect(sha256(readFileSync(await build(component, 0o600, 2e9)))).toBe(digests[component]);
  }
  expect(digests).toMatchInlineSnapshot(`
    {
      "busybox": "748891dd1b22bb449f8a66098b63e625da0e791aa0215e11b3cf603fa65d4c46",
      "coredns": "d6af313a34532d20ecc376f7ffd7be3ffc9abb0df3d6ef11c221e3979f946617",
      "pause": "9e1c1ac1a7c34ee867320d6787d5588ab8026ea6776231b7a96b1fdd122751e8",
    }
  `);
});

test.each([
  ['3.5.16-4', '3.5.16'],
  ['1.7.24~ds1-6+deb13u2\n', '1.7.24'],
  ['1.1.1+ds1-3+b17', '1.1.1'],
  ['1:1.37.0-6+b9', '1.37.0'],
])("Debian's %j is %s", (debian, upstream) => {
  expect(upstreamVersionOf(debian)).toBe(upstream);
});

test('says what to do without micromamba', async () => {
  const folder = temporaryFolder();
  symlinkSync('/bin/sh', join(folder, 'sh'));
  vi.stubEnv('PATH', folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  const lockFile = join(folder, 'site.lock.json');
  const store = openArtifactStore({ source: 'packages', cache: folder, lockFile, onProgress() {} });
  await expect(store.fetch(KUBELET)).rejects.toMatchObject({
    code: 'program-missing',
    fix: naming('micromamba', 'artifacts.source'),
  });
});
