import * as z from 'zod';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { SHA256, sha256Of } from '../../system/digest.ts';
import {
  ARCHITECTURES,
  type Architecture,
  type ArtifactRef,
  type ExtraRef,
  SOFTWARE,
  SOURCES,
} from '../../versions/software.ts';
import { VERSION } from '../lock-format.ts';
import { keyOf } from '../source.ts';

export const FORMAT = 1;

/** The first two members of the tar. */
export const MANIFEST = 'manifest.json';
export const CHECKSUMS = 'SHA256SUMS';

/** The Node.js that runs the garboard in the bundle. */
export const OPERATOR_NODE = 'garboard/node/bin/node';

/** `ID-VERSION_ID` of /etc/os-release. */
export const SYSTEM = /^[a-z][a-z0-9._-]*-\d[a-z0-9._-]*$/;

export const artifactPath = (ref: ArtifactRef | ExtraRef): string => `artifacts/${keyOf(ref)}`;
/** `all` is one repository for every architecture of the bundle. */
export const packagesPath = (system: string, arch: Architecture | 'all'): string => `os-packages/${system}/${arch}.tar`;

const newerSchema = z.object({ format: z.number().gt(FORMAT) });
// Unknown keys and files are let through, so a later release can add a kind of content within this format.
const manifestSchema = z.object({
  format: z.literal(FORMAT),
  site: z.string(),
  source: z.enum(SOURCES),
  versions: z.object(
    Object.fromEntries(SOFTWARE.map((component) => [component, z.array(z.string().regex(VERSION)).min(1)])) as Record<
      (typeof SOFTWARE)[number],
      z.ZodArray<z.ZodString>
    >,
  ),
  architectures: z.array(z.enum(ARCHITECTURES)),
  systems: z.array(z.string().regex(SYSTEM)),
  images: z.array(z.string().regex(/^\w[\w.:/@[\]-]*$/)).optional(),
  garboard: z.object({ release: z.string(), node: z.string(), platform: z.string() }),
  files: z.array(z.object({ path: z.string(), size: z.int().min(0), sha256: z.string().regex(SHA256) })),
});

export type Manifest = z.infer<typeof manifestSchema>;
export type ListedFile = Manifest['files'][number];

export function parseManifest(text: string, bundle: string): Manifest {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw damaged(bundle, `${MANIFEST}: ${messageOf(error)}`);
  }
  const newer = newerSchema.safeParse(data);
  if (newer.success) {
    const message = `the bundle ${bundle} has format ${newer.data.format}, and this garboard reads format ${FORMAT}`;
    throw new GarboardError('bundle-newer', message, {
      fix: `Use the garboard inside it: tar xf ${bundle} garboard`,
    });
  }
  const { data: manifest, error } = manifestSchema.safeParse(data);
  if (manifest) return manifest;
  throw damaged(bundle, error.issues.map((issue) => [MANIFEST, ...issue.path, issue.message].join(': ')).join('; '));
}

/** For `sha256sum -c`, and the one check of the manifest itself. */
export function checksumsOf(manifest: Buffer, files: ListedFile[]): string {
  const all = [{ path: MANIFEST, sha256: sha256Of(manifest) }, ...files];
  return all.map(({ sha256, path }) => `${sha256}  ${path}\n`).join('');
}

export function damaged(bundle: string, reason: string): GarboardError {
  return new GarboardError('bundle-damaged', `the bundle ${bundle} is damaged: ${reason}`, {
    fix: 'Copy it again, or make a new one with garboard bundle.',
  });
}
