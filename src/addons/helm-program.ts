import { join } from 'node:path';
import type { ArtifactStore } from '../artifacts/artifact-store.ts';
import type { Workspace } from '../artifacts/source.ts';
import { baseOf, revealed } from '../artifacts/upstream/access.ts';
import { GarboardError } from '../errors/error.ts';
import type { Site } from '../schema/site.ts';
import { OWN_ARCH } from '../system/arch.ts';
import { lastLines, tryExec } from '../system/exec.ts';
import type { ExtraRef } from '../versions/software.ts';

const VERSION = '3.19.0';

/** It runs on this machine, so that a plan needs nothing on the hosts. */
export const HELM: ExtraRef = {
  component: 'helm',
  version: VERSION,
  arch: `${process.platform}-${OWN_ARCH}`,
  file: 'helm',
};

export interface HelmCall {
  /** What is being done, as in `fetch the chart web`. */
  goal: string;
  input?: string;
  seconds: number;
  /** Helm keeps its repositories and logins there, and never reads the operator's own. */
  home: string;
}

export type RunHelm = (args: string[], call: HelmCall) => Promise<string>;

export function fetchHelm(
  { artifacts, trustedCas }: Site,
  store: ArtifactStore,
): ReturnType<ArtifactStore['fetchExtra']> {
  return store.fetchExtra(HELM, async (workspace: Workspace) => {
    if (artifacts.source === 'packages')
      return (await import('../artifacts/packages/conda.ts')).deliverPackagedHelm(VERSION, OWN_ARCH, workspace);
    const { fetchRelease } = await import('../artifacts/upstream/releases.ts');
    const file = `helm-v${VERSION}-${HELM.arch}.tar.gz`;
    const release = { folder: 'get.helm.sh', file, checksums: `${file}.sha256sum`, within: HELM.arch, files: ['helm'] };
    const base = artifacts.mirror ? baseOf(artifacts.mirror, 'mirror') : 'https://';
    const [path = ''] = await fetchRelease(HELM, release, { base, cas: revealed(trustedCas) }, workspace);
    return path;
  });
}

export function helmRunner(site: Site, store: ArtifactStore, signal: AbortSignal): RunHelm {
  return async (args, { goal, input, seconds, home }) => {
    const { path } = await fetchHelm(site, store);
    const inherited = Object.keys(process.env).filter((name) => name.startsWith('HELM_') || name === 'KUBECONFIG');
    const env = {
      ...Object.fromEntries(inherited.map((name) => [name, undefined])),
      ...Object.fromEntries(
        ['CACHE', 'CONFIG', 'DATA'].map((use) => [`HELM_${use}_HOME`, join(home, use.toLowerCase())]),
      ),
      DOCKER_CONFIG: home,
      KUBECACHEDIR: join(home, 'kube'),
    };
    const limit = AbortSignal.timeout(Math.ceil(seconds * 1000));
    const { code, stdout, stderr } = await tryExec(path, args, {
      input,
      env,
      detached: true,
      signal: AbortSignal.any([signal, limit]),
    }).catch((error: unknown) => {
      signal.throwIfAborted();
      if (!limit.aborted) throw error;
      return { code: null, stdout: '', stderr: `Helm timed out after ${seconds} s` };
    });
    if (code === 0) return stdout;
    // Only this one gives the cause there. The others may have printed a manifest.
    const said = ((args[0] === 'repo' && stdout.replace(/^Hang tight.*/, '')) || stderr)
      .replace(/^Use --debug flag.*/m, '')
      .replace(/^Error: (\w+ FAILED: )?/m, '')
      .trim();
    throw new GarboardError('helm-failed', `Helm could not ${goal}`, { evidence: lastLines(said) });
  };
}
