import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { apply } from '../../../src/operations/change.ts';
import { requestOf } from '../../../src/operations/options.ts';
import { observe, plan, status } from '../../../src/operations/read.ts';
import { planContextOf } from '../../../src/plan/core/context.ts';
import { temporaryFolder } from '../artifacts/fixtures.ts';
import { naming } from '../site/wording.ts';
import { siteIn, smallBundle } from './fixtures.ts';

const BUNDLED = 'artifacts: { bundle: ./prod.bundle }';

test.each([BUNDLED, 'artifacts: { source: bundle, bundle: prod.bundle }'])('%s names a bundle', async (text) => {
  const folder = temporaryFolder();
  expect((await siteIn(folder, text)).site.artifacts).toEqual({
    source: 'bundle',
    bundle: join(folder, 'prod.bundle'),
  });
});

test('mirrors may stand beside a bundle, for making it', async () => {
  const { site } = await siteIn(temporaryFolder(), 'artifacts: { bundle: b, imagePrefix: r.example.com/k8s }');
  expect(site.artifacts).toMatchObject({ source: 'bundle', imagePrefix: 'r.example.com/k8s' });
});

test.each([
  ['source: bundle', 'source', naming('bundle', 'file')],
  ['source: bundle, bundel: b', 'bundel', naming('"bundel"')],
  ['source: upstream, bundle: b', 'bundle', naming('artifacts.source', 'upstream')],
  ['source: packages, imagePrefix: r.example.com', 'imagePrefix', naming('artifacts.source', 'packages')],
  ['imageMirror: "https://r.example.com", imagePrefix: r.example.com', 'imagePrefix', naming('artifacts.imageMirror')],
])('refuses %s', async (text, key, message) => {
  await expect(siteIn(temporaryFolder(), `artifacts: { ${text} }`)).rejects.toMatchObject({
    problems: [{ path: `artifacts.${key}`, message }],
  });
});

test("the planner aims for the bundle's versions", async () => {
  const loaded = await siteIn((await smallBundle()).folder, BUNDLED);
  const { target } = planContextOf(requestOf(loaded), await observe(loaded));
  expect(target).toMatchObject({ etcd: '3.5.17', containerd: '1.7.24' });
});

test('plan and apply stop at a pin that the bundle lacks', async () => {
  const loaded = await siteIn((await smallBundle()).folder, BUNDLED, 'kubernetes: 1.34.3, etcd: 3.6.14');
  await expect(plan(loaded)).rejects.toMatchObject({ message: naming('etcd', '3.5.17', '3.6.14') });
  await expect(apply(loaded, { approve: async () => true })).rejects.toMatchObject({
    message: naming('etcd', '3.5.17', '3.6.14'),
  });
});

test('status works without the bundle, and plan does not', async () => {
  const { folder, path } = await smallBundle();
  rmSync(path);
  const loaded = await siteIn(folder, BUNDLED);
  expect(await status(loaded)).toMatchObject({ site: 'prod', healthy: false });
  await expect(plan(loaded)).rejects.toMatchObject({ code: 'bundle-unreadable' });
});
