import { afterAll, expect, test, vi } from 'vitest';
import { editHost, holdersOf, nodeOf, reaches, runPod, siteOf } from '../lab/checks.ts';
import {
  apiAnswers,
  etcdctl,
  fittedSite,
  IMAGES,
  pidOf,
  prepareFittedSite,
  proxyOf,
  pushSampleImage,
  vipOf,
} from '../lab/fitted-site.ts';
import { CORE, idsOf, useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import * as services from '../lab/services.ts';

const lab = useLab('--workers', '1', '--spare', '2');
const { AWKWARD, REGISTRY } = services;
const HOSTS = ['cp1', 'cp2', 'cp3', 'w1'];
const vip = () => vipOf(lab);

vi.stubEnv('PULL_PASSWORD', AWKWARD);
afterAll(() => void vi.unstubAllEnvs());

// `test/journeys/fitted.test.ts` checks what this install leaves. These tests change it.
test('the site is installed', async () => {
  await prepareFittedSite(lab);
  expect((await lab.apply()).status).toBe('done');
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY']) vi.stubEnv(name, proxyOf(lab));
  await pushSampleImage(lab);
});

test('a login is kept with replaceCredentials: false, and else replaced', async () => {
  await services.setRegistryPassword(lab, 'spare1', 'second');
  vi.stubEnv('PULL_PASSWORD', 'second');
  const { registries } = siteOf(lab);
  lab.edit({ registries: { ...registries, [REGISTRY]: { ...registries[REGISTRY], replaceCredentials: false } } });
  await lab.apply();
  expect(await lab.json(0, 'plan')).toMatchObject({
    steps: [],
    warnings: expect.arrayContaining([expect.stringContaining('replaceCredentials')]),
  });
  expect(await runPod(lab, 'w1', `${REGISTRY}/team/app:1`, 'echo ran')).toContain('401');
  lab.edit({ registries });
  expect(idsOf(await lab.apply()).filter((id) => id.startsWith('restart'))).toEqual(
    HOSTS.map((host) => `restart:containerd:${host}`),
  );
  expect(await runPod(lab, 'w1', `${REGISTRY}/team/app:1`, 'echo ran')).toBe('ran');
});

test('it leaves alone a member and an API server that only lack the quorum', async () => {
  await lab.act('cut', 'cp1', '--peers');
  // One that starts without a quorum is the harder case.
  await lab.ssh('cp1', 'systemctl restart etcd');
  const pids = () => Promise.all(['etcd', 'kube-apiserver'].map((unit) => pidOf(lab, 'cp1', unit)));
  const before = await pids();
  // The start period, and then twice the time in which a hung process is killed.
  await lab.ssh('cp1', `sleep 50; ! curl -sf --max-time 3 http://127.0.0.1:2381/health`);
  expect(await pids()).toEqual(before);
  await lab.act('mend', 'cp1');
  await eventually(() => lab.succeed('status'));
});

test("the virtual address survives its holder's loss, and the host comes back with its settings", async () => {
  const [holder] = await eventually(async () => {
    const holders = await holdersOf(lab, vip(), ['cp1', 'cp2']);
    expect(holders).toHaveLength(1);
    return holders;
  });
  await lab.act('stop', holder);
  await eventually(() => apiAnswers(lab, 'spare1'), 60);
  await lab.act('start', holder);
  // The lab has no udev, so apply is what mounts a disk again.
  await lab.apply();
  expect(await reaches(lab, 'w1', lab.ips[holder], 12379)).toBe(false);
  expect(await holdersOf(lab, vip(), ['cp1', 'cp2'])).toEqual([holder === 'cp1' ? 'cp2' : 'cp1']);
});

test('a host that holds the address and leads etcd is replaced, and both move first', async () => {
  if ((await holdersOf(lab, vip(), ['cp2'])).length === 0) await lab.ssh('cp1', 'systemctl restart garboard-vip');
  await eventually(async () => expect(await holdersOf(lab, vip(), ['cp1', 'cp2'])).toEqual(['cp2']));
  const { members } = (await lab.json(0, 'status')).etcd;
  await etcdctl(
    lab,
    members.find(({ leader }) => leader).name,
    `move-leader ${members.find(({ name }) => name === 'cp2').id}`,
  );
  const hosts = siteOf(lab).hosts.filter(({ name }) => name !== 'cp2');
  lab.edit({ hosts: [...hosts, { name: 'spare2', ip: lab.ips.spare2, roles: [...CORE, 'lb'] }] });
  const ids = idsOf(await lab.apply('--allow', 'remove-host=cp2'));
  const order = [
    'promote:spare2',
    'release-address:cp2',
    'start:garboard-vip:spare2',
    'hand-over:cp2',
    'remove-member:cp2',
    'clean:cp2',
  ];
  expect(ids.filter((id) => order.includes(id))).toEqual(order);
  await apiAnswers(lab, 'spare1');
  expect(await holdersOf(lab, vip(), ['cp1', 'cp2', 'spare2'])).toHaveLength(1);
  expect(await reaches(lab, 'cp2', lab.ips.cp1, 12379)).toBe(false);
  expect(await lab.ssh('cp2', 'nft list tables; grep -c lab.test /etc/hosts || true')).toMatch(
    /^(?![^]*garboard)[^]*\n?0$/,
  );
});

test('settings that cannot change are refused', async () => {
  const { etcd, dns, nodes } = siteOf(lab);
  lab.edit({ etcd: undefined, dns: undefined, nodes: undefined });
  const { refusals } = await lab.json(4, 'apply', '--yes');
  expect(
    refusals.filter(({ code }) => code === 'fixed-setting').map(({ message }) => /\w+\.\w+/.exec(message)[0]),
  ).toEqual([
    'dns.address',
    'dns.domain',
    'etcd.clientPort',
    'etcd.peerPort',
    'etcd.dataDir',
    'nodes.kubeletDir',
    'nodes.containerdDir',
  ]);
  lab.edit({ etcd, dns, nodes });
});

test("all else is undone when it is deleted from the file, and other people's things stay", async () => {
  await lab.kubectl('cp1', 'label node w1 theirs=yes');
  await lab.kubectl('cp1', 'taint node w1 theirs:PreferNoSchedule');
  const { etcd, dns, nodes, hosts, components } = siteOf(lab);
  lab.edit({
    ...Object.fromEntries(Object.keys(fittedSite(lab)).map((key) => [key, undefined])),
    network: { nodePrefix: 26 },
    components: { ...components, apiServer: undefined },
    healthCheck: { enabled: false },
    firewall: { driver: 'none' },
    etcd: { clientPort: etcd.clientPort, peerPort: etcd.peerPort, dataDir: etcd.dataDir },
    dns: { address: dns.address, domain: dns.domain },
    nodes: { ...nodes, labels: undefined },
    hosts: hosts.map(({ name, ip, roles }) => ({ name, ip, roles: roles.filter((role) => role !== 'lb') })),
  });
  // With no rules from garboard, firewalld is the operator's to open. That reloads it, and drops their port.
  for (const host of ['cp3', 'w1'])
    await lab.ssh(host, 'firewall-cmd --set-default-zone trusted; firewall-cmd --zone public --add-port 9100/tcp');
  editHost(lab, 'w1', { labels: { site: 'kept' } });
  await lab.apply('--allow', 'remove-role');
  await lab.expectConverged();
  await lab.succeed('verify');
  const { metadata, spec, status } = await nodeOf(lab, 'w1');
  expect(Object.keys(metadata.labels).filter((key) => !/^(beta\.)?kubernetes\.io/.test(key))).toEqual([
    'node-role.kubernetes.io/worker',
    'site',
    'theirs',
  ]);
  expect([spec.taints.map(({ key }) => key), status.allocatable.pods]).toEqual([['theirs'], '110']);
  expect(await holdersOf(lab, vip(), ['cp1', 'spare2'])).toEqual([]);
  const traces = `grep -e garboard -e lab.test /etc/hosts; nft list tables | grep garboard-firewall; grep -l proxy-pass -r /etc/garboard
    find /etc/firewalld /usr/local/share/ca-certificates /etc/ssl/certs -name '*garboard*' -not -name '*.old'
    ls -d /etc/containerd/certs.d/* /etc/garboard/registries /etc/kubernetes/{extra,admission*} /etc/systemd/system/garboard-{health,lb,vip}*`;
  for (const host of ['cp1', 'cp3', 'w1']) expect((await lab.trySsh(host, `set +e\n${traces}`)).stdout, host).toBe('');
  expect(
    await lab.ssh('cp3', 'grep theirs /etc/hosts; nft list table inet theirs; firewall-cmd --zone public --list-ports'),
  ).toMatch(/theirs[^]*9002[^]*9100/);
  expect(await lab.ssh('w1', `findmnt -no SOURCE ${IMAGES}`)).toBe('/dev/disk1');
});
