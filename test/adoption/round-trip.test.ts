import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { openLabStore, prepareForKubeadm } from '../../src/lab/kubeadm-hosts.ts';
import { hostNamed, openLab } from '../../src/lab/layout.ts';
import { adopt, containersOf, filesOn, finish, readCluster, startKubeadmClient, undo } from '../lab/kubeadm/cluster.ts';
import { CORE, useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { deployWebhook } from '../lab/kubeadm/webhook.ts';
import { deployWorkload } from '../lab/workload.ts';

const [OLD, NEW] = ['1.33.4', '1.34.3'];
const lab = useLab('--cluster', 'kubeadm', '--kubernetes', OLD, '--spare', '2');
const NODES = ['cp1', 'cp2', 'cp3', 'w1', 'w2'];
let [files, containers]: string[][] = [];
let [identity, token]: string[] = [];
let client: Awaited<ReturnType<typeof startKubeadmClient>>;
let workload: Awaited<ReturnType<typeof deployWorkload>>;
let webhook: Awaited<ReturnType<typeof deployWebhook>>;
afterAll(() => client?.stop());

const identityOf = async () =>
  [
    JSON.parse(
      await lab.etcdctl('cp1', 'member list -w json | sed -E \'s/:([0-9]+)/:"\\1"/; s/"ID":([0-9]+)/"ID":"\\1"/g\''),
    ).header.cluster_id,
    await lab.ssh('cp1', 'cat /etc/kubernetes/pki/{ca.crt,etcd/ca.crt,front-proxy-ca.crt,sa.pub}'),
    await lab.kubectl('cp1', "get nodes -o 'jsonpath={.items[*].metadata.uid} {.items[*].spec.podCIDR}'"),
  ].join('\n');

async function runPod(name: string) {
  await lab.kubectl(
    'cp1',
    `run ${name} --image localhost/garboard/busybox:1.37.0 --image-pull-policy Never -- sleep 1d`,
  );
  await lab.kubectl('cp1', `wait pod/${name} --for condition=Ready --timeout 120s`);
}

async function expectUndisturbed(after: string) {
  // A measure and no limit: the lab's hosts share two cores.
  console.log(`${after}: the API's longest gap was ${await client.expectNothingLost()} ms`);
  await workload.expectServiceUndisturbed();
  await webhook.expectCalled();
  await eventually(async () => expect(await containersOf(lab)).toEqual(containers), 30);
  expect(await identityOf()).toBe(identity);
  const asPod = `kubectl --server https://${lab.ips.lb1}:6443 --certificate-authority /etc/kubernetes/pki/ca.crt --token ${token}`;
  expect(await lab.ssh('w1', `${asPod} auth whoami`)).toContain('system:serviceaccount:default:default');
  expect(await lab.kubectl('cp1', 'get secret web -o jsonpath={.data.word}')).toBe(btoa('well-kept'));
  expect(await lab.kubectl('cp1', 'exec bare -- nslookup web.default.svc.cluster.local')).toContain('Name:');
}

test('kubeadm runs a cluster with a Deployment, a bare pod, a Secret and a webhook', async () => {
  workload = await deployWorkload(lab, NODES);
  expect(await lab.kubectl('cp1', 'get pods -l app=web -o jsonpath={..nodeName}')).toMatch(/^(w1 w2|w2 w1)$/);
  webhook = await deployWebhook(lab);
  await runPod('bare');
  token = await lab.kubectl('cp1', 'create token default --duration 3h');
  [files, containers, identity] = [await filesOn(lab, NODES), await containersOf(lab), await identityOf()];
  client = await startKubeadmClient(lab, 'lb1');
  const { site } = await readCluster(lab);
  expect([site.api.address, site.hosts.map(({ name }) => name)]).toEqual([lab.ips.lb1, NODES]);
});

test('it is adopted, by a run that is killed and its rerun', async () => {
  await lab.killApplyAt(/adopt:kube-apiserver:cp2/, '--allow', 'adopt');
  await adopt(lab);
  await lab.expectConverged();
  await expectUndisturbed('adoption');
});

test('an upgrade is refused while the way back is open', async () => {
  const { versions } = parse(readFileSync(lab.siteFile, 'utf8'));
  lab.edit({ versions: { ...versions, kubernetes: NEW } });
  expect(await lab.refusalsOf('apply', '--yes')).toEqual(['adoption-open']);
  lab.edit({ versions });
});

test('it is handed back as it was, and a pod that was started meanwhile goes on running', async () => {
  await runPod('late');
  containers = await containersOf(lab);
  await undo(lab);
  expect(await lab.kubectl('cp1', 'exec late -- echo running')).toBe('running');
  expect(await filesOn(lab, NODES)).toEqual(files);
  await expectUndisturbed('undo');
});

test('kubeadm upgrade plan and kubeadm join work', async () => {
  expect(await lab.ssh('cp1', `kubeadm upgrade plan v${OLD} 2>&1`)).toContain(`Cluster version: ${OLD}`);
  const hosts = await openLab(lab.directory);
  const store = openLabStore(hosts, () => {});
  await prepareForKubeadm(hosts, hostNamed(hosts, 'spare1'), { store, kubernetes: OLD, isControlPlane: false });
  await lab.ssh(
    'spare1',
    `${await lab.ssh('cp1', 'kubeadm token create --print-join-command')} --ignore-preflight-errors all`,
  );
  await lab.kubectl('cp1', 'wait node/spare1 --for condition=Ready --timeout 200s');
  await lab.kubectl('cp1', '-n kube-system rollout status daemonset/lab-network --timeout 200s');
  [containers, identity] = [await containersOf(lab), await identityOf()];
  await client.expectNothingLost();
});

test('it is adopted again, and finished', async () => {
  await readCluster(lab);
  await adopt(lab);
  await expectUndisturbed('second adoption');
  await finish(lab);
  await lab.expectConverged();
  await expectUndisturbed('finish');
  await workload.stopProbing();
  await webhook.remove();
  await lab.succeed('verify');
});

test('garboard upgrades it, replaces a control-plane host, and restores a backup', async () => {
  const { versions, hosts } = parse(readFileSync(lab.siteFile, 'utf8'));
  await lab.kubectl('cp1', 'delete pod bare late --now');
  const kept = hosts.filter(({ name }) => !['cp3', 'spare1'].includes(name));
  lab.edit({ hosts: [...kept, { name: 'spare2', ip: lab.ips.spare2, roles: CORE }] });
  await lab.apply('--allow', 'remove-host');
  expect(await lab.members('cp1')).toEqual(['cp1', 'cp2', 'spare2']);
  lab.edit({ versions: { ...versions, kubernetes: NEW } });
  await lab.apply();
  expect(await lab.kubectl('cp1', 'get nodes --no-headers | grep -c " Ready .*1.34.3"')).toBe('5');
  await client.expectNothingLost();
  await client.stop();

  const backup = join(lab.directory, 'adopted.backup');
  await lab.succeed('backup', '--output', backup);
  await lab.kubectl('cp1', 'delete secret web');
  await lab.succeed('restore', backup, '--yes');
  expect(await lab.kubectl('cp1', 'get secret web -o jsonpath={.data.word}')).toBe(btoa('well-kept'));
  await lab.expectConverged();
});
