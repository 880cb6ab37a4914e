import { expect, test } from 'vitest';
import { etcdClient } from '../../../src/etcd/client.ts';
import { fakeTunnel } from '../ssh/fake-tunnel.ts';

const LARGEST = { decimal: '18446744073709551615', hex: 'ffffffffffffffff' };
const LIST = {
  header: { cluster_id: '9007199254740993' },
  members: [
    { ID: '255', peerURLs: ['https://192.0.2.12:2380'], isLearner: true },
    { ID: LARGEST.decimal, name: 'cp1', peerURLs: ['https://192.0.2.11:2380'] },
  ],
};

test('the state keeps 64-bit IDs, fills in what the gateway leaves out, and needs a quorum', async () => {
  const errors = ['memberID:1 alarm:NOSPACE ', 'memberID:2  alarm: NOSPACE', 'etcdserver: no leader'];
  const { tunnel, requests } = fakeTunnel(
    [200, LIST],
    [200, { header: { revision: '7' }, dbSize: '4096', leader: LARGEST.decimal, errors }],
  );
  expect(await etcdClient(tunnel).state()).toEqual({
    clusterId: '20000000000001',
    leaderId: LARGEST.hex,
    members: [
      { id: LARGEST.hex, name: 'cp1', ip: '192.0.2.11', isLearner: false },
      { id: 'ff', name: '', ip: '192.0.2.12', isLearner: true },
    ],
    alarms: ['NOSPACE'],
    revision: 7,
    dbBytes: 4096,
  });
  expect(requests[0]).toEqual({ line: 'POST /v3/cluster/member/list', body: { linearizable: true } });
});

test('during an election no member is the leader', async () => {
  expect(await etcdClient(fakeTunnel([200, LIST], [200, { header: {} }]).tunnel).state()).toMatchObject({
    leaderId: '0',
    alarms: [],
  });
});

test.each([
  ['addLearner', '192.0.2.13', 'cluster/member/add', { peerURLs: ['https://192.0.2.13:2380'], isLearner: true }],
  ['promote', LARGEST.hex, 'cluster/member/promote', { ID: LARGEST.decimal }],
  ['remove', '10', 'cluster/member/remove', { ID: '16' }],
  ['moveLeader', LARGEST.hex, 'maintenance/transfer-leadership', { targetID: LARGEST.decimal }],
] as const)('%s sends its request', async (method, argument, path, body) => {
  const { tunnel, requests } = fakeTunnel([200, {}]);
  await etcdClient(tunnel, 2380)[method](argument);
  expect(requests).toEqual([{ line: `POST /v3/${path}`, body }]);
});

test.each([
  [{ code: 14, message: 'etcdserver: unhealthy cluster' }, 'etcdserver: unhealthy cluster'],
  [{ message: 'desc = "transport: closed"' }, 'desc = "transport: closed"'],
  ['Not Found\n', 'Not Found'],
  ['', 'HTTP 503'],
])('the refusal %j names the member and the cause', async (reply, cause) => {
  await expect(etcdClient(fakeTunnel([503, reply]).tunnel).remove('1')).rejects.toMatchObject({
    code: 'etcd-refused',
    message: `the server on cp1: ${cause}`,
  });
});

const stored = (path: string, value: string) => ({ key: btoa(`/registry/secrets/${path}`), value: btoa(value) });
const under = (name: string) => `k8s:enc:secretbox:v1:${name}:\u00ff\0`;

test('the search for a stale Secret reads every page, each from just past the last key', async () => {
  const { tunnel, requests } = fakeTunnel(
    [200, { kvs: [stored('a/one', under('key-1')), stored('a/two', under('key-1'))], more: true }],
    [200, { kvs: [stored('b/one', under('key-1'))] }],
  );
  expect(await etcdClient(tunnel).secretNotUnder('key-1')).toBeUndefined();
  expect(requests.map(({ body }) => body)).toMatchObject(
    ['/registry/secrets/', '/registry/secrets/a/two\0'].map((key) => ({
      key: btoa(key),
      range_end: btoa('/registry/secrets0'),
    })),
  );
});

test.each([
  ['another key', under('key-0')],
  ['a key whose name begins alike', under('key-12')],
  ['no key', 'k8s\0plain'],
])('a Secret under %s is found', async (_, value) => {
  const { tunnel } = fakeTunnel(
    [200, { kvs: [stored('a/one', under('key-1'))], more: true }],
    [200, { kvs: [stored('shop/db', value)], more: true }],
  );
  expect(await etcdClient(tunnel).secretNotUnder('key-1')).toBe('shop/db');
});

test('a cluster with no Secrets has no stale one, and a page that fails proves nothing', async () => {
  expect(await etcdClient(fakeTunnel([200, {}]).tunnel).secretNotUnder('key-1')).toBeUndefined();
  const { tunnel } = fakeTunnel([200, { kvs: [stored('a/one', under('key-1'))], more: true }], [503, '']);
  await expect(etcdClient(tunnel).secretNotUnder('key-1')).rejects.toMatchObject({ code: 'etcd-refused' });
});
