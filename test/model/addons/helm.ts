import { NO_HIDDEN_FILES } from '../../../src/addons/charts.ts';
import type { Helm } from '../../../src/addons/helm.ts';
import { keepData } from '../../../src/addons/keep-data.ts';
import { annotationOf, asStored, isKept, objectsIn } from '../../../src/addons/objects.ts';
import { RELEASE_NAME, RELEASE_NAMESPACE } from '../../../src/addons/releases.ts';
import { DEPTH_LABEL, HIDDEN_FILES_LABEL, RECIPE_LABEL } from '../../../src/cluster/addons.ts';
import type { Addon } from '../../../src/desired/addons/addon.ts';
import { GarboardError } from '../../../src/errors/error.ts';
import type { World } from '../../../src/observe/world.ts';
import { sha256Of } from '../../../src/system/digest.ts';
import { merged } from '../../../src/util/json.ts';
import { perObject } from '../../../src/util/memo.ts';
import { type ApiAccess, apiAccess } from '../clients.ts';
import type { Session } from '../session.ts';
import { crdsOf, manifestOf, versionOf } from './charts.ts';
import { isWorkload, keyOf, podsAreReady, setObject } from './objects.ts';
import { historyOf, type ReleaseName, type Revision, setHistory, setStatus } from './revisions.ts';

type Content = Omit<Revision, 'version' | 'status'>;

/** What a revision of the add-on holds. */
export const contentOf = perObject((addon: Addon): Content => {
  const { name, namespace, source, values, depth, privileged } = addon;
  const manifest = keepData(manifestOf(addon));
  const metadata = {
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace },
  };
  const objects = objectsIn(manifest).map((each) => [keyOf(each, namespace), merged(asStored(each), { metadata })]);
  const labels = {
    [RECIPE_LABEL]: sha256Of(JSON.stringify([source, values, depth, privileged])).slice(0, 32),
    [DEPTH_LABEL]: String(depth),
    [HIDDEN_FILES_LABEL]: NO_HIDDEN_FILES,
  };
  const chartVersion = versionOf(source);
  return { name, namespace, chartVersion, values, manifest, objects: Object.fromEntries(objects), labels };
});

const helmFailed = (evidence: string) => new GarboardError('helm-failed', 'Helm failed', { evidence });

/**
 * Helm 3 makes its writes in this order, and each is a call here, so a run can be killed between any two.
 * It has no hooks, and keeps every revision.
 */
export function modelCharts(session: Session): NonNullable<World['charts']> {
  const servers = new Map<string, ApiAccess>();

  const run = (kubeconfig: string, command: (api: ApiAccess) => Promise<void>) =>
    command(servers.get(kubeconfig)).catch((error: unknown) => {
      throw error instanceof GarboardError && error.code !== 'helm-failed' ? helmFailed(error.message) : error;
    });

  async function deploy(
    server: ApiAccess,
    content: Content,
    status: string,
    from: Revision | undefined,
    seconds: number,
  ) {
    const { name, objects } = content;
    await server.change(`helm ${status} ${name}`, (api) => {
      const history = historyOf(api, content);
      setHistory(api, content, [...history, { ...content, status, version: (history.at(-1)?.version ?? 0) + 1 }]);
    });
    for (const [key, object] of Object.entries(objects))
      await server.change(`helm write ${key}`, (api) => setObject(api, key, object));
    await deleteObjects(server, from, objects);
    const workloads = Object.keys(objects).filter((key) => isWorkload(objects[key]));
    for (let waited = 0; !(await server.read((api) => workloads.every((key) => podsAreReady(api, key)))); waited++) {
      if (waited >= seconds) {
        await server.change(`helm failed ${name}`, (api) => setStatus(api, content, 'failed'));
        throw helmFailed('context deadline exceeded');
      }
      await session.sleep(1000);
    }
    if (from)
      await server.change(`helm superseded ${name}`, (api) =>
        setStatus(api, content, 'superseded', (each) => each.status === 'deployed'),
      );
    await server.change(`helm deployed ${name}`, (api) => setStatus(api, content, 'deployed'));
  }

  const helm: Helm = {
    recipeOf: async (addon) => contentOf(addon).labels[RECIPE_LABEL],
    hiddenFilesOf: async () => NO_HIDDEN_FILES,
    chartOf: async ({ name }) => `/cache/${name}.tgz`,
    render: async (addon) => contentOf(addon).manifest,
    crdsOf: async (addon) => crdsOf(addon),
    install: (addon, kubeconfig) =>
      run(kubeconfig, async (server) => {
        const content = contentOf(addon);
        const history = await server.read((api) => historyOf(api, addon));
        if (/^pending|^uninstalling/.test(history.at(-1)?.status ?? ''))
          throw helmFailed('another operation (install/upgrade/rollback) is in progress');
        await requireOwnership(server, content);
        const from = history.findLast(({ status }) => status === 'deployed') ?? history.at(-1);
        await deploy(server, content, from ? 'pending-upgrade' : 'pending-install', from, addon.seconds);
      }),
    undo: (release, kubeconfig, seconds) =>
      release.good === undefined
        ? helm.uninstall(release, kubeconfig, seconds)
        : run(kubeconfig, async (server) => {
            const history = await server.read((api) => historyOf(api, release));
            const good = history.find(({ version }) => version === release.good);
            await deploy(server, good, 'pending-rollback', history.at(-1), seconds);
          }),
    uninstall: (release, kubeconfig) => run(kubeconfig, (server) => uninstall(server, release)),
  };

  return {
    helm,
    async kubeconfig(target, keys) {
      servers.set(target.name, apiAccess(session, target, keys));
      return target.name;
    },
  };
}

async function requireOwnership(server: ApiAccess, { name, namespace, objects }: Content): Promise<void> {
  const live = await server.read((api) => api.objects);
  const ownerOf = (key: string) => [RELEASE_NAMESPACE, RELEASE_NAME].map((each) => annotationOf(live[key], each));
  const taken = Object.keys(objects).find((key) => live[key] && ownerOf(key).join() !== `${namespace},${name}`);
  if (taken) throw helmFailed(`${taken} exists and cannot be imported into the current release`);
}

async function deleteObjects(server: ApiAccess, revision: Revision | undefined, staying = {}): Promise<void> {
  for (const [key, object] of Object.entries(revision?.objects ?? {}))
    if (!(key in staying) && !isKept(object)) await server.change(`helm delete ${key}`, (api) => setObject(api, key));
}

async function uninstall(server: ApiAccess, release: ReleaseName): Promise<void> {
  const last = await server.read((api) => historyOf(api, release).at(-1));
  if (!last) return;
  await server.change(`helm uninstalling ${release.name}`, (api) => setStatus(api, release, 'uninstalling'));
  await deleteObjects(server, last);
  await server.change(`helm purge ${release.name}`, (api) => setHistory(api, release, []));
}
