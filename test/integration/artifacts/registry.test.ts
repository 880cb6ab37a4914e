import { afterAll, beforeAll, expect, test } from 'vitest';
import { ARCHITECTURES } from '../../../src/versions/software.ts';
import { failure, naming } from '../../support/failures.ts';
import { startRegistry } from '../../support/registry.ts';
import { machine, readImage } from '../../unit/artifacts/fixtures.ts';
import { publishedImage } from '../../unit/artifacts/published-image.ts';

const IMAGES = [
  { component: 'pause', version: '3.10.1', repository: 'pause', tag: '3.10.1', format: 'docker' },
  { component: 'coredns', version: '1.12.1', repository: 'coredns/coredns', tag: 'v1.12.1', format: 'oci' },
  {
    component: 'busybox',
    version: '1.37.0-1',
    repository: 'e2e-test-images/busybox',
    tag: '1.37.0-1',
    format: 'docker',
  },
] as const;
const PAUSE = { component: 'pause', version: '3.10.1', arch: 'amd64', file: 'image.tar' } as const;

let registry: Awaited<ReturnType<typeof startRegistry>>;
let url: string;

beforeAll(async () => {
  registry = await startRegistry();
  url = registry.url;
  for (const { component, repository, tag, format } of IMAGES) {
    const { all, index } = publishedImage(component, format);
    for (const { manifest, config, layers } of all) {
      for (const blob of [config, ...layers]) await registry.pushBlob(repository, blob);
      await registry.pushManifest(repository, manifest.descriptor.digest, manifest);
    }
    await registry.pushManifest(repository, tag, index);
  }
});

afterAll(() => registry?.stop());

test.each(IMAGES.flatMap((image) => ARCHITECTURES.map((arch) => ({ ...image, arch }))))(
  'pulls $component for $arch from a $format index',
  async ({ component, version, format, arch }) => {
    const { manifest, layers } = publishedImage(component, format)[arch];
    const { path } = await machine(url).open().fetch({ component, version, arch, file: 'image.tar' });
    const pulled = readImage(path);
    expect(pulled.name).toBe(`localhost/garboard/${component}:${version}`);
    expect(pulled.manifests).toMatchObject([{ ...manifest.descriptor, platform: { os: 'linux', architecture: arch } }]);
    expect(pulled.layers).toEqual(layers.map(({ content }) => content));
  },
);

test('two machines pull the same bytes', async () => {
  const [first, second] = await Promise.all([machine(url).open().fetch(PAUSE), machine(url).open().fetch(PAUSE)]);
  expect(first.path).not.toBe(second.path);
  expect(first.sha256).toBe(second.sha256);
});

test('pulls a tag that holds one platform, for that platform only', async () => {
  await registry.pushManifest('pause', '3.9', publishedImage('pause', 'docker').arm64.manifest);
  const store = machine(url).open();
  const { path } = await store.fetch({ ...PAUSE, version: '3.9', arch: 'arm64' });
  expect(readImage(path).config.architecture).toBe('arm64');
  await expect(store.fetch({ ...PAUSE, version: '3.9' })).rejects.toMatchObject(
    failure('platform-missing', 'linux/amd64'),
  );
});

test('names the pin of a tag that is missing', async () => {
  const store = machine(url).open();
  await expect(store.fetch({ ...PAUSE, version: '9.9' })).rejects.toMatchObject({
    ...failure('version-unavailable', 'pause 9.9', 'amd64', `${url}/v2/pause/manifests/9.9`, 'HTTP 404'),
    fix: naming('versions.pause'),
  });
});
