import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { claim, core, crd, listOf, statefulSet, volume } from '../../support/objects.ts';
import {
  addonNamed,
  byHand,
  eventually,
  hook,
  live,
  openLocalProxy,
  put,
  server,
  watchOver,
} from '../../support/releases.ts';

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

describe.concurrent.each([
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

  test.each(['scaled', 'repaired', 'removed'])("keeps a StatefulSet's claims when that is %s", async (what) => {
    const name = `${age}-${what}`;
    const addon = addonNamed(name);
    addon.write({ 'templates/a.yaml': [statefulSet('db', what === 'repaired' ? 1 : 2)] });
    await addon[install]();
    if (what === 'repaired') await server.kube.any.patch(statefulSet('db', 2), name, { spec: { replicas: 2 } });
    const expectKept = await watchOver(name, [claim('data-db-0'), claim('data-db-1')]);
    if (what === 'scaled') addon.write({ 'templates/a.yaml': [statefulSet('db', 1)] });
    await { scaled: addon.install, repaired: addon.repair, removed: addon.remove }[what]?.();
    await eventually(async () => expect(await live(core('Pod', 'db-1'), name)).toBeUndefined());
    await expectKept();
    expect((await addon.installed())?.drift ?? []).toEqual([]);
  });
});

describe.concurrent('data', () => {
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
    const { clusters, users } = parse(readFileSync(await openLocalProxy(), 'utf8'));
    const statusWith = (credential: object) =>
      new Promise((resolve, reject) => {
        const options = { ca: atob(clusters[0].cluster['certificate-authority-data']), agent: false, ...credential };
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
