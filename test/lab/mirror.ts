import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  copyFileSync,
  createReadStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create, extract } from 'tar';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { releaseOf } from '../../src/artifacts/upstream/releases.ts';
import { OWN_ARCH as arch } from '../../src/system/arch.ts';
import { resolveVersions } from '../../src/versions/resolve.ts';
import { SOFTWARE_FILES } from '../../src/versions/software.ts';
import { startRegistry } from '../support/registry.ts';

const REPOSITORIES = {
  pause: ['pause', ''],
  coredns: ['coredns/coredns', 'v'],
  busybox: ['e2e-test-images/busybox', ''],
} as const;

/** Publishes the real binaries and images of the `packages` source on loopback, the way the upstream projects do. */
export async function startMirror(kubernetes: string) {
  const root = mkdtempSync(join(tmpdir(), 'garboard-mirror-'));
  const versions = resolveVersions({ pinned: { kubernetes }, source: 'packages' });
  const store = openArtifactStore({ source: 'packages', lockFile: join(root, 'lock.json'), onProgress() {} });
  const pathOf = async (component, file: string) =>
    (await store.fetch({ component, version: versions[component], arch, file })).path;

  for (const component of ['kubernetes', 'etcd', 'containerd', 'runc', 'cni'] as const) {
    const files = SOFTWARE_FILES[component];
    for (const file of component === 'kubernetes' ? files : files.slice(0, 1)) {
      const release = releaseOf({ component, version: versions[component], arch, file });
      const folder = join(root, release.folder);
      mkdirSync(join(folder, release.within ?? ''), { recursive: true });
      if (release.within) {
        for (const member of files) copyFileSync(await pathOf(component, member), join(folder, release.within, member));
        await create(
          { cwd: folder, file: join(folder, release.file), gzip: { level: 1 } },
          files.map((member) => join(release.within ?? '', member)),
        );
      } else {
        copyFileSync(await pathOf(component, file), join(folder, release.file));
      }
      const digest = createHash('sha256')
        .update(readFileSync(join(folder, release.file)))
        .digest('hex');
      writeFileSync(join(folder, release.checksums), `${digest}  ${release.file}\n`);
    }
  }

  const registry = await startRegistry();
  for (const [component, [repository, prefix]] of Object.entries(REPOSITORIES)) {
    const cwd = mkdtempSync(join(root, 'image-'));
    await extract({ cwd, file: await pathOf(component, 'image.tar') });
    const blob = (descriptor) => ({
      descriptor,
      content: readFileSync(join(cwd, 'blobs', ...descriptor.digest.split(':'))),
    });
    const manifest = blob(JSON.parse(readFileSync(join(cwd, 'index.json'), 'utf8')).manifests[0]);
    const { config, layers } = JSON.parse(manifest.content.toString());
    for (const descriptor of [config, ...layers]) await registry.pushBlob(repository, blob(descriptor));
    await registry.pushManifest(repository, prefix + versions[component], manifest);
  }

  const server = createServer(({ url = '' }, response) => {
    if (existsSync(join(root, url))) createReadStream(join(root, url)).pipe(response);
    else response.writeHead(404).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  return {
    site: {
      versions,
      artifacts: {
        source: 'upstream',
        mirror: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
        imageMirror: registry.url,
      },
    },
    /** An empty cache, which goes with the mirror. */
    cache: join(root, 'cache'),
    async stop() {
      server.close();
      await registry.stop();
      rmSync(root, { recursive: true });
    },
  };
}
