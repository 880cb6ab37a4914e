import { expect, test } from 'vitest';
import { BUSYBOX, holdersOf } from '../../lab/checks.ts';
import { create } from '../../lab/pods.ts';
import { eventually } from '../../lab/process.ts';
import { useSavedLab } from '../../lab/saved.ts';

const lab = useSavedLab('workers');
const NODES = ['cp1', 'w1', 'w2'];
const WORKERS = ['w1', 'w2'];
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const at = (last: number) => lab.ips.cp1.replace(/\d+$/, String(last));

// It answers with the name of its Node, and the address that the request came from.
const SERVE = `mkdir -p /tmp/cgi-bin
printf '#!/bin/sh\\necho; echo %s $REMOTE_ADDR\\n' "$NODE" > /tmp/cgi-bin/who
chmod +x /tmp/cgi-bin/who; exec httpd -f -p 0.0.0.0:8080 -h /tmp`;

const pod = (node: string) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: `web-${node}`, labels: { app: 'web', node } },
  spec: {
    nodeName: node,
    terminationGracePeriodSeconds: 1,
    containers: [
      {
        name: 'web',
        image: BUSYBOX,
        imagePullPolicy: 'Never',
        command: ['sh', '-c', SERVE],
        env: [{ name: 'NODE', value: node }],
      },
    ],
  },
});

/** By default its one endpoint is on cp1, which is never drained or powered off. */
const service = (name: string, spec: object = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { type: 'LoadBalancer', selector: { node: 'cp1' }, ports: [{ port: 80, targetPort: 8080 }], ...spec },
});

const addressOf = (name: string) =>
  lab.kubectl('cp1', `get service ${name} -o jsonpath={.status.loadBalancer.ingress[*].ip}`);
const expectAddress = (name: string, address: string) =>
  eventually(async () => expect(await addressOf(name)).toBe(address), 60);

async function ask(address: string) {
  const options = { signal: AbortSignal.timeout(1000), headers: { connection: 'close' } };
  return (await (await fetch(`http://${address}/cgi-bin/who`, options)).text()).trim().split(' ');
}

/** Waits until exactly one of the running hosts has the address, an allowed one, and it answers. */
const holderOf = (address: string, allowed: string[], running = NODES) =>
  eventually(async () => {
    const holders = await holdersOf(lab, address, running);
    expect(holders).toEqual([expect.toBeOneOf(allowed)]);
    await ask(address);
    return holders[0];
  }, 60);

test('Services get the address that they ask for, or a free one, and answer there through the firewall', async () => {
  lab.edit({ loadBalancer: { addresses: [`${at(200)}/31`] }, firewall: {} });
  await lab.apply();
  await lab.kubectl('cp1', `label node cp1 ${EXCLUDED}=`);
  const foreign = service('foreign', { loadBalancerClass: 'example.com/other' });
  await create(lab, ...NODES.map(pod), foreign, service('asks', { loadBalancerIP: at(201) }), service('any'));
  await expectAddress('asks', at(201));
  await expectAddress('any', at(200));
  for (const last of [200, 201]) await holderOf(at(last), WORKERS);
  expect(await addressOf('foreign')).toBe('');
  await lab.expectConverged();
});

test('an empty pool shows as an Event, and the Service gets the next address that is free', async () => {
  await create(lab, service('local', { externalTrafficPolicy: 'Local', selector: { node: 'w1' } }));
  const reasons = 'get events --field-selector involvedObject.name=local,type=Warning -o jsonpath={.items[*].reason}';
  await eventually(async () => expect(await lab.kubectl('cp1', reasons)).toBe('AddressPoolExhausted'), 60);
  await lab.kubectl('cp1', 'delete service any');
  await expectAddress('local', at(200));
});

test("under Local the address follows the endpoint, which sees the client's own address", async () => {
  const other = await holderOf(at(201), WORKERS);
  await holderOf(at(200), ['w1']);
  await lab.kubectl('cp1', `patch service local -p '{"spec":{"selector":{"node":"w2"}}}'`);
  await holderOf(at(200), ['w2']);
  const seen = await lab.ssh('spare1', `curl -fsS -m 5 --retry 5 --retry-all-errors http://${at(200)}/cgi-bin/who`);
  expect(seen).toBe(`w2 ${lab.ips.spare1}`);
  expect(await holdersOf(lab, at(201), NODES)).toEqual([other]);
});

test('the address leaves a Node that is drained, and does not return by itself', async () => {
  const drained = await holderOf(at(201), WORKERS);
  await lab.kubectl('cp1', `drain ${drained} --force --pod-selector app=web`);
  const successor = await holderOf(
    at(201),
    WORKERS.filter((name) => name !== drained),
  );
  await lab.kubectl('cp1', `uncordon ${drained}`);
  await eventually(() => lab.ssh(drained, `grep -qF ${at(201)}/32 /run/garboard-speaker/instances.conf`), 60);
  expect(await holdersOf(lab, at(201), NODES)).toEqual([successor]);
});

test('it stays while the daemon restarts, and a keepalived that is killed does not leave it behind', async () => {
  const holder = await holderOf(at(201), WORKERS);
  await lab.ssh(holder, 'systemctl restart garboard-speaker');
  await eventually(() => lab.ssh(holder, 'curl -fsS http://127.0.0.1:7461/healthz'), 60);
  expect(await holdersOf(lab, at(201), NODES)).toEqual([holder]);
  await lab.ssh(holder, 'kill -KILL $(cat /run/garboard-vrrp/{vrrp,keepalived}.pid)');
  await holderOf(
    at(201),
    WORKERS.filter((name) => name !== holder),
  );
  await eventually(() => lab.ssh(holder, 'bash /opt/garboard/vrrp.sh check'), 60);
});

test('it moves after a power cut while the API is down, and the Node boots with nothing to hold', async () => {
  const holder = await holderOf(at(201), WORKERS);
  const running = NODES.filter((name) => name !== holder);
  await lab.ssh('cp1', 'systemctl stop kube-apiserver');
  await lab.act('stop', holder);
  const successor = await holderOf(at(201), WORKERS, running);
  await lab.act('start', holder);
  await eventually(() => lab.ssh(holder, 'bash /opt/garboard/vrrp.sh check'), 60);
  expect(await lab.ssh(holder, 'cat /run/garboard-speaker/*.conf 2> /dev/null || true')).toBe('');
  expect(await holdersOf(lab, at(201), NODES)).toEqual([successor]);
  await lab.ssh('cp1', 'systemctl start kube-apiserver');
  await eventually(() => lab.succeed('status'));
});

test('without the key, nothing is left', async () => {
  lab.edit({ loadBalancer: undefined });
  expect((await lab.json(0, 'plan')).warnings).toContainEqual(expect.stringContaining(at(201)));
  await lab.apply();
  for (const last of [200, 201]) expect(await holdersOf(lab, at(last), NODES)).toEqual([]);
  expect([await addressOf('asks'), await addressOf('local')]).toEqual(['', '']);
  // Packages stay, so keepalived's own unit does. With no configuration it does not start.
  const traces = `find /etc/{garboard,kubernetes,systemd/system} /opt/garboard /run/garboard* ! -name keepalived.service |
      grep -E 'allocator|speaker|vrrp|keepalived' || true
    pgrep -a keepalived || true`;
  for (const host of NODES) expect(await lab.ssh(host, traces)).toBe('');
  const objects = await lab.kubectl('cp1', '-n kube-system get configmaps,roles,rolebindings,clusterroles -o name');
  expect(objects).not.toMatch(/garboard[:-](allocator|speaker|service-addresses)/);
  await lab.expectConverged();
});
