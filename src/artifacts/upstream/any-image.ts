import { GarboardError } from '../../errors/error.ts';
import type { Site } from '../../schema/site.ts';
import type { Architecture } from '../../versions/software.ts';
import type { Workspace } from '../source.ts';
import { type Registry, registryOf, revealed } from './access.ts';
import { pullImage } from './pull.ts';
import { openRepository } from './registry.ts';

export interface ImageName {
  /** In full, as containerd looks it up. */
  name: string;
  host: string;
  repository: string;
  /** A tag or a digest. */
  reference: string;
}

const DOCKER_HUB = 'docker.io';

/** By Docker's rules: `nginx` is `docker.io/library/nginx:latest`, and a digest wins over a tag. */
export function parseImageName(text: string): ImageName {
  const [, host = DOCKER_HUB, path, tag = 'latest', digest] =
    /^(?:(localhost|[\w.-]*[.:][\w.:-]*)\/)?([a-z\d][a-z\d._/-]*)(?::([\w.-]+))?(?:@(sha256:[\da-f]{64}))?$/.exec(
      text,
    ) ?? [];
  if (path === undefined || path.includes('..'))
    throw new GarboardError('invalid-image', `${JSON.stringify(text)} is not a valid image name`, {
      fix: "Check the add-on's values.",
    });
  const repository = host === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  return {
    name: `${host}/${repository}${digest ? `@${digest}` : `:${tag}`}`,
    host,
    repository,
    reference: digest ?? tag,
  };
}

/** From where a Node would pull it: the registry's mirrors in order, and then the registry. */
export async function pullFromAnyOf(
  { registries, trustedCas }: Site,
  { name, host, repository, reference }: ImageName,
  arch: Architecture,
  workspace: Workspace,
): Promise<string> {
  const own = registryOf({ imagePrefix: host, registries });
  const mirrors = (Object.hasOwn(registries, host) ? (registries[host]?.mirrors ?? []) : []).map((mirror): Registry => {
    // As for containerd, a mirror's path may go on after /v2.
    const [base = '', namespace] = mirror.split(/\/v2(?:\/|$)/);
    return { ...registryOf({ imageMirror: base, registries }), namespace: namespace ? `${namespace}/` : '' };
  });
  const pull = (registry: Registry): Promise<string> =>
    pullImage(
      openRepository(registry, repository, revealed(trustedCas)),
      reference,
      { name, tag: reference, arch },
      workspace,
    );
  for (const mirror of mirrors) {
    try {
      return await pull(mirror);
    } catch (error) {
      if (!(error instanceof GarboardError) || error.code === 'interrupted') throw error;
    }
  }
  return pull(host === DOCKER_HUB ? { ...own, base: 'https://registry-1.docker.io/' } : own);
}
