import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, inject, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { BUNDLING } from '../../scripts/bundling.js';
import { openApiDoor } from '../../src/addons/api-door.ts';
import { openHelm } from '../../src/addons/helm.ts';
import { surveyAddons } from '../../src/addons/survey.ts';
import { openArtifactStore } from '../../src/artifacts/store.ts';
import { DAY_MS } from '../../src/cluster/keys.ts';
import { pki } from '../../src/pki/pki.ts';
import { addonsOf } from '../../src/render/addons/addon.ts';
import { installAddon, mendAddon, removeAddon } from '../../src/run/addon-actions.ts';
import { startApiServer } from '../support/api-server.ts';
import { helm } from '../support/charts.ts';
import { claim, core, crd, deadWebhook, listOf, statefulSet, volume, writeChartOf } from '../support/objects.ts';
import { temporaryFolder } from '../unit/artifacts/fixtures.ts';
import { siteIn } from '../unit/bundle/fixtures.ts';

// Real Helm and a real control plane. Only SSH and the Nodes are missing.

const built = vi.hoisted(() => ({ folder: '' }));
vi.mock('../../src/bundle/runtime.ts', () => ({ buildFolder: () => built.folder }));

let server: Awaited<ReturnType<typeof startApiServer>>;
beforeAll(async () => {
  built.folder = mkdtempSync(join(inject('scratch'), 'built-'));
  writeFileSync(join(built.folder, 'package.json'), '{ "type": "module" }');
  await build({ ...BUNDLING, entryPoints: ['src/addons/post-renderer.ts'], outdir: built.folder });
  server = await startApiServer();
});
afterAll(() => server?.stop());

const eventually = (check: () => Promise<unknown>) => vi.waitFor(check, { timeout: 60_000, interval: 200 });
const live = (object, namespace = '') => server.kube.any.get(object, namespace);
const put = (object, namespace = '') => server.kube.any.apply(object, namespace, 'really');
const byHand = (...args: string[]) => helm(...args, `--kubeconfig=${server.kubeconfig}`);
const hook = (events: string, policy?: string) => ({
  annotations: { 'helm.sh/hook': events, 'helm.sh/hook-delete-policy': policy },
});

function openDoor() {
  const { keys, signal, kube, socketPath } = server;
  const path = join(built.folder, randomUUID());
  return openApiDoor({ socketPath: async () => socketPath, api: kube.any, keys, path, signal });
}

/** One add-on with a local chart. Each call of its functions is another command. */
function addonNamed(name: string) {
  const folder = temporaryFolder();
  const chart = join(folder, 'chart');
  let entry: object = { path: chart };
  async function open() {
    const addons = JSON.stringify({ [name]: { timeout: '30s', ...entry } });
    const { site } = await siteIn(folder, `artifacts: { source: packages }\naddons: ${addons}`);
    const store = openArtifactStore({ ...site.artifacts, lockFile: join(folder, 'site.lock.json'), onProgress() {} });
    return { site, helm: openHelm(site, store, temporaryFolder(), server.signal) };
  }
  const survey = async (mayFetch?) =>
    surveyAddons({ ...(await open()), api: server.kube.any, mayFetch, settled: new Set() });
  const act = (action: typeof installAddon) => async () => {
    const { site, helm: charts } = await open();
    const observer = {
      // With a host away, no pod is waited for.
      latest: { silent: { w1: {} }, addons: await survey() },
      viaApi: (request) => request(server.kube),
      kubeconfig: openDoor,
      settledAddons: new Set(),
    };
    const world = { charts: { helm: charts }, now: Date.now, sleep, signal: server.signal };
    await action({ site, observer, world, emit() {}, requireLocks() {} } as never, name);
  };
  return {
    folder,
    chart,
    survey,
    install: act(installAddon),
    mend: act(mendAddon),
    remove: act(removeAddon),
    write: (files) => writeChartOf(chart, files),
    set: (keys: object) => void (entry = { ...entry, ...keys }),
    installed: async () => (await survey()).installed[name],
    wanted: async () => (await survey()).wanted?.[name],
    async changes() {
      const { changes, error } = (await survey()).wanted?.[name] ?? {};
      expect(error).toBeUndefined();
      return changes?.map(({ object, reason }) => `${object} ${reason}`);
    },
    /** With the labels of 0.2.1, and no mark on any object. */
    async installAsBefore() {
      const opened = await open();
      const labels = `--labels=garboard/recipe=${await opened.helm.recipeOf(addonsOf(opened.site)[0])},garboard/depth=0`;
      await byHand('upgrade', '--install', name, chart, '-n', name, '--create-namespace', labels);
    },
  };
}

/** Returns a check that these very objects are still there, once the garbage collector has had its turn. */
async function watchOver(namespace: string, objects: object[]) {
  const states = () =>
    Promise.all(
      objects.map(async (object) => {
        const { name, uid, deletionTimestamp } = (await live(object, namespace))?.metadata ?? {};
        return { name, uid, deletionTimestamp };
      }),
    );
  await eventually(async () => expect((await states()).filter(({ uid }) => !uid)).toEqual([]));
  const before = await states();
  return async () => {
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'none', uid: randomUUID() }];
    const orphan = await put(core('ConfigMap', randomUUID(), {}, { ownerReferences }), namespace);
    await eventually(async () => expect(await live(orphan)).toBeUndefined());
    await sleep(500);
    expect(await states()).toEqual(before);
  };
}

/** Helm by itself takes no list within a list, so a release of 0.2.1 has none. */
function nested(name: string) {
  const data = [
    core('Namespace', `${name}-team`),
    core('Namespace', `${name}-typed`),
    volume(name),
    claim(name),
    crd(`${name}s`),
  ];
  const [team, { metadata }, disk, use, definition] = data;
  const ownKeep = core('Secret', 'key', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } });
  const files = {
    'templates/a.yaml': [
      listOf(team, core('ConfigMap', 'passing', { data: { a: 'b' } }), ownKeep),
      { apiVersion: 'v1', kind: 'NamespaceList', items: [{ metadata }] },
    ],
    'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
    'charts/sub/templates/b.yaml': [
      name.startsWith('old') ? listOf(disk, use, definition) : listOf(listOf(disk, listOf(use)), definition),
    ],
  };
  return { data: [...data, ownKeep], files };
}

describe.each([
  ['this release', 'new', 'install'],
  ['0.2.1', 'old', 'installAsBefore'],
] as const)('what %s installed', (_by, age, install) => {
  test('keeps its nested data when it is removed, and the plan names that', async () => {
    const name = `${age}gone`;
    const [addon, { data, files }] = [addonNamed(name), nested(name)];
    addon.write(files);
    await addon[install]();
    const expectKept = await watchOver(name, data);
    expect(await addon.wanted()).toMatchObject({ isCurrent: true });
    const { kept, drift } = await addon.installed();
    expect(drift).toEqual([]);
    expect(kept?.sort()).toEqual(data.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort());
    await addon.remove();
    await expectKept();
    expect(await live(core('ConfigMap', 'passing'), name)).toBeUndefined();
    expect(await addon.installed()).toBeUndefined();
  });

  test('keeps the nested data that leaves its chart', async () => {
    const name = `${age}left`;
    const [addon, { data, files }] = [addonNamed(name), nested(name)];
    addon.write(files);
    await addon[install]();
    const expectKept = await watchOver(name, data);
    addon.write({ 'templates/a.yaml': [core('ConfigMap', 'other')] });
    expect((await addon.changes())?.sort()).toEqual(
      [
        ...data.map(({ kind, metadata }) => `${kind} ${metadata.name} kept`),
        'ConfigMap other new',
        'ConfigMap passing removed',
      ].sort(),
    );
    await addon.install();
    await expectKept();
    expect(await live(core('ConfigMap', 'passing'), name)).toBeUndefined();
  });

  test.each(['scaled', 'mended', 'removed'])("keeps a StatefulSet's claims when that is %s", async (what) => {
    const name = `${age}-${what}`;
    const addon = addonNamed(name);
    addon.write({ 'templates/a.yaml': [statefulSet('db', what === 'mended' ? 1 : 2)] });
    await addon[install]();
    if (what === 'mended') await server.kube.any.patch(statefulSet('db', 2), name, { spec: { replicas: 2 } });
    const expectKept = await watchOver(name, [claim('data-db-0'), claim('data-db-1')]);
    if (what === 'scaled') addon.write({ 'templates/a.yaml': [statefulSet('db', 1)] });
    await { scaled: addon.install, mended: addon.mend, removed: addon.remove }[what]?.();
    await eventually(async () => expect(await live(core('Pod', 'db-1'), name)).toBeUndefined());
    await expectKept();
    expect((await addon.installed())?.drift ?? []).toEqual([]);
  });
});

describe('data', () => {
  test('in a list outlasts `helm uninstall` by hand too', async () => {
    const [addon, { data, files }] = [addonNamed('hand'), nested('hand')];
    addon.write(files);
    await addon.install();
    const expectKept = await watchOver('hand', data);
    await byHand('uninstall', 'hand', '-n', 'hand');
    await expectKept();
  });

  test('in hooks outlasts every delete policy, while other hooks are made anew', async () => {
    const addon = addonNamed('hooks');
    const always = 'pre-install,pre-upgrade,pre-delete';
    const data = [
      claim('plain', hook(always)),
      claim('done', hook(always, 'hook-succeeded')),
      core('Namespace', 'hooked'),
    ];
    const other = core('ConfigMap', 'again', {}, hook(always));
    const hooks = [data[0], data[1], { ...listOf(data[2]), metadata: hook(always) }, other];
    addon.write({ 'templates/a.yaml': hooks });
    await addon.install();
    const expectKept = await watchOver('hooks', data);
    const first = await live(other, 'hooks');
    addon.set({ values: { a: 1 } });
    await addon.install();
    expect((await live(other, 'hooks'))?.metadata.uid).not.toBe(first?.metadata.uid);
    await addon.remove();
    await addon.install();
    await expectKept();
  });

  test('outlasts the objects that own it, at any distance', async () => {
    const addon = addonNamed('owners');
    const [near, role] = [
      core('ConfigMap', 'near'),
      { ...core('ClusterRole', 'owner'), apiVersion: 'rbac.authorization.k8s.io/v1' },
    ];
    addon.write({ 'templates/a.yaml': [near, role] });
    await addon.install();
    const ownedBy = async (owner) => {
      const { name, uid } = (await live(owner, 'owners'))?.metadata ?? {};
      return { ownerReferences: [{ apiVersion: owner.apiVersion, kind: owner.kind, name, uid }] };
    };
    const between = await put(core('Secret', 'between', {}, await ownedBy(near)), 'owners');
    const set = statefulSet('db', 1);
    await put({ ...set, metadata: { name: 'db', ...(await ownedBy(near)) } }, 'owners');
    const data = [
      claim('direct', await ownedBy(near)),
      claim('far', await ownedBy(between)),
      core('Namespace', 'owned', {}, await ownedBy(role)),
    ];
    for (const object of data) await put(object, 'owners');
    const expectKept = await watchOver('owners', [...data, claim('data-db-0')]);
    await addon.remove();
    await eventually(async () =>
      expect([await live(between), await live(core('Pod', 'db-0'), 'owners')]).toEqual([undefined, undefined]),
    );
    await expectKept();
  });

  test.each([
    ['a first install', 'first'],
    ['an upgrade', 'later'],
  ])('outlasts %s that fails, and is taken up by the next', async (_what, name) => {
    const [addon, { data, files }] = [addonNamed(name), nested(name)];
    addon.write({ 'templates/z.yaml': [core('ConfigMap', 'base')] });
    if (name === 'later') await addon.install();
    addon.write({
      ...files,
      'templates/z.yaml': [core('ConfigMap', 'Not_A_Name', {}, hook('post-install,post-upgrade'))],
    });
    await expect(addon.install()).rejects.toMatchObject({ code: 'addon-failed' });
    expect(await live(core('ConfigMap', 'passing'), name)).toBeUndefined();
    const expectKept = await watchOver(name, data);
    addon.write(files);
    await addon.install();
    await expectKept();
  });

  test('is not uninstalled after a kill just before Helm marked the new revision as deployed', async () => {
    const [addon, secret] = [addonNamed('killed'), core('Secret', 'generated')];
    addon.write({ 'templates/a.yaml': [secret] });
    for (const a of [1, 2]) {
      addon.set({ values: { a } });
      await addon.install();
    }
    const record = await live(core('Secret', 'sh.helm.release.v1.killed.v2'), 'killed');
    const text = gunzipSync(Buffer.from(atob(record?.data.release), 'base64')).toString();
    const release = btoa(
      gzipSync(text.replace('"status":"deployed"', '"status":"pending-upgrade"')).toString('base64'),
    );
    await server.kube.any.patch(record, '', { metadata: { labels: { status: 'pending-upgrade' } }, data: { release } });
    expect(await addon.installed()).toMatchObject({ status: 'pending-upgrade' });
    const expectKept = await watchOver('killed', [secret]);
    await addon.install();
    await expectKept();
    expect(await addon.wanted()).toMatchObject({ isCurrent: true });
  });

  test('in plain manifests outlasts a move to another namespace', async () => {
    const addon = addonNamed('moving');
    const data = [
      core('Namespace', 'moving'),
      volume('moving'),
      claim('moving', { namespace: 'moving' }),
      crd('moves'),
    ];
    writeFileSync(join(addon.folder, 'a.yaml'), stringify({ ...listOf(...data), metadata: { name: 'all' } }));
    addon.set({ path: undefined, manifests: ['./a.yaml'], namespace: 'from' });
    await addon.install();
    const expectKept = await watchOver('moving', data);
    addon.set({ namespace: 'to' });
    await addon.remove();
    await addon.install();
    await expectKept();
    expect(await addon.installed()).toMatchObject({ namespace: 'to', status: 'deployed', drift: [] });
  });

  test("the proxy admits Helm's certificate, and no other of the cluster's", async () => {
    const { clusters, users } = parse(readFileSync(await openDoor(), 'utf8'));
    const statusWith = (credential: object) =>
      new Promise((resolve, reject) => {
        const options = { ca: server.keys.authorities.cluster.cert, agent: false, ...credential };
        get(`${clusters[0].cluster.server}/api/v1/secrets`, options, (reply) => resolve(reply.resume().statusCode)).on(
          'error',
          reject,
        );
      });
    const own = { cert: atob(users[0].user['client-certificate-data']), key: atob(users[0].user['client-key-data']) };
    const other = await pki.issue(server.keys, { authority: 'cluster', commonName: 'ada', usages: ['client'] }, DAY_MS);
    expect([await statusWith(own), await statusWith(other), await statusWith({})]).toEqual([200, 401, 401]);
  });
});

describe('the folder crds', () => {
  const versionsOf = async (plural: string) => (await live(crd(plural)))?.spec.versions.map(({ name }) => name);

  test.each(['install', 'installAsBefore'] as const)('is shown and upgraded, after %s', async (install) => {
    const name = install.toLowerCase();
    const [addon, plural] = [addonNamed(name), `${name}s`];
    const object = {
      apiVersion: 'example.com/v2',
      kind: crd(plural).spec.names.kind,
      metadata: { name: 'a' },
      more: 'b',
    };
    addon.write({ 'crds/a.yaml': [crd(plural)], 'templates/a.yaml': [core('ConfigMap', 'a')] });
    await addon[install]();
    addon.write({
      'Chart.yaml': stringify({
        apiVersion: 'v2',
        name: 'own',
        version: '2.0.0',
        dependencies: [{ name: 'idle', version: '1.0.0', condition: 'idle.enabled' }],
      }),
      'values.yaml': 'idle: { enabled: false }',
      'crds/a.yaml': [crd(plural, ['v1', 'v2'], ['text', 'more'])],
      'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
      'charts/sub/crds/b.yaml': [crd(`sub${plural}`)],
      'charts/idle/Chart.yaml': 'apiVersion: v2\nname: idle\nversion: 1.0.0\n',
      'charts/idle/crds/c.yaml': [crd(`idle${plural}`)],
      'templates/a.yaml': [core('ConfigMap', 'a'), object],
    });
    expect(await addon.changes()).toEqual([
      `CustomResourceDefinition ${plural}.example.com changed`,
      `CustomResourceDefinition sub${plural}.example.com new`,
      `${object.kind} a new`,
    ]);
    await addon.install();
    expect([await versionsOf(plural), await versionsOf(`sub${plural}`), await versionsOf(`idle${plural}`)]).toEqual([
      ['v1', 'v2'],
      ['v1'],
      undefined,
    ]);
    expect(await live(object, name)).toMatchObject({ more: 'b' });
    expect(await addon.installed()).toMatchObject({ drift: [] });
  });

  test('is made up for where 0.2.1 left it old, or where it was deleted', async () => {
    const addon = addonNamed('stale');
    for (const versions of [['v1'], ['v1', 'v2']]) {
      addon.write({ 'crds/a.yaml': [crd('stales', versions)], 'templates/a.yaml': [core('ConfigMap', 'a')] });
      await addon.installAsBefore();
    }
    expect(await addon.changes()).toEqual(['CustomResourceDefinition stales.example.com changed']);
    await addon.install();
    expect(await versionsOf('stales')).toEqual(['v1', 'v2']);
    expect(await addon.wanted()).toMatchObject({ isCurrent: true });
    await server.kube.delete(crd('stales'));
    await eventually(async () =>
      expect(await addon.changes()).toEqual(['CustomResourceDefinition stales.example.com new']),
    );
  });

  test('may not drop a version that is stored, until the advice has been followed', async () => {
    const addon = addonNamed('stored');
    const withVersions = (...versions: string[]) =>
      addon.write({
        'crds/a.yaml': [crd('stores', versions)],
        'templates/a.yaml': [core('ConfigMap', versions.join('-'))],
      });
    const note = (version: string) => ({
      apiVersion: `example.com/${version}`,
      kind: 'Store',
      metadata: { name: 'a' },
      text: 'b',
    });
    withVersions('v1');
    await addon.install();
    await put(note('v1'), 'stored');
    withVersions('v2');
    expect((await addon.wanted())?.error).toContain('storedVersions');
    await expect(addon.install()).rejects.toMatchObject({ code: 'crd-version-stored' });
    expect([await versionsOf('stores'), await live(core('ConfigMap', 'v2'), 'stored')]).toEqual([['v1'], undefined]);

    withVersions('v1', 'v2');
    await addon.install();
    await eventually(() => put(note('v2'), 'stored'));
    await server.kube.any.patch(crd('stores'), '', { status: { storedVersions: ['v2'] } }, 'status');
    withVersions('v2');
    await addon.install();
    expect(await live(note('v2'), 'stored')).toMatchObject({ text: 'b' });
  });

  test("leaves someone else's CRD alone, until that is handed over", async () => {
    const addon = addonNamed('guest');
    const fields = async () =>
      Object.keys((await live(crd('shares')))?.spec.versions[0].schema.openAPIV3Schema.properties);
    await put(crd('shares', ['v1'], ['newer', 'text']));
    addon.write({ 'crds/a.yaml': [crd('shares', ['v1'], ['older'])], 'templates/a.yaml': [core('ConfigMap', 'a')] });
    for (const a of [1, 2]) {
      addon.set({ values: { a } });
      expect((await addon.wanted())?.foreignCrds).toEqual(['CustomResourceDefinition shares.example.com']);
      await addon.install();
    }
    expect(await fields()).toEqual(['newer', 'text']);
    await server.kube.any.patch(crd('shares'), '', { metadata: { annotations: { 'garboard/addon': 'guest' } } });
    addon.set({ values: { a: 3 } });
    await addon.install();
    expect(await fields()).toEqual(['older']);
  });
});

describe('drift', () => {
  test('is seen in nested objects, and not in text that looks like a date or a number', async () => {
    const addon = addonNamed('texts');
    const data = '{ day: 2030-01-01, time: 12:30, here: ., tag: e3, about: Namespace }';
    addon.write({
      'templates/a.yaml': `apiVersion: v1\nkind: List\nitems:\n- { apiVersion: v1, kind: Namespace, metadata: &same { name: texts-a } }\n- apiVersion: v1\n  kind: ConfigMapList\n  items: [{ apiVersion: v1, kind: ConfigMap, metadata: *same, data: ${data} }]\n`,
    });
    await addon.install();
    const map = core('ConfigMap', 'texts-a');
    expect((await live(map, 'texts'))?.data).toEqual({
      day: '2030-01-01',
      time: '12:30',
      here: '.',
      tag: 'e3',
      about: 'Namespace',
    });
    expect(await addon.installed()).toMatchObject({ drift: [], kept: ['Namespace texts-a'] });
    await server.kube.any.patch(map, 'texts', { data: { time: 'never' } });
    expect((await addon.installed()).drift).toMatchObject([{ object: 'ConfigMap texts/texts-a', reason: 'edited' }]);
  });

  test('is not made up while a webhook is down', async () => {
    const addon = addonNamed('webhook');
    const secret = core('Secret', 'a', { stringData: { password: 'sésame' } }, { labels: null });
    const quota = core('ResourceQuota', 'a', { spec: { hard: { cpu: '1000m' } } });
    addon.write({ 'templates/a.yaml': [secret, quota] });
    await addon.install();
    const webhook = async (...resources: string[]) => {
      await put(deadWebhook('webhook', resources));
      await eventually(() =>
        expect(
          server.kube.any.apply(resources[0] === 'secrets' ? secret : quota, 'webhook', 'dry-run'),
        ).rejects.toThrow('dead.example.com'),
      );
    };
    await webhook('secrets');
    expect(await addon.installed()).toMatchObject({ drift: [], unknown: undefined });
    await webhook('resourcequotas');
    expect(await addon.installed()).toMatchObject({ drift: [], unknown: expect.stringContaining('ResourceQuota a') });
    await server.kube.any.patch(secret, 'webhook', { stringData: { password: 'other' } });
    await webhook('secrets');
    expect((await addon.installed()).drift).toMatchObject([{ object: 'Secret webhook/a', reason: 'edited' }]);
    await server.kube.delete(deadWebhook('', []));
    await eventually(addon.mend);
    expect(await addon.installed()).toMatchObject({ drift: [], unknown: undefined });
  });
});

describe('a change', () => {
  test('of any input shows, and arrives', async () => {
    const addon = addonNamed('inputs');
    const write = (name: string, text: string) => writeFileSync(join(addon.folder, name), text);
    const fields = [
      '.Values.secret',
      '.Values.filed',
      '.Files.Get "a.txt"',
      '.Files.Get ".env"',
      '.Files.Get "linked/a.txt"',
    ];
    addon.write({
      'templates/a.yaml': `apiVersion: v1\nkind: Secret\nmetadata: { name: a }\nstringData: { all: "${fields.map((each) => `{{ ${each} }}`).join(' ')}" }\n`,
      'a.txt': 'old',
      '.env': 'old',
    });
    mkdirSync(join(addon.folder, 'outside'));
    symlinkSync('../outside', join(addon.chart, 'linked'));
    write('outside/a.txt', 'old');
    write('values.yaml', 'filed: old');
    addon.set({ valuesFiles: ['./values.yaml'], secretValues: { secret: 'former' } });
    await addon.install();
    for (const [change, expected] of [
      [() => addon.set({ secretValues: { secret: 'second' } }), 'second old old old old'],
      [() => write('values.yaml', 'filed: 2030-01-01'), 'second 2030-01-01 old old old'],
      [() => write('chart/a.txt', 'new'), 'second 2030-01-01 new old old'],
      [() => write('chart/.env', 'new'), 'second 2030-01-01 new new old'],
      [() => write('outside/a.txt', 'new'), 'second 2030-01-01 new new new'],
      [() => write('chart/.helmignore', '.env'), 'second 2030-01-01 new  new'],
    ] as const) {
      change();
      expect(await addon.changes(), expected).toEqual(['Secret a changed']);
      await addon.install();
      expect(atob((await live(core('Secret', 'a'), 'inputs'))?.data.all)).toBe(expected);
    }
    expect(await addon.wanted()).toMatchObject({ isCurrent: true });
  });

  test('of a hidden file counts for a release of 0.2.1 too, and the file alone does not', async () => {
    const addon = addonNamed('hidden');
    addon.write({
      'templates/a.yaml': [core('ConfigMap', 'a', { data: { a: '{{ .Files.Get `.env` }}' } })],
      '.env': 'old',
    });
    await addon.installAsBefore();
    expect(await addon.wanted()).toMatchObject({ isCurrent: true });
    writeFileSync(join(addon.chart, '.env'), 'new');
    expect(await addon.changes()).toEqual(['ConfigMap a changed']);
  });

  test('by `helm upgrade` with another chart is undone', async () => {
    const addon = addonNamed('swapped');
    addon.write({ 'templates/a.yaml': [core('ConfigMap', 'a')] });
    await addon.install();
    await byHand(
      'upgrade',
      'swapped',
      writeChartOf(join(addon.folder, 'other'), { 'templates/a.yaml': [core('ConfigMap', 'b')] }),
      '-n',
      'swapped',
    );
    expect(await addon.changes()).toEqual(['ConfigMap a new', 'ConfigMap b removed']);
    await addon.install();
    expect(await addon.wanted()).toMatchObject({ isCurrent: true });
  });

  test('of `privileged` reaches the namespace both ways', async () => {
    const addon = addonNamed('rights');
    const level = async () =>
      (await live(core('Namespace', 'rights')))?.metadata.labels['pod-security.kubernetes.io/enforce'];
    addon.write({ 'templates/a.yaml': [core('ConfigMap', 'a')] });
    for (const privileged of [true, false]) {
      addon.set({ privileged });
      await addon.install();
      expect(await level()).toBe(privileged ? 'privileged' : undefined);
    }
  });

  test('that is refused fetches nothing', async () => {
    const addon = addonNamed('refused');
    addon.write({ 'templates/a.yaml': [core('ConfigMap', 'a')] });
    expect((await addon.survey(() => false)).wanted?.refused).toMatchObject({ isCurrent: false, isUnread: true });
    expect(existsSync(join(addon.folder, 'site.lock.json'))).toBe(false);
    await addon.survey(() => true);
    expect(existsSync(join(addon.folder, 'site.lock.json'))).toBe(true);
  });
});
