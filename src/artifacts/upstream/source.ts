import { GarboardError } from '../../errors/error.ts';
import type { ArtifactRef } from '../../versions/software.ts';
import type { UpstreamSettings } from '../artifact-store.ts';
import { type Delivered, nameOf, type Shipment, type Source } from '../source.ts';
import { baseOf, registryOf, revealed } from './access.ts';
import { HttpStatusError } from './download.ts';
import { deliverImage } from './pull.ts';
import { deliverRelease } from './releases.ts';

export function upstreamSource(settings: UpstreamSettings): Source {
  const { mirror, trustedCas = [] } = settings;
  const releases = mirror ? baseOf(mirror, 'mirror') : 'https://';
  const registry = registryOf(settings);
  const cas = revealed(trustedCas);

  function deliveryOf(ref: ArtifactRef): Shipment['deliver'] {
    const { component } = ref;
    if (component === 'pause' || component === 'coredns' || component === 'busybox') {
      return (workspace) => deliverImage({ ...ref, component }, registry, cas, workspace);
    }
    return (workspace) => deliverRelease({ ...ref, component }, releases, cas, workspace);
  }

  return (ref) => ({
    // Only Kubernetes publishes each program by itself.
    name: ref.component === 'kubernetes' ? nameOf(ref) : `${ref.component} ${ref.version} ${ref.arch}`,
    deliver: (workspace): Promise<Delivered[]> =>
      deliveryOf(ref)(workspace).catch((error: unknown) => {
        throw error instanceof HttpStatusError && error.status === 404 ? notPublished(ref, error) : error;
      }),
  });
}

function notPublished({ component, version, arch }: ArtifactRef, cause: HttpStatusError): GarboardError {
  return new GarboardError('version-unavailable', `cannot find ${component} ${version} for ${arch}: ${cause.message}`, {
    fix: `Set versions.${component} to a published version, or add this one to the mirror.`,
    cause,
  });
}
