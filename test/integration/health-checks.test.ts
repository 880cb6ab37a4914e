import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type TLSSocket } from 'node:tls';
import { beforeAll, expect, inject, type TestContext, test, vi } from 'vitest';
import { FRESH_MS, renderApiHealth } from '../../src/components/api-health/api-health.ts';
import { DIRECT_START_MS } from '../../src/components/local-load-balancer/health-checks.ts';
import {
  LOCAL_API_PORT,
  renderLocalLoadBalancer,
} from '../../src/components/local-load-balancer/local-load-balancer.ts';
import { pki } from '../../src/pki/pki.ts';
import type { Part } from '../../src/render/desired.ts';
import { DAY_MS } from '../../src/util/time.ts';
import { formerLoadBalancer, startHaproxy } from '../support/health-checks/hosts.ts';

const API_HEALTH_PORT = 7453;
const PORT = 16443;
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 100 });
let serving: { cert: string; key: string };

beforeAll(async () => {
  const spec = { authority: 'cluster', commonName: 'api', usages: ['server'], names: ['localhost'] } as const;
  serving = await pki.issue(await pki.createKeys(), spec, DAY_MS);
});

/** Hosts on a part of loopback of their own. An API server answers any other path with its name. */
async function clusterOf({ onTestFinished, onTestFailed }: TestContext, size: number) {
  const folder = mkdtempSync(join(inject('scratch'), 'health-'));
  const prefix = `127.${randomInt(1, 255)}.${randomInt(256)}`;
  let last = 0;
  async function run(part: Part, address: string) {
    const haproxy = await startHaproxy(folder, part, address);
    onTestFinished(() => haproxy.stop());
    onTestFailed(() => console.error(`${address}:\n${haproxy.said()}`));
    return haproxy;
  }
  async function apiServer(name: string) {
    const ip = `${prefix}.${++last}`;
    const state = { failing: '', checks: 0, connections: 0 };
    const server = createServer(serving, ({ url = '' }, response) => {
      if (!url.startsWith('/readyz')) return void response.end(name);
      state.checks++;
      response.writeHead(!state.failing || url.endsWith(`exclude=${state.failing}`) ? 200 : 500).end('checked');
    }).on('connection', () => state.connections++);
    server.keepAliveTimeout = 0;
    await once(server.listen(PORT, ip), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return { name, ip, state, startHealth: () => run(renderApiHealth(ip, PORT, API_HEALTH_PORT), ip) };
  }
  const servers = await Promise.all(Array.from({ length: size }, (_, index) => apiServer(`cp${index + 1}`)));
  const startNode = (render = renderLocalLoadBalancer) =>
    run(render(servers, PORT, API_HEALTH_PORT), `${prefix}.${++last}`);
  return { servers, startNode };
}

/** A client's connection through a Node's load balancer, and the server that it reached. */
async function open({ address }: { address: string }) {
  const socket = connect({ host: address, port: LOCAL_API_PORT, rejectUnauthorized: false });
  socket.write('GET /name HTTP/1.1\r\nhost: api\r\n\r\n');
  const [answer] = await once(socket, 'data');
  return { socket: socket.on('error', () => {}), name: /cp\d$/.exec(String(answer))?.[0] ?? '' };
}

async function reached(node: { address: string }) {
  const clients = await Promise.all([open(node), open(node), open(node), open(node)]);
  for (const { socket } of clients) socket.destroy();
  return [...new Set(clients.map(({ name }) => name))].sort();
}

async function expectServing(node: { address: string }, seconds: number) {
  for (const end = performance.now() + seconds * 1000; performance.now() < end; await sleep(50))
    expect(await reached(node)).toEqual(['cp1']);
}

test.concurrent('the checks of many Nodes reach the API server as a few, over a kept connection', async (context) => {
  const { servers, startNode } = await clusterOf(context, 1);
  const [{ state, startHealth }] = servers;
  await startHealth();
  const nodes = await Promise.all(Array.from({ length: 12 }, (_, index) => sleep(index * 100).then(() => startNode())));
  // On a busy machine a Node may miss an answer, and then asks the API server for a while.
  await eventually(async () => {
    Object.assign(state, { checks: 0, connections: 0 });
    await sleep(6 * FRESH_MS);
    expect(state.checks).toBeLessThan(20);
    expect(state.connections).toBeLessThan(4);
  });
  expect(state.checks).toBeGreaterThan(0);
  expect(await reached(nodes[0])).toEqual(['cp1']);
});

test.concurrent.for(['with', 'without'])(
  '%s garboard-api-health, a server that shuts down keeps its connections, and one that fails loses them',
  async (how, context) => {
    const { servers, startNode } = await clusterOf(context, 2);
    if (how === 'with') await Promise.all(servers.map(({ startHealth }) => startHealth()));
    const [{ state }] = servers;
    const node = await startNode();
    await sleep(DIRECT_START_MS + 1000);
    const sockets: Record<string, TLSSocket> = {};
    await eventually(async () => {
      const { name, socket } = await open(node);
      sockets[name] = socket;
      expect(Object.keys(sockets).sort()).toEqual(['cp1', 'cp2']);
    });
    const { cp1: first, cp2: second } = sockets;

    state.failing = 'shutdown';
    await eventually(async () => expect(await reached(node)).toEqual(['cp2']));
    await sleep(4000);
    expect(first.destroyed).toBe(false);
    state.failing = 'etcd';
    await eventually(() => expect(first.destroyed).toBe(true));
    expect(second.destroyed).toBe(false);
    state.failing = '';
    await eventually(async () => expect(await reached(node)).toEqual(['cp1', 'cp2']));
  },
);

test.concurrent.for(['SIGKILL', 'SIGSTOP'] as const)(
  'after %s to garboard-api-health, old and new Nodes keep their only API server',
  async (signal, context) => {
    const { servers, startNode } = await clusterOf(context, 1);
    const health = await servers[0].startHealth();
    const old = await startNode();
    await sleep(DIRECT_START_MS + 1000);
    health.signal(signal);
    const nodes = [old, await startNode()];
    await Promise.all(nodes.map((node) => expectServing(node, 6)));
    for (const node of nodes) {
      await eventually(() => expect(node.whenWas('shared_cp1/shared', 'DOWN')).toBeDefined());
      expect(node.whenWas('api/cp1', 'DOWN')).toBeUndefined();
    }
  },
);

test.concurrent('a Node of release 0.2.1 is reloaded and rolled back, and never lacks a server', async (context) => {
  const { servers, startNode } = await clusterOf(context, 1);
  const node = await startNode(formerLoadBalancer);
  const { socket } = await open(node);
  // Its master takes no signal while it starts.
  await sleep(1000);
  node.reload(renderLocalLoadBalancer(servers, PORT, API_HEALTH_PORT));
  await eventually(() => expect(node.whenWas('shared_cp1/shared', 'DOWN')).toBeDefined());
  await expectServing(node, 4);
  node.reload(formerLoadBalancer(servers, PORT, API_HEALTH_PORT));
  await sleep(2000);
  await expectServing(node, 1);
  expect([node.whenWas('api/cp1', 'DOWN'), socket.destroyed]).toEqual([undefined, false]);
});

test.concurrent("a Node that cannot reach the API's port does not take the host's word", async (context) => {
  const { servers, startNode } = await clusterOf(context, 1);
  const [{ ip, startHealth }] = servers;
  await startHealth();
  const node = await startNode((backends) => renderLocalLoadBalancer(backends, PORT + 1, API_HEALTH_PORT));
  await eventually(() => expect(node.whenWas('api/cp1', 'DOWN')).toBeDefined());
  await sleep(DIRECT_START_MS + 2500);
  expect([await statusOf(ip, '/readyz'), node.whenWas('api/cp1', 'UP')]).toEqual([200, undefined]);
});

const statusOf = (host: string, path: string, method = 'GET') =>
  new Promise((resolve, reject) => {
    const options = { host, port: API_HEALTH_PORT, path, method, agent: false };
    get(options, (response) => resolve(response.resume().statusCode)).on('error', reject);
  });

test.concurrent('garboard-api-health passes on nothing but the two checks', async (context) => {
  const { servers } = await clusterOf(context, 1);
  const [{ ip, state, startHealth }] = servers;
  await startHealth();
  state.failing = 'shutdown';
  const statuses: unknown[] = [];
  for (const path of ['/readyz?exclude=shutdown', '/readyz', '/healthz', '/api', '/readyz?verbose'])
    statuses.push(await statusOf(ip, path));
  expect([...statuses, await statusOf(ip, '/readyz', 'DELETE')]).toEqual([200, 500, 200, 403, 403, 403]);
});
