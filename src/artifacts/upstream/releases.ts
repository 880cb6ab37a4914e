import { mkdir, readFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { extract } from 'tar/extract';
import { GarboardError, messageOf } from '../../errors/error.ts';
import {
  type ArtifactRef,
  type ExtraRef,
  type ImageSoftware,
  SOFTWARE_FILES,
  type Software,
} from '../../versions/software.ts';
import type { Delivered, Workspace } from '../source.ts';
import { checkDigest, publishedDigestOf } from './checksums.ts';
import { download } from './download.ts';

export interface ReleaseRef extends ArtifactRef {
  component: Exclude<Software, ImageSoftware>;
}

export interface Release {
  /** Host and path, with no scheme. */
  folder: string;
  file: string;
  checksums: string;
  /** For an archive, the folder in it that holds the programs. */
  within?: string;
}

export const kubernetesRelease = ({ version, arch, file }: ArtifactRef, system: string): Release => ({
  folder: `dl.k8s.io/release/v${version}/bin/${system}/${arch}`,
  file,
  checksums: `${file}.sha256`,
});

export function releaseOf({ component, version, arch, file }: ReleaseRef): Release {
  const github = (repository: string): string => `github.com/${repository}/releases/download/v${version}`;
  switch (component) {
    case 'kubernetes':
      return kubernetesRelease({ component, version, arch, file }, 'linux');
    case 'etcd': {
      const within = `etcd-v${version}-linux-${arch}`;
      return { folder: github('etcd-io/etcd'), file: `${within}.tar.gz`, checksums: 'SHA256SUMS', within };
    }
    case 'containerd': {
      // The default build needs a newer glibc than some supported distributions have.
      const file = `containerd-static-${version}-linux-${arch}.tar.gz`;
      return { folder: github('containerd/containerd'), file, checksums: `${file}.sha256sum`, within: 'bin' };
    }
    case 'runc':
      return { folder: github('opencontainers/runc'), file: `runc.${arch}`, checksums: 'runc.sha256sum' };
    case 'cni': {
      const file = `cni-plugins-linux-${arch}-v${version}.tgz`;
      return { folder: github('containernetworking/plugins'), file, checksums: `${file}.sha256`, within: '.' };
    }
  }
}

/** `base` is put before the release's host: a mirror's URL with its last slash, or `https://`. */
export async function deliverRelease(
  ref: ReleaseRef,
  base: string,
  cas: string[],
  workspace: Workspace,
): Promise<Delivered[]> {
  const release = releaseOf(ref);
  const files = release.within === undefined ? [ref.file] : SOFTWARE_FILES[ref.component];
  const paths = await fetchRelease(ref, { ...release, files }, { base, cas }, workspace);
  return files.map((file, index) => ({ ref: { ...ref, file }, path: paths[index] ?? '' }));
}

/** Returns the paths of `files`, which are checked against the release's published digest. */
export async function fetchRelease(
  ref: ArtifactRef | ExtraRef,
  release: Release & { files: readonly string[] },
  { base, cas }: { base: string; cas: string[] },
  { folder, signal, progress }: Workspace,
): Promise<string[]> {
  const urlOf = (file: string): string => `${base}${release.folder}/${file}`;

  await download(urlOf(release.checksums), join(folder, 'checksums'), { signal, trust: { cas } });
  const published = publishedDigestOf(await readFile(join(folder, 'checksums'), 'utf8'), release.file);
  if (!published) {
    throw new GarboardError('checksum-missing', `${urlOf(release.checksums)} has no checksum for ${release.file}`, {
      fix: `Check that ${ref.component} ${ref.version} is released for ${ref.arch}, and that a mirror serves it unchanged.`,
    });
  }

  const path = join(folder, 'download');
  await download(urlOf(release.file), path, { signal, progress, trust: { cas } });
  await checkDigest(path, published, urlOf(release.file));
  if (release.within === undefined) return [path];
  return unpack(
    ref,
    { path, url: urlOf(release.file), within: release.within, files: release.files },
    join(folder, 'unpacked'),
  );
}

async function unpack(
  ref: ArtifactRef | ExtraRef,
  { path, url, within, files }: { path: string; url: string; within: string; files: readonly string[] },
  cwd: string,
): Promise<string[]> {
  const missing = new Set(files.map((file) => posix.join(within, file)));
  const unusable = (reason: string): GarboardError =>
    new GarboardError('archive-unusable', `${url} ${reason}`, {
      fix: Object.hasOwn(SOFTWARE_FILES, ref.component)
        ? `Set versions.${ref.component} to another release, or check that a mirror serves it unchanged.`
        : 'Check that a mirror serves it unchanged.',
    });
  await mkdir(cwd);
  await extract({
    file: path,
    cwd,
    strict: true,
    preserveOwner: false,
    filter: (name, entry) => 'type' in entry && entry.type === 'File' && missing.delete(posix.normalize(name)),
  }).catch((error: unknown) => {
    throw unusable(`cannot be unpacked: ${messageOf(error)}`);
  });
  if (missing.size > 0) throw unusable(`does not contain ${[...missing].join(', ')}`);
  return files.map((file) => join(cwd, within, file));
}
