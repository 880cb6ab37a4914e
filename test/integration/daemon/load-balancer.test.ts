import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, inject, test, vi } from 'vitest';
import { allocator } from '../../../src/components/service-addresses/allocator.ts';
import { speaker } from '../../../src/components/service-addresses/speaker.ts';
import { Api } from '../../../src/daemon/kube/api.ts';
import { run, startAllocator } from '../../../src/daemon/load-balancer/allocator.ts';
import type { Instance } from '../../../src/daemon/load-balancer/instances.ts';
import { type ApiLedger, LEDGER_PATH, ledgerOf } from '../../../src/daemon/load-balancer/ledger.ts';
import type { ApiService } from '../../../src/daemon/load-balancer/service.ts';
import { startSpeaker } from '../../../src/daemon/load-balancer/speaker.ts';
import { storeOf } from '../../../src/daemon/load-balancer/store.ts';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { startApiServer } from '../../support/api-server.ts';
import { freePort } from '../../support/free-port.ts';

// The tests share the server, and run in order. The jobs have only the rights that their components declare.

const SERVICES = '/api/v1/namespaces/default/services';
const MERGE = 'application/merge-patch+json';
const at = (last: number) => `192.0.2.${last}`;
const POOL = [`${at(200)}-${at(203)}`];

const server = await startApiServer({ 'authorization-mode': 'RBAC' });
const admin = new Api(server.access);
const folder = mkdtempSync(join(inject('scratch'), 'load-balancer-'));
const record = join(folder, 'record.json');
const jobs: { stop: () => void }[] = [];
const stopJobs = () => {
  for (const job of jobs.splice(0)) job.stop();
};
afterAll(async () => {
  stopJobs();
  admin.close();
  await server.stop();
});
for (const object of [...allocator.objects, ...speaker.objects]) await server.kube.apply(object);

async function settingsOf(job: string, host: string, pool = POOL) {
  const pair = await pki.issue(
    server.keys,
    { authority: 'cluster', commonName: `garboard:${job}`, usages: ['client'] },
    DAY_MS,
  );
  const [cert, key] = [join(folder, `${job}-${host}.crt`), join(folder, `${job}-${host}.key`)];
  writeFileSync(cert, pair.cert);
  writeFileSync(key, pair.key);
  return { api: { ...server.access, cert, key }, host, pool, healthPort: await freePort(), record };
}

const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 100 });
const health = async (port: number) => (await fetch(`http://127.0.0.1:${port}/healthz`)).status;
const create = (name: string, spec = {}) =>
  admin.send('POST', SERVICES, { metadata: { name }, spec: { type: 'LoadBalancer', ports: [{ port: 80 }], ...spec } });
const edit = (name: string, patch: object) => admin.send('PATCH', `${SERVICES}/${name}`, patch, MERGE);
const claimed = async () => Object.keys(ledgerOf(await admin.send<ApiLedger>('GET', LEDGER_PATH)).claims).sort();

async function addresses(): Promise<Record<string, string>> {
  const { items } = await admin.send<{ items: ApiService[] }>('GET', SERVICES);
  return Object.fromEntries(
    items.flatMap(({ metadata, status }) => status.loadBalancer.ingress?.map(({ ip }) => [metadata.name, ip]) ?? []),
  );
}

async function events() {
  type Event = { type: string; reason: string; involvedObject: { name: string } };
  // The API server writes Events about Services too, when its repair of cluster addresses races a new Service.
  const path = '/api/v1/namespaces/default/events?fieldSelector=source%3Dgarboard';
  const { items } = await admin.send<{ items: Event[] }>('GET', path);
  return items.map(({ type, reason, involvedObject }) => `${involvedObject.name} ${type} ${reason}`).sort();
}

test('three allocators give each address once, and each Service that waits has one Event', async () => {
  await create('asks', { loadBalancerIP: at(200) });
  await create('foreign', { loadBalancerClass: 'example.com/other' });
  for (const host of ['cp1', 'cp2', 'cp3']) {
    const settings = await settingsOf('allocator', host);
    jobs.push(startAllocator(settings));
    await eventually(async () => expect(await health(settings.healthPort)).toBe(200));
  }
  await Promise.all(['a', 'b', 'c'].map((name) => create(name)));
  await eventually(async () => expect(Object.values(await addresses()).sort()).toEqual([200, 201, 202, 203].map(at)));
  await Promise.all([create('waits'), create('outside', { loadBalancerIP: at(9) })]);
  await eventually(async () =>
    expect(await events()).toEqual(['outside Warning AddressNotInPool', 'waits Warning AddressPoolExhausted']),
  );
  expect(Object.keys(await addresses())).toEqual(['a', 'asks', 'b', 'c']);
  expect((await addresses()).asks).toBe(at(200));
});

test('an address is released by a deletion and by a change of type', async () => {
  const { a, b, c } = await addresses();
  await admin.send('DELETE', `${SERVICES}/a`);
  await eventually(async () => expect((await addresses()).waits).toBe(a));
  await edit('b', { spec: { type: 'NodePort' } });
  await edit('outside', { metadata: { annotations: { 'garboard/load-balancer-ips': b } } });
  await eventually(async () => expect(await addresses()).toEqual({ asks: at(200), waits: a, outside: b, c }));
});

test('a ledger that is deleted is rebuilt, and nothing moves', async () => {
  const before = await addresses();
  await admin.send('DELETE', LEDGER_PATH);
  await eventually(async () => expect(await claimed()).toEqual(Object.values(before).sort()));
  expect(await addresses()).toEqual(before);
});

test('a write that moves nothing still makes the API refuse a delayed one', async () => {
  const api = new Api((await settingsOf('allocator', 'cp9')).api);
  const store = storeOf(api);
  const service = (await store.listServices()).find(({ name }) => name === 'asks');
  expect(await store.setStatus({ service, addresses: service.ingress })).toBe(true);
  expect(await store.setStatus({ service, addresses: [] })).toBe(false);
  api.close();
});

test('the jobs may do nothing else', async () => {
  const own = new Api((await settingsOf('allocator', 'cp9')).api);
  const reader = new Api((await settingsOf('speaker', 'n9')).api);
  const attempts = await Promise.allSettled([
    own.send('POST', '/api/v1/namespaces/kube-system/configmaps', { metadata: { name: 'other' } }),
    own.send('GET', '/api/v1/namespaces/kube-system/configmaps'),
    own.send('PATCH', `${SERVICES}/asks`, {}, MERGE),
    reader.send('PATCH', `${SERVICES}/asks/status`, {}, MERGE),
    reader.send('PATCH', LEDGER_PATH, {}, MERGE),
  ]);
  for (const api of [own, reader]) api.close();
  expect(attempts).toMatchObject(attempts.map(() => ({ reason: { status: 403 } })));
});

test('a speaker follows its Node and the endpoints, and changes nothing while the API is down', async () => {
  const status = {
    addresses: [{ type: 'InternalIP', address: at(1) }],
    conditions: [{ type: 'Ready', status: 'True' }],
  };
  await admin.send('POST', '/api/v1/nodes', { metadata: { name: 'n1' }, status });
  const loads: string[] = [];
  const settings = { ...(await settingsOf('speaker', 'n1')), ips: [at(1)], keepalived: undefined };
  jobs.push(
    startSpeaker(settings, async (all: Instance[]) => void loads.push(all.map(({ address }) => address).join())),
  );
  const expectLoaded = (...lasts: number[]) => eventually(() => expect(loads.at(-1)).toBe(lasts.map(at).join()));
  await expectLoaded(200, 201, 202, 203);
  expect(new Set(loads).size).toBe(1);

  await edit('asks', { spec: { externalTrafficPolicy: 'Local' } });
  await expectLoaded(201, 202, 203);
  await admin.send('POST', '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices', {
    metadata: { name: 'asks-1', labels: { 'kubernetes.io/service-name': 'asks' } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.244.0.5'], nodeName: 'n1', conditions: { ready: true } }],
  });
  await expectLoaded(200, 201, 202, 203);

  loads.splice(0, loads.length - 1);
  await server.restart(() => eventually(async () => expect(await health(settings.healthPort)).toBe(503)));
  await eventually(async () => expect(await health(settings.healthPort)).toBe(200));
  expect(new Set(loads).size).toBe(1);

  const labels = { 'node.kubernetes.io/exclude-from-external-load-balancers': '' };
  await admin.send('PATCH', '/api/v1/nodes/n1', { metadata: { labels } }, MERGE);
  await expectLoaded();
});

test('a smaller pool holds as soon as one host has it', async () => {
  jobs.shift().stop();
  jobs.push(startAllocator(await settingsOf('allocator', 'cp1', [at(200)])));
  await eventually(async () => expect([await addresses(), await claimed()]).toEqual([{ asks: at(200) }, [at(200)]]));
});

test('the teardown clears the statuses only if the site has given up its pool', async () => {
  stopJobs();
  async function tearDown(settings: object) {
    writeFileSync(record, JSON.stringify({ cluster: { settings } }));
    await run(await settingsOf('allocator', 'cp1'), 'release');
    return addresses();
  }
  expect(await tearDown({ loadBalancer: {} })).toEqual({ asks: at(200) });
  expect(await tearDown({})).toEqual({});
});
