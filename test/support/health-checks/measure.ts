import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { renderApiHealth } from '../../../src/components/api-health/api-health.ts';
import { renderLocalLoadBalancer } from '../../../src/components/local-load-balancer/local-load-balancer.ts';
import { fetchPrograms, startApiServer } from '../api-server.ts';
import { formerLoadBalancer, startHaproxy } from './hosts.ts';

// The benchmark's `health-checks`. FOLDER alone fetches the programs. FOLDER NODES measures, in a network namespace of its own.

const [folder, size] = process.argv.slice(2);
const IP = '127.0.0.1';
const CPU_SECONDS = 20;
const SETTLE_MS = 7000;
/** For each configuration, started over one period of the checks, so that a fault finds them at every point of it. */
const WATCHERS = 8;
const API_HEALTH_PORT = 7453;
const CONFIGURATIONS = { former: formerLoadBalancer, present: renderLocalLoadBalancer };

type Haproxy = Awaited<ReturnType<typeof startHaproxy>>;

/** In milliseconds, with that of its children. */
function cpuOf(pid: number | string): number {
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => {
    const read = (name: string) => readFileSync(`/proc/${pid}/task/${task}/${name}`, 'utf8').split(' ');
    const children = read('children').filter(Boolean);
    return children.reduce((all, child) => all + cpuOf(child), sum + Number(read('schedstat')[0]) / 1e6);
  }, 0);
}

async function until(isDone: () => boolean) {
  for (const deadline = performance.now() + 120_000; !isDone(); await sleep(100))
    if (performance.now() > deadline) throw new Error('a load balancer never noticed the fault');
}

async function measure() {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  const flags = {
    'authorization-mode': 'Node,RBAC',
    'shutdown-delay-duration': '3s',
    'shutdown-watch-termination-grace-period': '1s',
    'shutdown-send-retry-after': 'true',
  };
  const server = await startApiServer(flags, folder);
  const { port } = server;
  const started: Haproxy[] = [];
  async function startAll(count: number, render: typeof formerLoadBalancer) {
    const nodes: Haproxy[] = [];
    while (nodes.length < count) {
      const address = `127.1.${started.length >> 8}.${started.length & 255}`;
      const [node] = await Promise.all([
        startHaproxy(folder, render([{ name: 'cp1', ip: IP }], port, API_HEALTH_PORT), address),
        sleep(2000 / count),
      ]);
      for (const list of [nodes, started]) list.push(node);
    }
    return nodes;
  }
  const stopAll = (all: Haproxy[]) => Promise.all(all.map((each) => each.stop()));
  const signal = (name: string, which: NodeJS.Signals) => server.processOf(name).kill(which);

  /** In milliseconds for each second. */
  async function loadOf(nodes: Haproxy[], shared: Haproxy) {
    await sleep(SETTLE_MS);
    const pids = [server.processOf('kube-apiserver').pid as number, shared.pid];
    const [before, since] = [pids.map(cpuOf), performance.now()];
    await sleep(CPU_SECONDS * 1000);
    const [api, health] = pids.map((pid, index) => (1000 * (cpuOf(pid) - before[index])) / (performance.now() - since));
    await stopAll(nodes);
    return { api, health };
  }

  /** The seconds until each Node sends no new connection there, and until it closes those that it has. */
  async function failover(begin: () => unknown, end: () => unknown) {
    const groups: [string, Haproxy[]][] = [];
    for (const [name, render] of Object.entries(CONFIGURATIONS)) groups.push([name, await startAll(WATCHERS, render)]);
    const all = groups.flatMap(([, nodes]) => nodes);
    await sleep(SETTLE_MS);
    const since = performance.now();
    begin();
    await until(() => all.every((node) => node.whenWas('api/cp1', 'DOWN', since)));
    await stopAll(all);
    await end();
    await server.ready();
    const secondsOf = (nodes: Haproxy[], backend: string) =>
      nodes.map((node) => ((node.whenWas(`${backend}/cp1`, 'DOWN', since) ?? Number.NaN) - since) / 1000);
    return Object.fromEntries(
      groups.map(([name, nodes]) => [name, { diverted: secondsOf(nodes, 'ready'), closed: secondsOf(nodes, 'api') }]),
    );
  }

  const nft = (text: string) => () => execFileSync('nft', [text]);
  const drop = (ports: number[]) =>
    nft(`table ip fault { chain in { type filter hook input priority 0; tcp dport { ${ports.join()} } drop; }; }`);
  const heal = nft('delete table ip fault');
  const pause = (name: string) =>
    failover(
      () => signal(name, 'SIGSTOP'),
      () => signal(name, 'SIGCONT'),
    );
  const end = (how: NodeJS.Signals) =>
    failover(
      () => signal('kube-apiserver', how),
      () => server.restart(async () => {}),
    );
  try {
    const shared = await startHaproxy(folder, renderApiHealth(IP, port, API_HEALTH_PORT), IP);
    started.push(shared);
    await sleep(10_000);
    const load = {
      idle: await loadOf([], shared),
      former: await loadOf(await startAll(Number(size), formerLoadBalancer), shared),
      present: await loadOf(await startAll(Number(size), renderLocalLoadBalancer), shared),
    };
    drop([API_HEALTH_PORT])();
    const closed = await loadOf(await startAll(Number(size), renderLocalLoadBalancer), shared);
    heal();
    const faults = {
      'a dead host': await failover(drop([port, API_HEALTH_PORT]), heal),
      'a hung API server': await pause('kube-apiserver'),
      'an API server without etcd': await pause('etcd'),
      'a killed API server': await end('SIGKILL'),
      'a graceful shutdown': await end('SIGTERM'),
    };
    return { load: { ...load, closed }, faults };
  } finally {
    await stopAll(started);
    await server.stop();
  }
}

if (size) console.log(JSON.stringify(await measure()));
else await fetchPrograms(folder);
