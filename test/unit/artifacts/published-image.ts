import { gzipSync } from 'node:zlib';
import { sha256 } from './fixtures.ts';

const MEDIA_TYPES = {
  oci: {
    index: 'application/vnd.oci.image.index.v1+json',
    manifest: 'application/vnd.oci.image.manifest.v1+json',
    config: 'application/vnd.oci.image.config.v1+json',
    layer: 'application/vnd.oci.image.layer.v1.tar+gzip',
  },
  docker: {
    index: 'application/vnd.docker.distribution.manifest.list.v2+json',
    manifest: 'application/vnd.docker.distribution.manifest.v2+json',
    config: 'application/vnd.docker.container.image.v1+json',
    layer: 'application/vnd.docker.image.rootfs.diff.tar.gzip',
  },
};

function blob(mediaType: string, value: Buffer | object) {
  const content = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
  return { content, descriptor: { mediaType, digest: `sha256:${sha256(content)}`, size: content.length } };
}

/** A two-layer image for each platform, Windows first, as the published pause has Windows builds too. */
export function publishedImage(name: string, format: keyof typeof MEDIA_TYPES) {
  const types = MEDIA_TYPES[format];
  const [windows, amd64, arm64] = ['windows/amd64', 'linux/amd64', 'linux/arm64'].map((label) => {
    const [os, architecture] = label.split('/');
    const plain = ['base', name].map((layer) => `${layer} for ${label}`);
    const layers = plain.map((layer) => blob(types.layer, gzipSync(layer)));
    const rootfs = { type: 'layers', diff_ids: plain.map((layer) => `sha256:${sha256(layer)}`) };
    const config = blob(types.config, { os, architecture, rootfs });
    const manifest = blob(types.manifest, {
      schemaVersion: 2,
      mediaType: types.manifest,
      config: config.descriptor,
      layers: layers.map(({ descriptor }) => descriptor),
    });
    return { platform: { os, architecture }, manifest, config, layers };
  });
  const all = [windows, amd64, arm64];
  const manifests = all.map(({ manifest, platform }) => ({ ...manifest.descriptor, platform }));
  return { amd64, arm64, all, index: blob(types.index, { schemaVersion: 2, mediaType: types.index, manifests }) };
}
