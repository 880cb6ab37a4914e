import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { nodeOf, siteOf } from '../lab/checks.ts';
import { startReceiver, webhookOn } from '../lab/daemon.ts';
import { CORE, useLab, WORKER } from '../lab/lab.ts';
import { startNodeClient } from '../lab/node-client.ts';
import { eventually } from '../lab/process.ts';
import { deployWorkload } from '../lab/workload.ts';

const LIFETIME_MS = 300_000;
const WORKERS = ['w1', 'w2'];
const ALL = ['cp1', 'cp2', 'cp3', ...WORKERS];

const lab = useLab('--workers', '2');
let client: Awaited<ReturnType<typeof startNodeClient>>;
let workload: Awaited<ReturnType<typeof deployWorkload>>;
let receiver: Awaited<ReturnType<typeof startReceiver>>;
afterAll(() => client?.stop());

const webPods = () =>
  lab.kubectl(
    'cp1',
    `get pods -l app=web -o jsonpath='{range .items[*]}{.metadata.name} {.status.containerStatuses[0].containerID}{"\\n"}{end}'`,
  );

async function expectLogsAndExec(via: string) {
  for (const line of (await webPods()).split('\n')) {
    const [pod] = line.split(' ');
    expect(await lab.kubectl(via, `exec ${pod} -- sh -c 'echo said > /proc/1/fd/1; echo ran'`)).toBe('ran');
    await eventually(async () => expect(await lab.kubectl(via, `logs ${pod}`)).toContain('said'), 5);
  }
}

test('three control-plane hosts and two workers, one of them by script, with certificates of five minutes', async () => {
  lab.setHosts({ cp1: CORE, cp2: CORE, cp3: CORE, w1: WORKER, w2: WORKER });
  lab.edit({
    hosts: siteOf(lab).hosts.map((host) => (host.name === 'w2' ? { ...host, join: 'script' } : host)),
    pki: { certificateLifetime: '5m' },
    alerts: { webhook: webhookOn(lab, 'w1') },
  });
  await lab.apply();
  receiver = await startReceiver(lab, 'w1');
  await lab.ssh('w2', `echo ${btoa((await lab.succeed('join-script', 'w2')).stdout)} | base64 -d | sh`);
  await lab.apply();
  workload = await deployWorkload(lab, WORKERS);
  client = await startNodeClient(lab, 'w1');
  await workload.expectUndisturbed();
  expect((await lab.json(0, 'status')).hosts[4].units).toMatchObject({ 'garboard-agent': 'healthy' });
});

test('they live through three lifetimes with no command, and one host is off for a whole one', async () => {
  const stayers = ALL.filter((host) => host !== 'cp2');
  const [end, pods, invocations] = [Date.now() + 3 * LIFETIME_MS, await webPods(), await lab.invocations(stayers)];
  const cuts: string[] = [];
  // Each keeps a connection from an API server to the kubelets in use, which would outlast its certificate.
  const keepAsking = async (until: number) => {
    for (; Date.now() < until; await sleep(10_000))
      await eventually(
        () =>
          expectLogsAndExec('cp1').catch((error) => {
            // An API server closes its connections to the kubelets as it takes up a certificate, and a kubelet restarts, twice in a lifetime.
            cuts.push(String(error));
            throw error;
          }),
        30,
      );
  };
  await keepAsking(Date.now() + LIFETIME_MS);
  await Promise.all([client.expectUndisturbed(), workload.expectUndisturbed()]);

  await lab.act('stop', 'cp2');
  const off = Date.now();
  await receiver.hears('+EtcdMemberDown cp2', '+ControlPlaneDown cp2');
  client.forgive();
  await keepAsking(off + LIFETIME_MS + 5000);
  await receiver.hears('+RenewalFailed cp2');
  await lab.act('start', 'cp2');
  await receiver.hears('-EtcdMemberDown cp2', '-ControlPlaneDown cp2', '-RenewalFailed cp2');
  await keepAsking(end);

  await client.expectUndisturbed();
  for (const host of WORKERS) await workload.expectServing(host);
  expect(await webPods()).toBe(pods);
  expect(await lab.restartedSince(invocations, stayers)).toEqual(stayers.map((host) => `${host} kubelet`));
  for (const host of ['cp1', 'cp2', 'cp3']) await eventually(() => expectLogsAndExec(host), 20);
  // A kubelet may be restarting just now.
  await eventually(() => lab.expectConverged(), 45);
  expect([
    cuts.length <= 6 * (3 + 2 * 5),
    cuts.filter((cut) => /Unauthorized|certificate|credentials/.test(cut)),
  ]).toEqual([true, []]);
  const alerts = await receiver.alerts();
  expect(alerts.filter((alert) => !alert.endsWith(' cp2'))).toEqual([]);
  expect(alerts.filter((alert) => alert === '+EtcdMemberDown cp2').length).toBeGreaterThan(2);
}, 1_500_000);

test('a cluster that was off past the end of all its certificates comes back by itself', async () => {
  await client.stop();
  const { uid } = (await nodeOf(lab, 'w2')).metadata;
  await lab.act('stop', ALL);
  await sleep(LIFETIME_MS + 5000);
  await lab.act('start', ALL);
  await eventually(() => lab.succeed('status'));
  await eventually(() => expectLogsAndExec('cp3'));
  expect((await nodeOf(lab, 'w2')).metadata.uid).toBe(uid);
  await eventually(() => lab.expectConverged(), 45);
});
