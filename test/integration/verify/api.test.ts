import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import type { PodState } from '../../../src/cluster/pods.ts';
import {
  renderProbeNamespace,
  renderProbeWebhook,
  renderServerPod,
  renderWebhookTrial,
} from '../../../src/components/index.ts';
import { checkWebhooks } from '../../../src/operations/verify/api-paths.ts';
import { runTrial } from '../../../src/operations/verify/run-trial.ts';
import type { Trial } from '../../../src/operations/verify/trial.ts';
import { startApiServer } from '../../support/api-server.ts';
import { freePort } from '../../support/free-port.ts';
import { load, SITE } from '../../unit/site/helpers.ts';
import { nodesOf } from '../../unit/verify/fixtures.ts';
import { startServer, unpackBusybox } from './busybox.ts';
import { type KubeletAnswers, startKubelet } from './kubelet.ts';

const POOL = '192.0.2.200';
const answers = {} as KubeletAnswers;
let server: Awaited<ReturnType<typeof startApiServer>>;
let kubelet: Awaited<ReturnType<typeof startKubelet>>;

beforeAll(async () => {
  [server] = await Promise.all([startApiServer(), unpackBusybox()]);
  kubelet = await startKubelet(server.keys, answers);
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
  };
  for (const name of ['cp1', 'w1']) await server.tunnel.send('POST', '/api/v1/nodes', { metadata: { name }, status });
});
afterAll(async () => {
  await server?.stop();
  kubelet?.stop();
});

async function trialOf(namespace: string, more = '', signal?: AbortSignal): Promise<Trial> {
  const addresses = { cp1: ['192.0.2.11'], w1: ['192.0.2.21', POOL] };
  const observer = {
    viaApi: (request) => request(server.kube),
    kube: () => server.kube,
    serving: () => ['cp1'],
    host: (name) => ({ inspect: async () => ({ state: { facts: { addresses: addresses[name] } } }) }),
  } as Trial['observer'];
  const site = await load(`${SITE}timeouts: { wait: 20 }\n${more}`);
  return { site, observer, signal, setting: { namespace, busybox: '1.37.0', seconds: 600 } };
}

async function createNamespace({ setting }: Trial) {
  const { namespace, account } = renderProbeNamespace(setting, false);
  const made = await server.kube.any.apply(namespace, '', 'really');
  await server.kube.apply(account);
  return made;
}

test('exec returns the output of a command, or why there is none', async () => {
  const trial = await trialOf('exec');
  await createNamespace(trial);
  await server.kube.apply(renderServerPod(trial.setting, 'w1'));
  const [pod] = await server.kube.pods({ namespace: 'exec' });

  answers.exec = (name, command) => ({ stdout: `${name} ${command.join('|')} ${'é'.repeat(50_000)}` });
  expect(await server.kube.exec(pod, ['echo', 'a b&c'])).toBe(`server-w1 echo|a b&c ${'é'.repeat(50_000)}`);
  answers.exec = () => ({ stdout: '', status: { status: 'Failure', message: 'no such program' } });
  await expect(server.kube.exec(pod, ['absent'])).rejects.toThrow('no such program');
  answers.exec = () => undefined;
  await expect(server.kube.exec(pod, ['true'])).rejects.toThrow('not for you');
  await expect(server.kube.exec({ ...pod, name: 'absent' }, ['true'])).rejects.toThrow('"absent" not found');
});

test('a webhook passes if busybox answers, touches no other object, and goes with its namespace', async () => {
  const trial = await trialOf('webhook');
  const namespace = await createNamespace(trial);
  // There is no kube-proxy here, so the Service names loopback.
  const spec = { type: 'ExternalName', externalName: 'localhost' };
  await server.kube.apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'probe', namespace: 'webhook' },
    spec,
  });
  const webhookTo = (port: number) => renderProbeWebhook(trial.setting, String(namespace.metadata.uid), port);

  expect(await checkWebhooks(trial, webhookTo(await freePort()), 'the Service')).toMatchObject([
    { from: 'cp1', kind: 'webhook', ok: false, detail: expect.stringContaining('connection refused') },
  ]);
  const webhook = webhookTo((await startServer('w1')).port);
  expect(await checkWebhooks(trial, webhook, 'the Service')).toMatchObject([{ from: 'cp1', ok: true }]);

  const object = renderWebhookTrial(trial.setting);
  expect(await server.kube.get(object)).toBeUndefined();
  await server.kube.apply({ ...object, metadata: { ...object.metadata, namespace: 'default' } });
  await server.kube.apply({ ...object, metadata: { ...object.metadata, labels: {} } });
  await server.kube.delete(namespace);
  await vi.waitFor(async () => expect(await server.kube.get(webhook)).toBeUndefined(), {
    timeout: 120_000,
    interval: 250,
  });
});

// The API server would call a ClusterIP, which is not on loopback.
const WHOLE = `loadBalancer: { addresses: [${POOL}] }\napiServer: { admission: { disable: [ValidatingAdmissionWebhook] } }\n`;
const nodeOf = (pod: string) => pod.split('-').at(-1);
const servicesIn = (namespace: string) =>
  server.kube.any.list<{ metadata: { name: string } }>(`/api/v1/namespaces/${namespace}/services`, {});

/** Plays the kubelets and the allocator, for a network in which everything works. */
function playCluster(namespace: string, onService: (name: string) => Promise<unknown>) {
  const base = `/api/v1/namespaces/${namespace}`;
  const outputs = new Map<string, string>();
  const seen = new Set<string>();
  let hasRejected = false;

  async function statusOf({ name, node }: PodState) {
    if (name.startsWith('host-port') && !hasRejected) {
      hasRejected = true;
      return { phase: 'Failed', message: 'the port is taken' };
    }
    const podIPs = [{ ip: node === 'w1' ? '10.244.1.2' : '10.244.0.2' }];
    if (!name.startsWith('client'))
      return { phase: 'Running', podIPs, conditions: [{ type: 'Ready', status: 'True' }] };
    const { spec } = JSON.parse((await server.kube.any.text(`${base}/pods/${name}`)) ?? '');
    const addresses: string[] = spec.containers[0].command.slice(5).filter((_, index) => index % 3 === 0);
    const lines = addresses.flatMap((address, number) => [
      `${number} small 0 probe on ${/^(10\.244\.1\.2|192\.0\.2\.21):/.test(address) ? 'w1' : 'cp1'}\n`,
      `${number} upload 0 65536\n${number} download 0 65536\n${number} denied 143\n`,
    ]);
    outputs.set(name, lines.join(''));
    const state = { terminated: { exitCode: 0, message: outputs.get(name) } };
    return { phase: 'Succeeded', containerStatuses: [{ name: 'client', state }] };
  }

  let isOver = false;
  const playing = (async () => {
    for (; !isOver; await sleep(50)) {
      for (const pod of await server.kube.pods({ namespace }))
        if (pod.phase === 'Pending') await setStatus(`${base}/pods/${pod.name}`, await statusOf(pod));
      for (const { metadata } of await servicesIn(namespace))
        if (metadata.name.startsWith('load-balancer') && !seen.has(metadata.name)) {
          seen.add(metadata.name);
          await onService(metadata.name);
        }
    }
  })();
  onTestFinished(() => ((isOver = true), playing));
  answers.log = (pod) => outputs.get(pod) ?? `probe on ${nodeOf(pod)}\n`;
  answers.exec = (pod) => ({ stdout: `probe on ${nodeOf(pod)}\n` });
}

const setStatus = (path: string, status: object) =>
  server.tunnel.send('PATCH', `${path}/status`, { status }, 'application/merge-patch+json');
const giveAddress = (namespace: string) => (name: string) =>
  setStatus(`/api/v1/namespaces/${namespace}/services/${name}`, { loadBalancer: { ingress: [{ ip: POOL }] } });

async function expectCleanedUp(name: string) {
  const namespace = await server.kube.get({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  expect(namespace?.status ?? { phase: 'Terminating' }).toMatchObject({ phase: 'Terminating' });
  expect((await servicesIn(name)).map(({ metadata }) => metadata.name)).not.toContain('load-balancer-ipv4');
}

test('a whole run has every kind of check, moves on from a host port that is taken, and returns its address', async () => {
  const trial = await trialOf('whole', WHOLE);
  playCluster('whole', giveAddress('whole'));
  const checks = await runTrial(trial, nodesOf(trial.site));
  expect(checks.filter(({ ok }) => !ok)).toEqual([]);
  const perNode = 'pod large-packets denied service dns node-port host-port load-balancer readiness logs exec'.split(
    ' ',
  );
  expect(checks.map(({ kind }) => kind).sort()).toEqual(
    [...perNode, ...perNode, 'load-balancer-holder', 'webhook'].sort(),
  );
  expect(checks.filter(({ skipped }) => skipped)).toMatchObject([{ kind: 'webhook' }]);
  await expectCleanedUp('whole');
});

test('a kubelet that refuses hides no other check, and an empty pool is skipped', async () => {
  const trial = await trialOf('broken', WHOLE);
  playCluster('broken', (name) =>
    server.tunnel.send('POST', '/api/v1/namespaces/broken/events', {
      metadata: { name },
      involvedObject: { apiVersion: 'v1', kind: 'Service', namespace: 'broken', name },
      type: 'Warning',
      reason: 'AddressPoolExhausted',
      message: 'all are in use',
    }),
  );
  const { log, exec } = answers;
  answers.log = (pod) => (nodeOf(pod) === 'w1' ? undefined : log(pod));
  answers.exec = (pod, command) => (nodeOf(pod) === 'w1' ? undefined : exec(pod, command));
  const checks = await runTrial(trial, nodesOf(trial.site));
  expect(checks.filter(({ ok }) => !ok)).toMatchObject([
    { kind: 'logs', to: 'w1' },
    { kind: 'exec', to: 'w1' },
  ]);
  expect(checks).toContainEqual(expect.objectContaining({ from: 'w1', kind: 'pod', ok: true }));
  expect(checks.filter(({ skipped }) => skipped)).toMatchObject([{ kind: 'load-balancer' }, { kind: 'webhook' }]);
});

test('an interrupted run cleans up', async () => {
  const interruption = new AbortController();
  const trial = await trialOf('interrupted', WHOLE, interruption.signal);
  playCluster('interrupted', async () => interruption.abort());
  await expect(runTrial(trial, nodesOf(trial.site))).rejects.toMatchObject({ name: 'AbortError' });
  await expectCleanedUp('interrupted');
});
