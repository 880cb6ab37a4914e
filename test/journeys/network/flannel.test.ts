import { afterAll, expect, test } from 'vitest';
import { FLANNEL_CNI, GATED_FLANNEL_CNI } from '../../../src/cluster/paths.ts';
import { nodeOf } from '../../lab/checks.ts';
import { useLab } from '../../lab/lab.ts';
import { fetchFrom, inPod, policy, startPods } from '../../lab/pod-network.ts';
import { create } from '../../lab/pods.ts';
import { eventually } from '../../lab/process.ts';
import { startChartRepository } from '../../support/charts.ts';

// Flannel cannot be had here. Another chart stands in for its own, and the test writes the CNI file of the bridge that it would use.

const lab = useLab('--control-planes', '1', '--workers', '0', '--spare', '1');
let repository: Awaited<ReturnType<typeof startChartRepository>>;
afterAll(() => repository?.stop());

const ipam = { type: 'host-local', ranges: [[{ subnet: '10.244.0.0/24' }]] };
const plugins = [{ type: 'bridge', bridge: 'cni0', isDefaultGateway: true, hairpinMode: true, ipam }];
const writeFlannels = () =>
  lab.ssh(
    'cp1',
    `mkdir -p /etc/cni/net.d; echo '${JSON.stringify({ name: 'cbr0', cniVersion: '0.3.1', plugins })}' > ${FLANNEL_CNI}`,
  );
const readiness = async () => (await nodeOf(lab, 'cp1')).status.conditions.find(({ type }) => type === 'Ready').status;

test("policies hold on Flannel's bridge, and masquerading is back after a flush", async () => {
  repository = await startChartRepository(['1.0.0'], undefined, 'flannel');
  const chart = { repository: repository.url, version: '1.0.0', values: { replicas: 0 } };
  lab.edit({ network: { driver: 'flannel', chart } });
  const kubeletRuns = eventually(() => lab.ssh('cp1', 'systemctl is-active kubelet'));
  await Promise.all([lab.apply(), kubeletRuns.then(writeFlannels)]);
  expect(await lab.ssh('cp1', `cat ${GATED_FLANNEL_CNI}`)).toContain('garboard-policy');
  await create(lab, policy('default', 'deny', { podSelector: { matchLabels: { pod: 'denied' } } }));
  const [open, denied] = await startPods(
    lab,
    ['open', 'denied'].map((name) => ({ name, node: 'cp1', labels: { pod: name } })),
  );
  expect(await fetchFrom(denied, `http://${open.addresses[0]}`)).toBe('open');
  expect(await fetchFrom(open, `http://${denied.addresses[0]}`)).toBe('');

  await lab.ssh('cp1', 'nft flush ruleset');
  // spare1 has no route to the pods, so its sshd can answer only a masqueraded client.
  await eventually(async () => {
    const { stdout } = await inPod(open, ['timeout', '2', 'bash', '-c', `head -c 3 < /dev/tcp/${lab.ips.spare1}/22`])
      .result;
    expect([stdout, await fetchFrom(open, `http://${denied.addresses[0]}`)]).toEqual(['SSH', '']);
  }, 60);
});

test('a new Node has no pod network until the daemon has added its gate', async () => {
  await lab.ssh(
    'cp1',
    `systemctl stop garboard-rules; rm ${FLANNEL_CNI} ${GATED_FLANNEL_CNI}; systemctl restart kubelet`,
  );
  await eventually(async () => expect(await readiness()).toBe('False'), 60);
  await writeFlannels();
  // The kubelet asks the runtime every 5 s, and reports every 10 s.
  await lab.ssh('cp1', 'sleep 16');
  expect(await readiness()).toBe('False');
  await lab.ssh('cp1', 'systemctl start garboard-rules');
  await eventually(async () => expect(await readiness()).toBe('True'), 60);
});
