import { join } from 'node:path';
import { once } from '../artifacts/once.ts';
import type { ArtifactStore } from '../artifacts/store.ts';
import { buildFolder } from '../bundle/runtime.ts';
import { DEPTH_LABEL, RECIPE_LABEL } from '../cluster/addons.ts';
import { remembered } from '../cluster/memo.ts';
import type { Addon } from '../render/addons/addon.ts';
import type { Site } from '../site/site.ts';
import { sha256Of } from '../system/digest.ts';
import { chartRef, digestOfLocalChart, pullChart, writeManifestChart } from './charts.ts';
import { helmRunner } from './helm-program.ts';
import { keepData } from './keep-data.ts';
import type { Release } from './releases.ts';

/** Helm, for one command. `kubeconfig` is the path of one. */
export interface Helm {
  /** The digest of all that a release is made from. It fetches nothing. */
  recipeOf(addon: Addon): Promise<string>;
  /** The path of its chart, fetched if need be. */
  chartOf(addon: Addon): Promise<string>;
  /** Its manifest, as far as that can be known without the cluster. `whole` adds its hooks and CRDs. */
  render(addon: Addon, options: { isUpgrade?: boolean; whole?: boolean }): Promise<string>;
  /** Returns once it is ready. */
  install(addon: Addon, kubeconfig: string): Promise<void>;
  /** Back to its last good revision, or away if it never had one. */
  undo(release: Release, kubeconfig: string, seconds: number): Promise<void>;
  uninstall(release: Release, kubeconfig: string, seconds: number): Promise<void>;
}

const MOST_REVISIONS = 5;
/** Helm's time limit holds for each hook and for the wait, and not for them together. */
const WAITS_IN_A_CALL = 3;

/** `folder` is private, and goes when the command ends. */
export function openHelm(site: Site, store: ArtifactStore, folder: string, signal: AbortSignal): Helm {
  const run = helmRunner(site, store, signal);
  const home = join(folder, 'helm');
  const charts = new Map<string, Promise<string>>();
  const manifests = new Map<string, Promise<string>>();

  const onCluster = async (
    goal: string,
    args: string[],
    where: { namespace: string; kubeconfig: string; seconds: number; input?: string },
  ): Promise<void> => {
    const { namespace, kubeconfig, seconds, input } = where;
    const flags = [`--namespace=${namespace}`, `--kubeconfig=${kubeconfig}`, '--wait', `--timeout=${seconds}s`];
    await run([...args, ...flags], { goal, input, home, seconds: WAITS_IN_A_CALL * seconds + site.timeouts.request });
  };

  const helm: Helm = {
    async recipeOf({ source, values, depth, privileged }) {
      const chart = source.kind === 'path' ? await digestOfLocalChart(source.path) : source;
      return sha256Of(JSON.stringify([chart, values, depth, privileged])).slice(0, 32);
    },

    chartOf: ({ name, source }) =>
      once(charts, name, async () => {
        if (source.kind === 'path') return source.path;
        if (source.kind === 'manifests') return writeManifestChart(join(folder, 'charts', name), source.text);
        return (await store.fetchExtra(chartRef(source), (workspace) => pullChart(run, site, source, workspace))).path;
      }),

    // A failure is kept too, or every round would wait for a repository that is down.
    render: (addon, { isUpgrade, whole }) =>
      remembered(manifests, `${addon.name} ${isUpgrade} ${whole}`, async () => {
        const { name, namespace, values } = addon;
        const args = [
          ['template', name, await helm.chartOf(addon), `--namespace=${namespace}`, '--values=-', '--skip-tests'],
          [`--kube-version=${site.versions.kubernetes}`, whole ? '--include-crds' : '--no-hooks'],
          isUpgrade ? ['--is-upgrade'] : [],
        ];
        const call = { goal: `render ${name}`, input: JSON.stringify(values), home, seconds: site.timeouts.wait };
        return keepData(await run(args.flat(), call));
      }),

    async install(addon, kubeconfig) {
      const { name, namespace, values, depth, seconds } = addon;
      const args = [
        ['upgrade', '--install', name, await helm.chartOf(addon), '--create-namespace', '--values=-', '--reset-values'],
        ['--wait-for-jobs', '--cleanup-on-fail', `--history-max=${MOST_REVISIONS}`],
        [`--labels=${RECIPE_LABEL}=${await helm.recipeOf(addon)},${DEPTH_LABEL}=${depth}`],
        [`--post-renderer=${process.execPath}`, `--post-renderer-args=${join(buildFolder(), 'post-renderer.js')}`],
      ];
      await onCluster(`install ${name}`, args.flat(), {
        namespace,
        kubeconfig,
        seconds,
        input: JSON.stringify(values),
      });
    },

    undo(release, kubeconfig, seconds) {
      const { name, namespace, good } = release;
      if (good === undefined) return helm.uninstall(release, kubeconfig, seconds);
      const args = ['rollback', name, String(good), '--cleanup-on-fail', `--history-max=${MOST_REVISIONS}`];
      return onCluster(`put ${name} back`, args, { namespace, kubeconfig, seconds });
    },

    uninstall: ({ name, namespace }, kubeconfig, seconds) =>
      onCluster(`remove ${name}`, ['uninstall', name, '--ignore-not-found'], { namespace, kubeconfig, seconds }),
  };
  return helm;
}
