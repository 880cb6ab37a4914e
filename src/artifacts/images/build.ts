import { stat } from 'node:fs/promises';
import { sha256Of, sha256OfFile } from '../../system/digest.ts';
import { type TarEntry, writeTar } from '../../system/tar.ts';
import type { ImageSoftware } from '../../versions/software.ts';
import {
  type Blob,
  descriptorOf,
  type ImageRef,
  type NamedImage,
  namedImage,
  OCI_MANIFEST,
  writeImageArchive,
} from './archive.ts';

interface Recipe {
  config: { Entrypoint?: string[]; Cmd?: string[]; User?: string };
  files: (binary: string) => TarEntry[];
}

const APPLETS = (
  'awk cat chmod cp cut date dd df echo env false grep head hostname httpd id ip kill ln ls mkdir mv nc netstat ' +
  'nslookup ping printf ps rm sed seq sh sleep sort stat tail tee test timeout touch tr true uname wc wget'
).split(' ');

// cap_net_bind_service=ep, as on the published CoreDNS, so that the same pod serves port 53 with either image.
const BIND_LOW_PORTS = { 'security.capability': '\x01\0\0\x02\0\x04'.padEnd(20, '\0') };

const RECIPES: Record<ImageSoftware, Recipe> = {
  pause: {
    config: { Entrypoint: ['/pause', '-P'], User: '65535:65535' },
    files: (from) => [{ path: 'pause', type: 'File', mode: 0o755, content: { from } }],
  },
  coredns: {
    config: { Entrypoint: ['/coredns'], User: '65532:65532' },
    files: (from) => [{ path: 'coredns', type: 'File', mode: 0o755, content: { from }, xattrs: BIND_LOW_PORTS }],
  },
  busybox: {
    config: { Cmd: ['sh'] },
    files: (from) => [
      { path: 'bin/', type: 'Directory', mode: 0o755 },
      { path: 'bin/busybox', type: 'File', mode: 0o755, content: { from } },
      ...APPLETS.map((name): TarEntry => ({ path: `bin/${name}`, type: 'SymbolicLink', target: 'busybox' })),
      { path: 'tmp/', type: 'Directory', mode: 0o1777 },
    ],
  },
};

/** Wraps a static binary in an image. The layer is not compressed, so its digest does not depend on a zlib. */
export async function buildImage(path: string, ref: ImageRef, binary: string): Promise<void> {
  const recipe = RECIPES[ref.component];
  const from = `${path}.layer`;
  await writeTar(from, recipe.files(binary));
  await wrapLayer(path, namedImage(ref), from, recipe.config);
}

/** Writes an image whose one layer is the tar `from`. */
export async function wrapLayer(path: string, image: NamedImage, from: string, own: Recipe['config']): Promise<void> {
  const layer: Blob = {
    mediaType: 'application/vnd.oci.image.layer.v1.tar',
    digest: `sha256:${await sha256OfFile(from)}`,
    size: (await stat(from)).size,
    content: { from },
  };
  const config = jsonBlob('application/vnd.oci.image.config.v1+json', {
    architecture: image.arch,
    os: 'linux',
    config: { Env: ['PATH=/bin'], WorkingDir: '/', ...own },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const manifest = jsonBlob(OCI_MANIFEST, {
    schemaVersion: 2,
    mediaType: OCI_MANIFEST,
    config: descriptorOf(config),
    layers: [descriptorOf(layer)],
  });
  await writeImageArchive(path, image, manifest, [config, layer]);
}

function jsonBlob(mediaType: string, value: object): Blob {
  const content = Buffer.from(JSON.stringify(value));
  return { mediaType, digest: `sha256:${sha256Of(content)}`, size: content.length, content };
}
