import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ArtifactStore } from '../artifacts/artifact-store.ts';
import type { Workspace } from '../artifacts/source.ts';
import { baseOf, revealed } from '../artifacts/upstream/access.ts';
import { GarboardError } from '../errors/error.ts';
import type { Site } from '../schema/site.ts';
import { OWN_ARCH } from '../system/arch.ts';
import { lastLines, tryExec } from '../system/exec.ts';
import { once } from '../util/once.ts';
import type { ExtraRef } from '../versions/software.ts';
import { HELM_VERSIONS } from '../versions/tools.ts';
import { type HelmFlags, helmFlagsOf, NODE_VARIABLE, POST_RENDERER_PLUGIN } from './helm-majors.ts';

/** It runs on this machine, so that a plan needs nothing on the hosts. */
export const helmRef = (version: string): ExtraRef => ({
  component: 'helm',
  version,
  arch: `${process.platform}-${OWN_ARCH}`,
  file: 'helm',
});

/** The lock file's or the bundle's, else the default: a new garboard upgrades nothing. */
export const helmVersion = async ({ artifacts }: Site, store: ArtifactStore): Promise<string> =>
  (await store.toolVersion('helm')) ?? HELM_VERSIONS[artifacts.source === 'packages' ? 'packages' : 'upstream'];

/** In `home`. Helm falls back on Docker's logins, so this folder stands for both. */
export const LOGINS_FOLDER = 'config/registry';

export interface HelmCall {
  /** What is being done, as in `fetch the chart web`. */
  goal: string;
  input?: string;
  seconds: number;
  /** Helm keeps its repositories and logins there, and never reads the operator's own. */
  home: string;
}

/** `args` may depend on the major version. */
export type RunHelm = (args: string[] | ((flags: HelmFlags) => string[]), call: HelmCall) => Promise<string>;

export function fetchHelm(
  { artifacts, trustedCas }: Site,
  store: ArtifactStore,
  version: string,
): ReturnType<ArtifactStore['fetchExtra']> {
  const ref = helmRef(version);
  return store.fetchExtra(ref, async (workspace: Workspace) => {
    if (artifacts.source === 'packages')
      return (await import('../artifacts/packages/conda.ts')).deliverPackagedHelm(version, OWN_ARCH, workspace);
    const { fetchRelease } = await import('../artifacts/upstream/releases.ts');
    const file = `helm-v${version}-${ref.arch}.tar.gz`;
    const release = { folder: 'get.helm.sh', file, checksums: `${file}.sha256sum`, within: ref.arch, files: ['helm'] };
    const base = artifacts.mirror ? baseOf(artifacts.mirror, 'mirror') : 'https://';
    const [path = ''] = await fetchRelease(ref, release, { base, cas: revealed(trustedCas) }, workspace);
    return path;
  });
}

async function writePostRendererPlugin(home: string): Promise<void> {
  const folder = join(home, 'data/plugins', POST_RENDERER_PLUGIN.name);
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'plugin.yaml'), JSON.stringify(POST_RENDERER_PLUGIN));
}

export function helmRunner(site: Site, store: ArtifactStore, signal: AbortSignal): RunHelm {
  const plugins = new Map<string, Promise<void>>();
  return async (given, { goal, input, seconds, home }) => {
    const version = await helmVersion(site, store);
    const { path } = await fetchHelm(site, store, version);
    const flags = helmFlagsOf(version);
    const args = typeof given === 'function' ? given(flags) : given;
    if (flags.needsPlugin) await once(plugins, home, () => writePostRendererPlugin(home));
    const inherited = Object.keys(process.env).filter((name) => name.startsWith('HELM_') || name === 'KUBECONFIG');
    const env = {
      ...Object.fromEntries(inherited.map((name) => [name, undefined])),
      ...Object.fromEntries(
        ['CACHE', 'CONFIG', 'DATA'].map((use) => [`HELM_${use}_HOME`, join(home, use.toLowerCase())]),
      ),
      [NODE_VARIABLE]: process.execPath,
      DOCKER_CONFIG: join(home, LOGINS_FOLDER),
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
