import { expect, test } from 'vitest';
import { parse } from 'yaml';
import * as z from 'zod';
import { explainKey } from '../../../src/site/reference/explain.ts';
import { siteJsonSchema } from '../../../src/site/reference/json-schema.ts';
import { siteReference } from '../../../src/site/reference/reference.ts';
import { LAYERING } from '../../../src/site/reference/reference-prose.ts';
import { starterSite } from '../../../src/site/reference/starter.ts';
import { load, SITE } from './helpers.ts';

test('docs/site-file.md is what the schema says', async () => {
  await expect(siteReference()).toMatchFileSnapshot('../../../docs/site-file.md');
});

test("the page's overlay does what its comments say", async () => {
  const { name, hosts } = await load([starterSite('prod'), LAYERING.split(/```(?:yaml)?/)[1]]);
  expect(name).toBe('staging');
  expect(hosts.map((host) => host.name)).toEqual(['cp1', 'cp2', 'cp3', 'w1', 'w3']);
  expect(hosts[3].ssh.port).toBe(2222);
});

test.each([
  ['prod', 'prod'],
  ['null', 'null'],
  ['2024', '2024'],
  ['My Site_1!', 'my-site-1'],
  ['', 'site'],
])('the starter for "%s" is a valid site named %s', async (given, name) => {
  expect(await load(starterSite(given))).toMatchObject({ name, versions: { kubernetes: '1.37.4' } });
});

test.each([
  [starterSite('prod'), true],
  [`${SITE}api: { port: "\${PORT}" }\nnetwork: { backend: "\${BACKEND}" }\ntimeouts: { wait: 5m, connect: 5 }`, true],
  [`${SITE}components: { etcd: { args: { a: 1, b: true } } }`, true],
  [`${SITE}api: { port: 70000 }`, false],
  [`${SITE}plugins: {}`, false],
  [`${SITE}groups: { gpu: { labels: { a.io/B: c }, edits: [{ key: maxPods, value: 5 }] } }`, true],
  [SITE.replace('worker', 'ceph'), false],
  [SITE.replace('name: prod\n', ''), false],
])('the JSON Schema judges file %# as the loader does', (text, valid) => {
  expect(z.fromJSONSchema(siteJsonSchema()).safeParse(parse(text)).success).toBe(valid);
});

test.each([
  ['hosts.ssh.user', 'hosts[].ssh.user'],
  ['hosts[2].IP', 'hosts[].ip'],
  ['groups.gpu.labels', 'groups.*.labels'],
  [' Network.Pods ', 'network.pods'],
  ['nodes.labels.tier', 'nodes.labels'],
])('explain takes %j for %s', (written, key) => {
  expect(explainKey(written).key).toBe(key);
});

test('explain reaches every key by the name that it lists', () => {
  const below = (path: string): string[] =>
    explainKey(path).keys.flatMap(({ key }) => [explainKey(`${path}.${key}`).key, ...below(`${path}.${key}`)]);
  const keys = below('');
  expect([keys.length > 300, new Set(keys).size]).toEqual([true, keys.length]);
  expect(() => explainKey('hosts.rols')).toThrow('hosts has no key "rols"');
});
