import { type TarEntry, writeTar } from '../../system/tar.ts';
import { type Architecture, type ArtifactRef, type ImageSoftware, imageName } from '../../versions/software.ts';

export const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
export const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';

export interface ImageRef extends ArtifactRef {
  component: ImageSoftware;
}

export interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

export interface Blob extends Descriptor {
  content: Buffer | { from: string };
}

export interface NamedImage {
  name: string;
  tag: string;
  arch: Architecture;
}

export const namedImage = ({ component, version, arch }: ImageRef): NamedImage => ({
  name: imageName(component, version),
  tag: version,
  arch,
});

/** Writes an OCI image layout of one platform, which `ctr images import` loads under that name. */
export async function writeImageArchive(path: string, image: NamedImage, manifest: Blob, parts: Blob[]): Promise<void> {
  const index = {
    schemaVersion: 2,
    mediaType: OCI_INDEX,
    manifests: [
      {
        ...descriptorOf(manifest),
        platform: { architecture: image.arch, os: 'linux' },
        annotations: {
          'io.containerd.image.name': image.name,
          'org.opencontainers.image.ref.name': image.tag,
        },
      },
    ],
  };
  const distinct = new Map([manifest, ...parts].map(({ digest, content }) => [digest, content]));
  await writeTar(path, [
    file('oci-layout', Buffer.from(JSON.stringify({ imageLayoutVersion: '1.0.0' }))),
    file('index.json', Buffer.from(JSON.stringify(index))),
    { path: 'blobs/', type: 'Directory', mode: 0o755 },
    { path: 'blobs/sha256/', type: 'Directory', mode: 0o755 },
    ...[...distinct].map(([digest, content]) => file(`blobs/${digest.replace(':', '/')}`, content)),
  ]);
}

export function descriptorOf({ mediaType, digest, size }: Descriptor): Descriptor {
  return { mediaType, digest, size };
}

function file(path: string, content: Blob['content']): TarEntry {
  return { path, type: 'File', mode: 0o644, content };
}
