import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { requestOf } from '../../../src/operations/options.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { requireSecrets } from '../../../src/site/load/require-secrets.ts';
import { causes, folder, load, SITE, write } from './helpers.ts';

const login = (password: string) => `registries: { r.example.com: { username: ci, password: ${password} } }\n`;
const passwordOf = async (files: string | string[], env = {}) =>
  (await load(files, env)).registries['r.example.com'].password;
const save = (content: string | Buffer) => writeFileSync(join(folder, 'secret'), content);

async function whyNone(password: string) {
  const loaded = await loadSite(write(SITE + login(password)), {});
  try {
    return requireSecrets(loaded);
  } catch ({ problems: [{ line, path, message }] }) {
    return `${line} ${path}: ${message}`;
  }
}

describe('a secret from a file or a command', () => {
  test.each(['pa ss', 'pa ss\n', '\npa ss\r\n  \r\n', '\uFEFFpa ss\r\n\r\n'])(
    'saved as %j is the same',
    async (text) => {
      save(text);
      for (const source of ['{ file: secret }', '{ File: " ./secret " }', '{ command: cat secret }'])
        expect((await passwordOf(SITE + login(source))).reveal()).toBe('pa ss');
    },
  );

  test('leaves the same trace in the record as one that is written out, also as a proxy', async () => {
    save('http://ada:hush@proxy.example.com:3128');
    const site = await load(`${SITE}${login('{ command: echo hush }')}proxy: { http: { file: secret } }\n`);
    expect(JSON.parse(JSON.stringify([site.registries['r.example.com'].password, site.proxy.http]))).toEqual([
      '${REGISTRY_PASSWORD}',
      '${HTTP_PROXY}',
    ]);
  });

  test("starts at the folder of the file that names it, and a variable's text stays text", async () => {
    mkdirSync(join(folder, 'env'), { recursive: true });
    writeFileSync(join(folder, 'env/secret'), 'beside');
    expect((await passwordOf([SITE, login('{ file: secret }')])).reveal()).toBe('beside');
    const printing = login(`{ command: 'printf %s "\${WORD}"' }`);
    expect((await passwordOf(SITE + printing, { WORD: '"; echo $(id)' })).reveal()).toBe('"; echo $(id)');
  });

  test.each([
    ['{ file: absent }', '', /^8 registries.*password: .*absent: there is no such file/],
    ['{ file: secret }', ' \n', /secret is empty/],
    ['{ file: secret }', 'hush \n', /secret has a space before or after/],
    ['{ file: secret }', 'one\ntwo\n', /secret has several lines/],
    ['{ file: secret }', Buffer.from('\uFEFFhush', 'utf16le'), /secret is not UTF-8/],
    ['{ command: "echo hush; echo sealed >&2; exit 2" }', '', /exited with 2: sealed$/],
    ['{ command: "true" }', '', /output is empty/],
  ])('%s with %j loads, and stops whoever needs it', async (source, content, why) => {
    save(content);
    expect(await whyNone(source)).toMatch(why);
  });

  test.each(['{ path: a }', '{ file: a, command: b }', '{ command: [a, b] }', '{ file: }', '{}'])(
    '%s is refused',
    async (source) => {
      expect(await causes(SITE + login(source))).toEqual([expect.stringContaining('one value, a file or a command')]);
    },
  );

  test('a command runs only if it is wanted, and not if a later file replaces it', async () => {
    const ran = (name: string) => existsSync(join(folder, name));
    const text = `${SITE}${login('{ command: touch registry; echo a }')}ssh: { sudoPassword: { command: touch sudo; echo b } }\n`;
    for (const name of ['registry', 'sudo']) rmSync(join(folder, name), { force: true });
    await loadSite(write(text), {}, 'none');
    expect([ran('registry'), ran('sudo')]).toEqual([false, false]);
    await loadSite(write(text), {}, 'login');
    await loadSite(write([text, login('other')]), {});
    expect([ran('registry'), ran('sudo')]).toEqual([false, true]);
  });
});

describe('a host that is marked for removal', () => {
  const marked = (mark: string) => `${SITE}  - { name: W2, ip: 192.0.2.22, roles: [worker], remove: ${mark} }\n`;

  test.each(['true', 'Yes'])('with %s is out of the site, and has its own waiver alone', async (mark) => {
    const loaded = await loadSite(write(marked(mark)), {});
    expect(loaded.site).toEqual(await load(SITE));
    expect(requestOf(loaded).allow).toEqual(['remove-host=w2']);
  });

  test('stays, with no trace of the mark, if a later file takes that back', async () => {
    const loaded = await loadSite(write([marked('true'), 'hosts: [{ name: w2, remove: false }]']), {});
    expect([Object.hasOwn(loaded.site.hosts[2], 'remove'), requestOf(loaded).allow]).toEqual([false, []]);
  });

  test("a pool's host cannot be marked", async () => {
    const cloud = 'image: a, flavor: b, keyName: c, externalNetwork: d, pools: { w: { count: 1, roles: [worker] } }';
    const text = `${SITE}  - { name: prod-w-1, remove: true }\nopenstack: { ${cloud} }\n`;
    expect(await causes(text)).toContainEqual(expect.stringContaining('prod-w-1 is in a pool'));
  });

  test('the rest of the site is judged without it, and a mark that is no switch is refused', async () => {
    expect(await causes([SITE, 'hosts: [{ name: cp1, remove: true }]'])).toContainEqual(
      expect.stringContaining('etcd'),
    );
    expect(await causes(marked('soon'))).toEqual([expect.stringContaining('neither true nor false')]);
  });
});
