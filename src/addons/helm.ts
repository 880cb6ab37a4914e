import { join } from 'node:path';
import type { ArtifactStore } from '../artifacts/artifact-store.ts';
import { DEPTH_LABEL, HIDDEN_FILES_LABEL, RECIPE_LABEL } from '../cluster/addons.ts';
import type { KubeObject } from '../cluster/observed.ts';
import type { Addon } from '../desired/addons/addon.ts';
import type { Site } from '../schema/site.ts';
import { sha256Of } from '../system/digest.ts';
import { buildFolder } from '../system/runtime.ts';
import { remembered } from '../util/memo.ts';
import { once } from '../util/once.ts';
import { chartRef, digestOfLocalChart, NO_HIDDEN_FILES, pullChart, writeManifestChart } from './charts.ts';
import type { HelmFlags } from './helm-majors.ts';
import { helmRunner } from './helm-program.ts';
import { keepData } from './keep-data.ts';
import { objectsIn } from './objects.ts';
import type { Release } from './releases.ts';

/** Helm, for one command. `kubeconfig` is the path of one. */
export interface Helm {
  /** The digest of all that a release is made from. It fetches nothing. */
  recipeOf(addon: Addon): Promise<string>;
  /** The same for the hidden files of a local chart. */
  hiddenFilesOf(addon: Addon): Promise<string>;
  /** The path of its chart, fetched if need be. */
  chartOf(addon: Addon): Promise<string>;
  /** Its manifest, as far as that can be known without the cluster. `whole` adds its hooks and CRDs. */
  render(addon: Addon, options: { isUpgrade?: boolean; whole?: boolean }): Promise<string>;
  /** The objects in the folders `crds` of the chart and its subcharts. */
  crdsOf(addon: Addon, isUpgrade: boolean): Promise<KubeObject[]>;
  /** Returns once it is ready. */
  install(addon: Addon, kubeconfig: string): Promise<void>;
  /** Rolls back to its last good revision, or uninstalls it if it never had one. */
  undo(release: Release, kubeconfig: string, seconds: number): Promise<void>;
  uninstall(release: Release, kubeconfig: string, seconds: number): Promise<void>;
}

const MAX_REVISIONS = 5;
/** Helm's time limit holds for each hook and for the wait, and not for them together. */
const WAITS_IN_A_CALL = 3;

/** Helm reads this as YAML 1.1, which refuses or folds some characters that JSON leaves as they are. */
const valuesText = (values: Addon['values']): string =>
  JSON.stringify(values).replace(
    /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** `folder` is private, and goes when the command ends. */
export function openHelm(site: Site, store: ArtifactStore, folder: string, signal: AbortSignal): Helm {
  const run = helmRunner(site, store, signal);
  const home = join(folder, 'helm');
  const charts = new Map<string, Promise<string>>();
  const manifests = new Map<string, Promise<string>>();

  const onCluster = async (
    goal: string,
    args: (flags: HelmFlags) => string[],
    where: { namespace: string; kubeconfig: string; seconds: number; input?: string },
  ): Promise<void> => {
    const { namespace, kubeconfig, seconds, input } = where;
    const shared = [`--namespace=${namespace}`, `--kubeconfig=${kubeconfig}`, `--timeout=${seconds}s`];
    const call = { goal, input, home, seconds: WAITS_IN_A_CALL * seconds + site.timeouts.request };
    await run((flags) => [...args(flags), ...shared, ...flags.wait], call);
  };

  // A failure is kept too, or every round would wait for a repository that is down.
  const template = (addon: Addon, isUpgrade: boolean, ...flags: string[]): Promise<string> =>
    remembered(manifests, [addon.name, isUpgrade, ...flags].join(' '), async () => {
      const { name, namespace, values } = addon;
      const args = [
        ['template', name, await helm.chartOf(addon), `--namespace=${namespace}`, '--values=-', '--skip-tests'],
        [`--kube-version=${site.versions.kubernetes}`, ...flags, ...(isUpgrade ? ['--is-upgrade'] : [])],
      ];
      const call = { goal: `render ${name}`, input: valuesText(values), home, seconds: site.timeouts.wait };
      return run(args.flat(), call);
    });

  const helm: Helm = {
    async recipeOf({ source, values, depth, privileged }) {
      const chart = source.kind === 'path' ? await digestOfLocalChart(source.path, 'visible') : source;
      return sha256Of(JSON.stringify([chart, values, depth, privileged])).slice(0, 32);
    },

    hiddenFilesOf: async ({ source }) =>
      source.kind === 'path' ? (await digestOfLocalChart(source.path, 'hidden')).slice(0, 32) : NO_HIDDEN_FILES,

    chartOf: ({ name, source }) =>
      once(charts, name, async () => {
        if (source.kind === 'path') return source.path;
        if (source.kind === 'manifests') return writeManifestChart(join(folder, 'charts', name), source.text);
        return (await store.fetchExtra(chartRef(source), (workspace) => pullChart(run, site, source, workspace))).path;
      }),

    render: async (addon, { isUpgrade = false, whole }) =>
      keepData(await template(addon, isUpgrade, whole ? '--include-crds' : '--no-hooks')),

    async crdsOf(addon, isUpgrade) {
      if (addon.source.kind === 'manifests') return [];
      const call = { goal: `read ${addon.name}`, home, seconds: site.timeouts.wait };
      if ((await run(['show', 'crds', await helm.chartOf(addon)], call)).trim() === '') return [];
      // That has the CRDs of subcharts that are switched off too. A manifest has only the others, before all else.
      const all = objectsIn(await template(addon, isUpgrade, '--no-hooks', '--include-crds'));
      return all.slice(0, all.length - objectsIn(await template(addon, isUpgrade, '--no-hooks')).length);
    },

    async install(addon, kubeconfig) {
      const { name, namespace, values, depth, seconds } = addon;
      const args = [
        ['upgrade', '--install', name, await helm.chartOf(addon), '--create-namespace', '--values=-', '--reset-values'],
        ['--wait-for-jobs', '--cleanup-on-fail', `--history-max=${MAX_REVISIONS}`],
        [`--labels=${RECIPE_LABEL}=${await helm.recipeOf(addon)},${DEPTH_LABEL}=${depth}`],
        [`--labels=${HIDDEN_FILES_LABEL}=${await helm.hiddenFilesOf(addon)}`, '--description=Applied by garboard'],
      ].flat();
      const script = join(buildFolder(), 'post-renderer.js');
      await onCluster(`install ${name}`, ({ apply, postRenderer }) => [...args, ...apply, ...postRenderer(script)], {
        namespace,
        kubeconfig,
        seconds,
        input: valuesText(values),
      });
    },

    undo(release, kubeconfig, seconds) {
      const { name, namespace, good } = release;
      if (good === undefined) return helm.uninstall(release, kubeconfig, seconds);
      const args = ['rollback', name, String(good), '--cleanup-on-fail', `--history-max=${MAX_REVISIONS}`];
      return onCluster(`roll back ${name}`, ({ apply }) => [...args, ...apply], { namespace, kubeconfig, seconds });
    },

    // With --ignore-not-found, Helm would take any failure to read the release for its absence, and succeed.
    uninstall: ({ name, namespace }, kubeconfig, seconds) =>
      onCluster(`uninstall ${name}`, () => ['uninstall', name], { namespace, kubeconfig, seconds }),
  };
  return helm;
}
