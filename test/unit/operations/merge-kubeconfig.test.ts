import { lstatSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { mergeIntoFile } from '../../../src/operations/access/kubeconfig-file.ts';
import { renderKubeconfig } from '../../../src/render/secrets.ts';

const own = (user = 'prod-admin', ca = 'ca') =>
  renderKubeconfig([{ name: 'prod', url: 'https://192.0.2.1:6443' }], ca, user, { cert: 'cert', key: ca });
const THEIRS = `# Kept by hand.
apiVersion: v1
kind: Config
clusters:
- name: "no"
  cluster: { server: https://192.0.2.9 } # the old one
contexts:
- name: old
  context: { cluster: "no", user: me, namespace: shop }
users:
- name: me
  user: { token: "0123" }
current-context: old
`;

function fileWith(content?: string | Buffer) {
  const path = join(mkdtempSync(join(inject('scratch'), 'kube-')), 'config');
  if (content !== undefined) writeFileSync(path, content);
  return path;
}
async function merged(content: string | undefined, ...added: string[]) {
  const path = fileWith(content);
  for (const text of added) await mergeIntoFile(path, text, 'uid');
  return readFileSync(path, 'utf8');
}
const namesIn = (text: string) =>
  ['clusters', 'users', 'contexts'].map((key) => parse(text)[key].map(({ name }) => name));

test('every line of the file stays, and so does its current context', async () => {
  const text = await merged(THEIRS, own());
  expect(text.split('\n')).toEqual(expect.arrayContaining(THEIRS.split('\n')));
  expect(namesIn(text)).toEqual([
    ['no', 'prod'],
    ['me', 'prod-admin'],
    ['old', 'prod-admin@prod'],
  ]);
});

test('a BOM and CRLF make no difference', async () => {
  expect(await merged(`\uFEFF${THEIRS.replaceAll('\n', '\r\n')}`, own())).toBe(await merged(THEIRS, own()));
});

test.each([undefined, '', 'kind: Config\nclusters: null\nusers: []\ncurrent-context: ""\n', '{"kind": "Config"}'])(
  'in %j it becomes the current context',
  async (content) => {
    const text = await merged(content, own());
    expect([namesIn(text), parse(text)['current-context']]).toEqual([
      [['prod'], ['prod-admin'], ['prod-admin@prod']],
      'prod-admin@prod',
    ]);
  },
);

test('a second user is added, and new CAs replace the old ones, while a namespace stays', async () => {
  const first = (await merged('', own())).replace('user: prod-admin', 'user: prod-admin\n    namespace: shop');
  const text = await merged(first, own('prod-ada'), own('prod-admin', 'new'));
  const { clusters, users, contexts } = parse(text);
  expect(namesIn(text)).toEqual([['prod'], ['prod-admin', 'prod-ada'], ['prod-admin@prod', 'prod-ada@prod']]);
  expect([clusters[0].cluster['certificate-authority-data'], users[0].user['client-key-data']]).toEqual([
    btoa('new'),
    btoa('new'),
  ]);
  expect(contexts[0].context.namespace).toBe('shop');
});

test('a kubeconfig that garboard printed for this cluster is taken for its own', async () => {
  expect(namesIn(await merged(own(), own()))[0]).toEqual(['prod']);
});

test.each([
  [THEIRS.replaceAll('"no"', 'prod'), /cluster prod belongs to another cluster/],
  [THEIRS.replace(/\bme\b/g, 'prod-admin'), /user prod-admin belongs to another cluster/],
  [THEIRS.replace('name: old', 'name: prod-admin@prod'), /context prod-admin@prod belongs/],
  ['kind: Config\nusers: [{ name: prod-admin, user: { token: a } }]\n', /user prod-admin belongs/],
  ['clusters: [\n', /not valid YAML at line/],
  ['apiVersion: garboard/v1\nkind: Site\n', /not a kubeconfig/],
  ['name: notes\n', /not a kubeconfig/],
  ['kind: Config\nusers: [{ name: me, user: { password: *hunter2 } }]\n', /^(?!.*hunter2).*not a kubeconfig/],
  [Buffer.from(`\uFEFF${THEIRS}`, 'utf16le'), /not (a kubeconfig in UTF-8|valid YAML)/],
])('a file that cannot take it is left as it is (%#)', async (content, why) => {
  const path = fileWith(content);
  await expect(mergeIntoFile(path, own(), 'uid')).rejects.toMatchObject({
    code: 'cannot-merge',
    message: expect.stringMatching(why),
  });
  expect([readFileSync(path), readdirSync(join(path, '..'))]).toEqual([Buffer.from(content), ['config']]);
});

test("a link stays a link, the file becomes private, and kubectl's lock is respected", async () => {
  const [target, link] = [fileWith(THEIRS), fileWith()];
  symlinkSync(target, link);
  await mergeIntoFile(link, own(), 'uid');
  expect([lstatSync(link).isSymbolicLink(), lstatSync(target).mode & 0o777]).toEqual([true, 0o600]);
  writeFileSync(`${link}.lock`, '');
  await expect(mergeIntoFile(link, own(), 'uid')).rejects.toThrow('another program is changing it');
  expect(readdirSync(join(link, '..'))).toEqual(['config', 'config.lock']);
});
