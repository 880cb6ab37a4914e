import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ensurePrograms, isOnPath } from '../../src/system/apt.ts';
import { exec } from '../../src/system/exec.ts';
import { ARCHITECTURES } from '../../src/versions/components.ts';
import { machine, readImage } from '../unit/artifacts/fixtures.ts';
import { publishedImage } from '../unit/artifacts/published-image.ts';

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

let folder: string;
let registry: ChildProcess | undefined;
let url: string;

beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), 'garboard-registry-'));
  await install();
  url = await start();
  for (const { component, repository, tag, format } of IMAGES) {
    const { all, index } = publishedImage(component, format);
    for (const { manifest, config, layers } of all) {
      for (const blob of [config, ...layers]) await pushBlob(repository, blob);
      await pushManifest(repository, manifest.descriptor.digest, manifest);
    }
    await pushManifest(repository, tag, index);
  }
});

afterAll(async () => {
  if (registry?.kill()) await once(registry, 'close');
  rmSync(folder, { recursive: true });
});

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
  await pushManifest('pause', '3.9', publishedImage('pause', 'docker').arm64.manifest);
  const store = machine(url).open();
  const { path } = await store.fetch({ ...PAUSE, version: '3.9', arch: 'arm64' });
  expect(readImage(path).config.architecture).toBe('arm64');
  await expect(store.fetch({ ...PAUSE, version: '3.9' })).rejects.toThrow('has no image for linux/amd64');
});

test('names the pin of a tag that is missing', async () => {
  const store = machine(url).open();
  await expect(store.fetch({ ...PAUSE, version: '9.9' })).rejects.toMatchObject({
    message: `cannot find pause 9.9 for amd64: ${url}/v2/pause/manifests/9.9 answered with HTTP 404`,
    fix: 'Set versions.pause to a published version, or add this one to the mirror.',
  });
});

async function install() {
  if (await isOnPath('docker-registry')) return;
  await ensurePrograms({ 'docker-registry': 'docker-registry' }, console.error);
  // The package enables a service of its own, and starts it where systemd runs.
  if (!(await isOnPath('systemctl'))) return;
  await exec('systemctl', ['disable', ...(existsSync('/run/systemd/system') ? ['--now'] : []), 'docker-registry']);
}

function start() {
  const config = { version: '0.1', storage: { filesystem: { rootdirectory: folder } }, http: { addr: '127.0.0.1:0' } };
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  const child = spawn('docker-registry', ['serve', join(folder, 'config.yml')], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  registry = child;
  const log: string[] = [];
  return new Promise<string>((resolve, reject) => {
    child.on('close', () => reject(new Error(`docker-registry stopped:\n${log.join('\n')}`)));
    createInterface(child.stderr).on('line', (line) => {
      log.push(line);
      const address = /listening on ([\d.:]+)/.exec(line)?.[1];
      if (address) resolve(`http://${address}`);
    });
  });
}

async function pushBlob(repository: string, { descriptor, content }) {
  const upload = await send(`${url}/v2/${repository}/blobs/uploads/`, { method: 'POST' });
  await send(`${upload.get('location')}&digest=${descriptor.digest}`, { method: 'PUT', body: content });
}

async function pushManifest(repository: string, reference: string, { descriptor, content }) {
  const headers = { 'content-type': descriptor.mediaType };
  await send(`${url}/v2/${repository}/manifests/${reference}`, { method: 'PUT', headers, body: content });
}

async function send(target: string, request: RequestInit) {
  const response = await fetch(target, request);
  const body = await response.text();
  if (!response.ok) throw new Error(`${target}: ${response.status} ${body}`);
  return response.headers;
}
