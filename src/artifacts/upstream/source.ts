import { EXIT, GarboardError } from '../../errors.ts';
import type { ArtifactRef } from '../../versions/components.ts';
import { type Delivered, nameOf, type Shipment, type Source } from '../source.ts';
import { HttpRefusal } from './download.ts';
import { deliverImage } from './pull.ts';
import { deliverRelease } from './releases.ts';

export function upstreamSource({ mirror, imageMirror }: { mirror?: string; imageMirror?: string }): Source {
  const releases = mirror ? baseOf(mirror, 'mirror') : 'https://';
  const registry = baseOf(imageMirror || 'https://registry.k8s.io', 'imageMirror');

  function deliveryOf(ref: ArtifactRef): Shipment['deliver'] {
    const { component } = ref;
    if (component === 'pause' || component === 'coredns' || component === 'busybox') {
      return (workspace) => deliverImage({ ...ref, component }, registry, workspace);
    }
    return (workspace) => deliverRelease({ ...ref, component }, releases, workspace);
  }

  return (ref) => ({
    // Only Kubernetes publishes each program by itself.
    name: ref.component === 'kubernetes' ? nameOf(ref) : `${ref.component} ${ref.version} ${ref.arch}`,
    deliver: (workspace): Promise<Delivered[]> =>
      deliveryOf(ref)(workspace).catch((error: unknown) => {
        throw error instanceof HttpRefusal && error.status === 404 ? notPublished(ref, error) : error;
      }),
  });
}

function baseOf(url: string, key: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password) {
    return `${parsed.origin}${parsed.pathname.replace(/\/*$/, '/')}`;
  }
  // The value is left out, since it may hold a password.
  throw new GarboardError('invalid-mirror', `artifacts.${key} is not an http or https URL without credentials`, {
    fix: `Set artifacts.${key} to a URL such as https://mirror.example.com/k8s.`,
    exitCode: EXIT.invalid,
  });
}

function notPublished({ component, version, arch }: ArtifactRef, cause: HttpRefusal): GarboardError {
  return new GarboardError('version-unavailable', `cannot find ${component} ${version} for ${arch}: ${cause.message}`, {
    fix: `Set versions.${component} to a published version, or add this one to the mirror.`,
    cause,
  });
}
