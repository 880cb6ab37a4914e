import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { GarboardError } from '../../errors/error.ts';
import { sha256Of } from '../../system/digest.ts';
import { IMAGE_FILE, type ImageSoftware } from '../../versions/software.ts';
import {
  type Blob,
  type ImageRef,
  type NamedImage,
  namedImage,
  OCI_INDEX,
  OCI_MANIFEST,
  writeImageArchive,
} from '../images/archive.ts';
import type { Delivered, Workspace } from '../source.ts';
import type { Registry } from './access.ts';
import { checkDigest } from './checksums.ts';
import { openRepository, type Repository, readJson } from './registry.ts';

const PUBLISHED_IMAGES: Record<ImageSoftware, { repository: string; tagPrefix: string }> = {
  pause: { repository: 'pause', tagPrefix: '' },
  coredns: { repository: 'coredns/coredns', tagPrefix: 'v' },
  busybox: { repository: 'e2e-test-images/busybox', tagPrefix: '' },
};

const ACCEPT = [
  OCI_INDEX,
  OCI_MANIFEST,
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const platformSchema = z.object({ os: z.string(), architecture: z.string() });
const descriptorSchema = z.object({
  mediaType: z.string(),
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  size: z.number(),
});
const indexSchema = z.object({ manifests: z.array(descriptorSchema.extend({ platform: platformSchema.optional() })) });
const manifestSchema = z.object({
  mediaType: z.string().default(OCI_MANIFEST),
  config: descriptorSchema,
  layers: z.array(descriptorSchema),
});

export async function deliverImage(
  ref: ImageRef,
  registry: Registry,
  cas: string[],
  workspace: Workspace,
): Promise<Delivered[]> {
  const { repository: name, tagPrefix } = PUBLISHED_IMAGES[ref.component];
  const repository = openRepository(registry, name, cas);
  return [{ ref, path: await pullImage(repository, tagPrefix + ref.version, namedImage(ref), workspace) }];
}

/** Pulls one platform of an image, by its tag or digest, into an archive. Its manifest and blobs stay unchanged. */
export async function pullImage(
  repository: Repository,
  reference: string,
  ref: NamedImage,
  { folder, signal, progress }: Workspace,
): Promise<string> {
  const tagged = `manifests/${reference}`;
  const manifestPath = join(folder, 'manifest');
  const manifest = await pullManifest(repository, tagged, ref, manifestPath, signal);

  const descriptors = [manifest.config, ...manifest.layers];
  const total = descriptors.reduce((sum, { size }) => sum + size, 0);
  const parts: Blob[] = [];
  let done = 0;
  for (const descriptor of descriptors) {
    const from = join(folder, `blob-${parts.length}`);
    const resource = `blobs/${descriptor.digest}`;
    await repository.get(resource, from, { signal, progress: (bytes) => progress(done + bytes, total) });
    await checkDigest(from, hexOf(descriptor.digest), repository.urlOf(resource));
    // A mirror may hold one platform under the tag, with no index to say which.
    if (descriptor === manifest.config) {
      const platform = await readJson(from, platformSchema, repository.urlOf(resource), 'an image configuration');
      if (!fits(platform, ref)) throw platformMissing(repository.urlOf(tagged), ref);
    }
    parts.push({ ...descriptor, content: { from } });
    done += descriptor.size;
  }

  const content = await readFile(manifestPath);
  const blob = { mediaType: manifest.mediaType, digest: `sha256:${sha256Of(content)}`, size: content.length, content };
  const path = join(folder, IMAGE_FILE);
  await writeImageArchive(path, ref, blob, parts);
  return path;
}

async function pullManifest(
  repository: Repository,
  tagged: string,
  ref: NamedImage,
  path: string,
  signal: AbortSignal | undefined,
): Promise<z.infer<typeof manifestSchema>> {
  const options = { signal, headers: { accept: ACCEPT } };
  await repository.get(tagged, path, options);
  const top = await readJson(path, z.union([indexSchema, manifestSchema]), repository.urlOf(tagged), 'a manifest');
  if (tagged.includes('sha256:')) await checkDigest(path, tagged.replace(/.*:/, ''), repository.urlOf(tagged));
  if (!('manifests' in top)) return top;
  const chosen = top.manifests.find(({ platform }) => platform && fits(platform, ref));
  if (!chosen) throw platformMissing(repository.urlOf(tagged), ref);
  const resource = `manifests/${chosen.digest}`;
  await repository.get(resource, path, options);
  await checkDigest(path, hexOf(chosen.digest), repository.urlOf(resource));
  return readJson(path, manifestSchema, repository.urlOf(resource), 'a manifest');
}

function fits({ os, architecture }: z.infer<typeof platformSchema>, { arch }: NamedImage): boolean {
  return os === 'linux' && architecture === arch;
}

function hexOf(digest: string): string {
  return digest.slice('sha256:'.length);
}

function platformMissing(url: string, { arch }: NamedImage): GarboardError {
  return new GarboardError('platform-missing', `${url} has no image for linux/${arch}`, {
    fix: 'Copy every platform of the image to the mirror, or choose a version that is published for this platform.',
  });
}
