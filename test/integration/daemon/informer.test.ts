import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { ApiAccess } from '../../../src/cluster/daemon/api-access.ts';
import { Api, type ApiObject } from '../../../src/daemon/kube/api.ts';
import { inform } from '../../../src/daemon/kube/informer.ts';
import { startApiServer } from '../../support/api-server.ts';
import { freePort } from '../../support/free-port.ts';
import { credentialFiles, scriptedApi } from './scripted-api.ts';

// Vitest fails the run on an unhandled rejection or error, so every test here also shows that there is none.
vi.mock('../../../src/daemon/core/log.ts');
// The pauses are recorded and cut short, so that no test measures time.
vi.mock('node:timers/promises', async (original) => {
  const real = await original<typeof import('node:timers/promises')>();
  return {
    ...real,
    setTimeout: vi.fn<typeof sleep>((ms = 0, value, options) => real.setTimeout(Math.min(ms, 50), value, options)),
  };
});
beforeEach(() => void vi.mocked(sleep).mockClear());
const pauses = () => vi.mocked(sleep).mock.calls.map(([ms]) => ms);

type Raw = ApiObject & { data?: { value?: string } };
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

function follow(access: ApiAccess, path: string, reduce = (raw: Raw) => raw.data?.value) {
  const api = new Api(access);
  const onChange = vi.fn<() => void>();
  const informer = inform(api, path, reduce, onChange);
  onTestFinished(() => {
    informer.stop();
    api.close();
  });
  const holds = (items: object) => eventually(() => expect(Object.fromEntries(informer.items)).toEqual(items));
  return { api, informer, onChange, holds };
}

describe('with the real API server', () => {
  let server: Awaited<ReturnType<typeof startApiServer>>;
  beforeAll(async () => void (server = await startApiServer()));
  afterAll(() => server?.stop());

  const configMap = (name: string, set: string, data = {}) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: 'default', labels: { set } },
    data,
  });
  const followSet = (set: string) => follow(server.access, `/api/v1/configmaps?labelSelector=set%3D${set}`);

  test('a list of more than one page is complete', async () => {
    const names = Array.from({ length: 520 }, (_, index) => `page-${index}`);
    await pLimit(8).map(names, (name) => server.kube.apply(configMap(name, 'pages', { value: name })));
    const { holds, onChange } = followSet('pages');
    await holds(Object.fromEntries(names.map((name) => [`default/${name}`, name])));
    expect(onChange).toHaveBeenCalledOnce();
  });

  test('a watch reports only the changes to what is kept', async () => {
    const { informer, holds, onChange } = followSet('watch');
    await eventually(() => expect(informer.isSynced).toBe(true));
    await server.kube.apply(configMap('a', 'watch', { value: 'one' }));
    await server.kube.apply(configMap('a', 'watch', { value: 'one', other: 'not kept' }));
    await server.kube.apply(configMap('b', 'watch'));
    await server.kube.apply(configMap('c', 'watch', { value: 'two' }));
    await server.kube.delete(configMap('a', 'watch'));
    await holds({ 'default/c': 'two' });
    expect(onChange).toHaveBeenCalledTimes(4);
  });

  test('a write returns the object, and a refusal has its status', async () => {
    const { api } = followSet('write');
    const create = () => api.send('POST', '/api/v1/namespaces/default/configmaps', configMap('written', 'write'));
    expect(await create()).toMatchObject({ metadata: { name: 'written' } });
    await expect(create()).rejects.toMatchObject({ status: 409, message: expect.stringContaining('already exists') });
  });

  test('a watch from a revision that is yet to come is accepted, and shows nothing', async () => {
    const { api } = followSet('future');
    const path = '/api/v1/configmaps?labelSelector=set%3Dfuture';
    const before = BigInt(await api.revisionOf(path));
    const watch = await api.stream('GET', `${path}&watch=1&timeoutSeconds=2&resourceVersion=${before + 9999n}`, 60_000);
    await server.kube.apply(configMap('unseen', 'future'));
    expect(await text(watch)).toBe('');
    expect(BigInt(await api.revisionOf(path))).toBeGreaterThan(before);
  });

  test('the state is kept while the server is down, and followed again afterwards', async () => {
    await server.kube.apply(configMap('old', 'restart', { value: 'old' }));
    const { informer, holds } = followSet('restart');
    await holds({ 'default/old': 'old' });
    await server.restart(async () => {
      await eventually(() => expect(informer.error).toBeDefined());
      await holds({ 'default/old': 'old' });
    });
    await server.kube.delete(configMap('old', 'restart'));
    await server.kube.apply(configMap('new', 'restart', { value: 'new' }));
    await holds({ 'default/new': 'new' });
    await eventually(() => expect(informer.error).toBeUndefined());
  });
});

describe('with a scripted server', () => {
  const object = (name: string, resourceVersion: string, value = name) => ({
    metadata: { name, resourceVersion },
    data: { value },
  });
  const page = (resourceVersion: string, names: string[], next?: string) => ({
    metadata: { resourceVersion, continue: next },
    items: names.map((name) => object(name, '1')),
  });

  /** It has listed a and b at revision 10, and its first watch awaits an answer. */
  async function watching(reduce?: (raw: Raw) => string | undefined) {
    const [{ url, next }, { files, issue }] = await Promise.all([scriptedApi(), credentialFiles()]);
    const followed = follow({ servers: [url], ...files }, '/things', reduce);
    (await next()).answer(200, page('10', ['a', 'b']));
    const watch = await next();
    expect(watch.query).toMatchObject({ watch: '1', resourceVersion: '10', allowWatchBookmarks: 'true' });
    /** The next watch, from a server that has reached revision 99 if it is asked. */
    async function nextWatch() {
      const request = await next();
      if (request.query.limit !== '1') return request;
      request.answer(200, page('99', []));
      return next();
    }
    return { ...followed, next, nextWatch, watch, issue };
  }

  function fix(now: () => number, random: number) {
    const spies = [
      vi.spyOn(performance, 'now').mockImplementation(now),
      vi.spyOn(Math, 'random').mockReturnValue(random),
    ];
    onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
  }
  type Watch = Awaited<ReturnType<typeof watching>>['watch'];

  test('a bookmark advances the revision and changes nothing', async () => {
    let now = 0;
    fix(() => now, 0);
    const { watch, next, onChange } = await watching();
    await watch.emit('BOOKMARK', { metadata: { resourceVersion: '25' } });
    now += Number(watch.query.timeoutSeconds) * 1000;
    watch.stream.end();
    expect((await next()).query.resourceVersion).toBe('25');
    expect(onChange).toHaveBeenCalledOnce();
    expect(pauses()).toEqual([]);
  });

  const TOO_LARGE = { code: 504, message: 'Timeout: Too large resource version: 10, current: 4' };
  test.each<[string, (watch: Watch) => unknown]>([
    ['410 as a status', (watch) => watch.answer(410, { message: 'too old resource version' })],
    ['410 as an event', (watch) => watch.emit('ERROR', { code: 410, message: 'too old resource version' })],
    ['a revision that is too large, as a status', (watch) => watch.answer(504, TOO_LARGE)],
    ['a revision that is too large, as an event', (watch) => watch.emit('ERROR', TOO_LARGE)],
    ['any other error event', (watch) => watch.emit('ERROR', { code: 500, message: 'corrupt object was deleted' })],
  ])('after %s it lists again, and drops what was deleted', async (_, refuse) => {
    const { watch, next, holds, onChange } = await watching();
    await refuse(watch);
    const list = await next();
    expect(list.query.watch).toBeUndefined();
    await watch.closed;
    list.answer(200, page('4', ['b', 'c']));
    expect((await next()).query.resourceVersion).toBe('4');
    await holds({ b: 'b', c: 'c' });
    expect(onChange).toHaveBeenCalledTimes(2);
  });

  test.each<[string, (watch: Watch) => unknown]>([
    ['a status', (watch) => watch.answer(410, {})],
    ['an event', (watch) => watch.emit('ERROR', { code: 410, message: 'too old resource version' })],
  ])('410 as %s ends an outage with a prompt list, and is a failure only after that list', async (_, refuse) => {
    let now = 0;
    fix(() => now, 1);
    const { watch: first, next, informer } = await watching();
    let watch = first;
    for (now = 1000; now <= 3000; watch = await next(), now += 1000) watch.answer(503, {});
    await refuse(watch);
    const list = await next();
    expect(informer.failedAt).toBe(3000);
    list.answer(200, page('20', []));
    await refuse(await next());
    await next();
    expect(informer).toMatchObject({ error: expect.stringContaining('410'), failedAt: 4000 });
    expect(pauses()).toEqual([200, 400, 800, 200, 1600]);
  });

  test('after a lost connection it lists again if the revision has gone back', async () => {
    const { watch, next, holds } = await watching();
    await watch.emit('DELETED', object('a', '11'));
    await holds({ b: 'b' });
    watch.stream.session?.destroy();
    (await next()).answer(429, {});
    const check = await next();
    expect(check.query).toEqual({ limit: '1' });
    check.answer(200, page('9', ['c']));
    (await next()).answer(200, page('9', ['c']));
    const again = await next();
    expect(again.query.resourceVersion).toBe('9');
    await holds({ c: 'c' });
    again.answer(429, {});
    expect((await next()).query.watch).toBe('1');
  });

  test('after a lost connection it does not list again if the revision is the same', async () => {
    const { watch, next } = await watching();
    watch.stream.session?.destroy();
    (await next()).answer(200, page('10', ['a']));
    expect((await next()).query).toMatchObject({ watch: '1', resourceVersion: '10' });
  });

  test('a page that a busy server refuses is asked for again, ten times at most', async () => {
    const { watch, next, holds } = await watching();
    watch.answer(410, {});
    async function refuseSecondPage(times: number) {
      const first = await next();
      expect(first.query.continue).toBe('');
      first.answer(200, page('20', ['c'], 'token'));
      for (let refusal = 0; refusal < times; refusal++) {
        const second = await next();
        expect(second.query.continue).toBe('token');
        second.answer(429, {}, { 'retry-after': '1' });
      }
    }
    await refuseSecondPage(11);
    await refuseSecondPage(10);
    (await next()).answer(200, page('20', ['d']));
    await holds({ c: 'c', d: 'd' });
  });

  test('it backs off from lists that fail slowly, and starts afresh after a watch that lasted', async () => {
    let now = 0;
    fix(() => now, 1);
    const { watch, next, holds } = await watching();
    watch.answer(410, {});
    for (let failure = 0; failure < 2; failure++) {
      const list = await next();
      now += 20_000;
      list.answer(504, {});
    }
    (await next()).answer(200, page('20', []));
    const lasting = await next();
    await lasting.emit('ADDED', object('c', '21'));
    await holds({ c: 'c' });
    now += 20_000;
    await lasting.emit('ERROR', { code: 429, message: 'busy' });
    await next();
    expect(pauses()).toEqual([200, 400, 800, 200]);
  });

  test('a list that expires half-way is never shown, and one that brings nothing new is no change', async () => {
    const { watch, next, holds, onChange } = await watching();
    watch.answer(410, {});
    (await next()).answer(200, page('20', ['c'], 'token'));
    const second = await next();
    expect(second.query.continue).toBe('token');
    second.answer(410, {});
    const again = await next();
    expect(again.query.continue).toBe('');
    await holds({ a: 'a', b: 'b' });
    again.answer(200, page('30', ['a', 'b']));
    expect((await next()).query.resourceVersion).toBe('30');
    expect(onChange).toHaveBeenCalledOnce();
  });

  test.each<[string, (watch: Watch) => unknown]>([
    ['a header', (watch) => watch.answer(429, {}, { 'retry-after': '7' })],
    ['an event', (watch) => watch.emit('ERROR', { code: 429, message: 'busy', details: { retryAfterSeconds: 7 } })],
  ])('it waits as long as 429 asks in %s and a random time more, and does not list again', async (_, refuse) => {
    fix(() => 0, 0.5);
    const { watch, next, informer } = await watching();
    await refuse(watch);
    expect((await next()).query.resourceVersion).toBe('10');
    expect(pauses()).toEqual([10_500]);
    expect(informer.error).toContain('429');
  });

  test.each<[string, (watch: Watch) => unknown]>([
    ['errors', (watch) => watch.answer(500, {})],
    ['a Retry-After that is no number', (watch) => watch.answer(429, {}, { 'retry-after': 'soon' })],
    ['watches that end at once', (watch) => watch.write('').then(() => watch.stream.end())],
  ])('it backs off from %s, up to a limit, and starts afresh after a good watch', async (_, refuse) => {
    fix(() => 0, 1);
    const { watch: first, nextWatch: next } = await watching();
    let watch = first;
    for (let failure = 0; failure < 7; failure++, watch = await next()) await refuse(watch);
    await watch.emit('ADDED', object('c', '11'));
    watch.stream.end();
    await refuse(await next());
    await next();
    expect(pauses()).toEqual([200, 400, 800, 1600, 3200, 5000, 5000, 200]);
  });

  test.each<[string, (watch: Watch) => unknown]>([
    ['ends', ({ stream }) => stream.end()],
    ['is reset', ({ stream }) => stream.destroy(new Error('reset'))],
    ['loses its connection', ({ stream }) => stream.session?.destroy()],
  ])('a watch that %s within a line goes on from the last whole event', async (_, cut) => {
    const { watch, nextWatch: next, holds } = await watching();
    await watch.write(`${JSON.stringify({ type: 'ADDED', object: object('c', '11') })}\n{"type":"DELETED","obj`);
    await holds({ a: 'a', b: 'b', c: 'c' });
    cut(watch);
    const again = await next();
    expect(again.query.resourceVersion).toBe('11');
    await again.emit('DELETED', object('a', '12'));
    await holds({ b: 'b', c: 'c' });
  });

  test('an event may come in pieces, even within a character', async () => {
    const { watch, holds, onChange } = await watching();
    const line = Buffer.from(`${JSON.stringify({ type: 'MODIFIED', object: object('a', '11', 'é\u2028') })}\n`);
    for (const byte of line) await watch.write(Buffer.of(byte));
    await holds({ a: 'é\u2028', b: 'b' });
    expect(onChange).toHaveBeenCalledTimes(2);
  });

  test('an event that could not be taken is asked for again', async () => {
    const {
      watch,
      nextWatch: next,
      informer,
    } = await watching(({ metadata: { name } }) => {
      if (name === 'c') throw new Error('cannot read c');
      return name;
    });
    await watch.emit('ADDED', object('c', '11'));
    expect((await next()).query.resourceVersion).toBe('10');
    expect(informer.error).toBe('cannot read c');
  });

  test('after 401 it reads its certificate again', async () => {
    const { watch, next, issue } = await watching();
    await issue('renewed');
    watch.answer(401, { message: 'Unauthorized' });
    expect([watch.user, (await next()).user]).toEqual(['first', 'renewed']);
  });

  test('stop ends the watch, and nothing is reported after it', async () => {
    const { watch, informer, onChange } = await watching();
    onChange.mockImplementation(() => informer.stop());
    await watch.write(
      ['c', 'd'].map((name) => `${JSON.stringify({ type: 'ADDED', object: object(name, '11') })}\n`).join(''),
    );
    await watch.closed;
    expect([...informer.items.keys()]).toEqual(['a', 'b', 'c']);
    expect(informer.error).toBeUndefined();
  });

  test('stop ends a watch on which nothing happens', async () => {
    const { watch, informer, holds } = await watching();
    await watch.emit('DELETED', object('a', '11'));
    await holds({ b: 'b' });
    informer.stop();
    await watch.closed;
    expect(pauses()).toEqual([]);
  });

  test('the next server is tried after one that is down, and after one that fails', async () => {
    const [failing, well, { files }] = await Promise.all([scriptedApi(), scriptedApi(), credentialFiles()]);
    const servers = [`https://localhost:${await freePort()}`, failing.url, well.url];
    const { informer, holds } = follow({ servers, ...files }, '/things');
    (await failing.next()).answer(503, {});
    const list = await well.next();
    expect(informer.isSynced).toBe(false);
    list.answer(200, page('10', ['a']));
    await holds({ a: 'a' });
  });

  test('the next server is tried after one that hangs', async () => {
    const [hung, well, { files }] = await Promise.all([scriptedApi(), scriptedApi(), credentialFiles()]);
    const api = new Api({ servers: [hung.url, well.url], ...files });
    onTestFinished(() => api.close());
    await expect(api.stream('GET', '/things', 200)).rejects.toThrow('did not answer in time');
    const answer = api.send('GET', '/things');
    (await well.next()).answer(200, { from: 'well' });
    expect(await answer).toEqual({ from: 'well' });
  });

  test('a certificate that is not there yet is an error, and no crash', async () => {
    const [{ url }, { files }] = await Promise.all([scriptedApi(), credentialFiles()]);
    const { informer } = follow({ servers: [url], ...files, cert: `${files.cert}.absent` }, '/things');
    await eventually(() => expect(informer.error).toContain('ENOENT'));
  });
});
