import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { holdersOf, nodeOf, reaches, siteOf } from '../lab/checks.ts';
import { CORE, useLab, WORKER } from '../lab/lab.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');
const SIXES = { cp1: 'fd00:1ab::11', w1: 'fd00:1ab::12' };
const VIP = 'fd00:1ab::100';
const ROLES = { cp1: CORE, w1: WORKER };

async function expectVerified(podChecks: number) {
  const { checks } = await lab.json(0, 'verify');
  expect(checks.filter(({ kind }) => kind === 'pod')).toHaveLength(podChecks);
}

test('with dual stack, pods reach each other in both families, through the tunnel and without it', async () => {
  for (const [host, ip] of Object.entries(SIXES))
    await lab.ssh(host, `ip address add ${ip}/64 dev eth0 nodad; ip -6 route add default via fd00:1ab::1`);
  lab.edit({
    network: { pods: '10.244.0.0/16,fd00:10:244::/56', services: '10.96.0.0/12,fd00:10:96::/112' },
    firewall: {},
    hosts: Object.entries(ROLES).map(([name, roles]) => ({ name, ip: lab.ips[name], secondaryIp: SIXES[name], roles })),
  });
  await lab.apply();
  await expectVerified(4);
  lab.edit({ network: { ...siteOf(lab).network, backend: 'host-gw', proxyMode: 'iptables' } });
  await lab.apply();
  await expectVerified(4);
  expect(await lab.ssh('w1', 'ip6tables-save -t nat; nft list tables')).toMatch(/^(?![^]*kube-proxy)[^]*KUBE-SERVICES/);
});

test('reset leaves no rule or route of either family', async () => {
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  const leftovers = 'nft list ruleset; ip -4 route show proto 171; ip -6 route show proto 171; ls /etc/systemd/system';
  expect(await lab.ssh('w1', leftovers)).not.toMatch(/garboard|kube|containerd|10[.:]244/i);
});

test('hosts with IPv6 alone become a cluster, with a firewall and a virtual address', async () => {
  writeFileSync(join(lab.directory, 'cloud.conf'), '[Global]\r\npassword=kept-quiet\r\n');
  lab.edit({
    network: { pods: 'fd00:10:244::/56', services: 'FD00:10:96:0::/112' },
    api: { address: VIP },
    nodes: { snapshotter: 'native' },
    logLevel: 1,
    apiServer: { signRequests: false },
    cloudProvider: { config: './cloud.conf' },
    hosts: Object.entries(ROLES).map(([name, roles]) => ({
      name,
      ip: SIXES[name],
      roles: [...roles, 'lb'],
      ssh: { address: lab.ips[name] },
    })),
  });
  await lab.apply();
  await expectVerified(2);
  await lab.expectConverged();
  expect(await holdersOf(lab, VIP, ['cp1', 'w1'])).toHaveLength(1);
  expect([await reaches(lab, 'w1', VIP, 6443), await reaches(lab, 'w1', SIXES.cp1, 2379)]).toEqual([true, false]);
  expect((await lab.succeed('kubeconfig')).stdout).toContain(`server: https://[${VIP}]:6443`);
});

test('it has the snapshotter and log level, waits for a cloud controller, and signs no request', async () => {
  expect((await nodeOf(lab, 'w1')).spec.taints).toMatchObject([
    { key: 'node.cloudprovider.kubernetes.io/uninitialized' },
  ]);
  expect(await lab.ssh('cp1', 'cat /etc/kubernetes/cloud.conf')).toBe('[Global]\npassword=kept-quiet');
  expect(await lab.ssh('w1', 'ctr -n k8s.io snapshots --snapshotter native list')).toContain('Active');
  const log = await lab.ssh('cp1', 'journalctl -u kube-controller-manager -o cat');
  expect(log).toMatch(/FLAG: --v="1"[^]*disabled.*certificatesigningrequest-signing-controller/);
});
