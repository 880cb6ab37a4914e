import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { download } from '../../../src/artifacts/upstream/download.ts';
import { serve, temporaryFolder } from './fixtures.ts';

afterEach(() => void vi.unstubAllEnvs());

/** Says who answered: the server, or the proxy with the login that it got. PROXY stands for the proxy's address. */
async function answerWith(env: Record<string, string>) {
  const url = await serve((_, response) => response.end('server'));
  const proxy = await serve(({ headers }, response) =>
    response.end(`proxy ${atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '')}`.trim()),
  );
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value.replace('PROXY', new URL(proxy).host));
  const path = join(temporaryFolder(), 'file');
  await download(url, path);
  return readFileSync(path, 'utf8');
}

test.each([
  [{ HTTP_PROXY: 'http://PROXY' }, 'proxy'],
  [{ http_proxy: 'PROXY' }, 'proxy'],
  [{ http_proxy: '', HTTP_PROXY: 'http://PROXY/' }, 'proxy'],
  [{ HTTP_PROXY: 'http://ada:p%40ss%2F@PROXY' }, 'proxy ada:p@ss/'],
  [{ HTTPS_PROXY: 'http://PROXY' }, 'server'],
  [{ HTTP_PROXY: 'http://PROXY', NO_PROXY: 'example.com, 127.0.0.1' }, 'server'],
  [{ HTTP_PROXY: 'http://PROXY', no_proxy: '*' }, 'server'],
  [{ HTTP_PROXY: 'http://PROXY', NO_PROXY: 'fd00::/8,127.0.0.0/8' }, 'server'],
  [{ HTTP_PROXY: 'http://PROXY', NO_PROXY: '.example.com,10.0.0.0/8,127.0.0.1:1' }, 'proxy'],
])('with %j the answer is from the %s', async (env, expected) => {
  expect(await answerWith(env)).toBe(expected);
});

test.each(['ftp://ada:hunter2@PROXY', 'http://ada:hunter2%@PROXY', 'http://127.0.0.1:1/hunter2@PROXY'])(
  'refuses the proxy %s without repeating it',
  async (HTTP_PROXY) => {
    await expect(answerWith({ HTTP_PROXY })).rejects.toMatchObject({
      code: 'invalid-proxy',
      message: expect.stringMatching(/^(?![^]*hunter2).*HTTP_PROXY/),
      cause: undefined,
      exitCode: 3,
    });
  },
);
