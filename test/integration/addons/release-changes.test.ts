import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { core, crd, deadWebhook, writeChartOf } from '../../support/objects.ts';
import { addonNamed, byHand, eventually, live, put, server } from '../../support/releases.ts';

describe.concurrent('the folder crds', () => {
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

  test('is repaired where 0.2.1 left it old, or where it was deleted', async () => {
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

describe.concurrent('drift', () => {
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

  test('is not reported falsely while a webhook is down', async () => {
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
    await eventually(addon.repair);
    expect(await addon.installed()).toMatchObject({ drift: [], unknown: undefined });
  });
});

describe.concurrent('a change', () => {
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
