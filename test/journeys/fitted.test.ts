import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { BUSYBOX, holdersOf, listen, nodeOf, reaches, runPod } from '../lab/checks.ts';
import {
  apiAnswers,
  etcdctl,
  IMAGES,
  pidOf,
  prepareFittedSite,
  proxyOf,
  pushSampleImage,
  vipOf,
} from '../lab/fitted-site.ts';
import { idsOf, useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import * as services from '../lab/services.ts';

const lab = useLab('--workers', '1', '--spare', '1');
const { AWKWARD, REGISTRY, PLAIN_REGISTRY } = services;
const HOSTS = ['cp1', 'cp2', 'cp3', 'w1'];
const vip = () => vipOf(lab);
const proxyUrl = () => proxyOf(lab);

vi.stubEnv('PULL_PASSWORD', AWKWARD);
afterAll(() => void vi.unstubAllEnvs());

test('the hosts get disks, firewalls, rules of their own and a proxy for everything', async () => {
  await prepareFittedSite(lab);
  const { stdout } = await lab.succeed('plan', '--verbose');
  expect(stdout).toMatch(/\/dev\/disk1.*ext4.*\/srv\/etcd/);
  expect(stdout).toContain('+  virtual_router_id');
  for (const secret of ['proxy-pass', 'robot-secret-token', 'PRIVATE KEY-----\n', 'password = '])
    expect(stdout).not.toContain(secret);
});

test('one apply installs all of it, and verify passes with the firewall on', async () => {
  await lab.apply();
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY']) vi.stubEnv(name, proxyUrl());
  await lab.succeed('verify');
  await lab.expectConverged();
  expect(await lab.ssh('cp1', 'cat /var/lib/garboard/record.json')).not.toMatch(
    /proxy-pass|robot-secret|BEGIN|"password": "[^$]/,
  );
  const fromRecord = await lab.withoutSite(
    'status',
    '--from',
    'cp3',
    '--ssh-config',
    join(lab.directory, 'ssh_config'),
  );
  expect(fromRecord.code, fromRecord.all).toBe(0);
});

test.each([
  ['nftables', 'cp1'],
  ['firewalld', 'cp3'],
])('with %s a worker cannot reach etcd, and the entries decide the other ports', async (_driver, host) => {
  await listen(lab, host, 9000, 9001, 9002, 9003, 9004, 9100);
  const open = async (from: string, ports: number[]) => {
    const answers = await Promise.all(ports.map((port) => reaches(lab, from, lab.ips[host], port)));
    return ports.filter((_port, index) => answers[index]);
  };
  // 9002 is closed by someone else's table, and 9100 opened by someone else's firewall-cmd.
  const theirs = host === 'cp3' ? [9100] : [];
  expect(await open('w1', [6443, 9000, 9001, 9002, 9003, 9004, 9100, 12379, 12380])).toEqual([6443, 9000, ...theirs]);
  expect(await open('spare1', [22, 9003, 12379])).toEqual([22, 9003]);
  expect(await open('cp2', [10250, 12379, 12380])).toEqual([10250, 12379, 12380]);
});

test("a Node has its group's labels, taints, reservations and edits, under its own", async () => {
  const { metadata, spec, status } = await nodeOf(lab, 'w1');
  expect(metadata.labels).toMatchObject({
    site: 'lab',
    type: 'infra',
    rack: 'r1',
    'example.com/Tier': 'infra',
    'node-role.kubernetes.io/infra': 'true',
    'topology.kubernetes.io/zone': 'a',
  });
  expect(spec).toMatchObject({ taints: [{ key: 'tier', value: 'infra' }], podCIDR: expect.stringMatching(/\/26$/) });
  // The site's 250m for the system, and the default for Kubernetes.
  expect(status.allocatable).toMatchObject({ pods: '40', cpu: `${status.capacity.cpu * 1000 - 250 - 100}m` });
  const { kubeletconfig } = JSON.parse(await lab.kubectl('cp1', 'get --raw /api/v1/nodes/w1/proxy/configz'));
  expect(kubeletconfig.evictionHard).not.toHaveProperty(['nodefs.inodesFree']);
  expect(kubeletconfig.resolvConf).toBe('/run/systemd/resolve/resolv.conf');
  expect(await lab.ssh('w1', 'cat /etc/resolv.conf /run/systemd/resolve/resolv.conf')).not.toContain('10.96.0.53');
});

test('pods get the DNS, its upstream and the MTU, and CoreDNS runs in its group', async () => {
  const said = await runPod(
    lab,
    'cp2',
    BUSYBOX,
    'cat /etc/resolv.conf /sys/class/net/eth0/mtu; nslookup -type=a only-upstream.lab.test.',
  );
  for (const text of ['svc.lab.internal', 'nameserver 10.96.0.53', '\n1400\n', 'Address: 192.0.2.99'])
    expect(said).toContain(text);
  expect(await lab.kubectl('cp1', '-n kube-system get pods -o jsonpath={..nodeName}')).toBe('w1');
});

test('the names, the CAs and the disks are on the hosts', async () => {
  expect(await lab.ssh('cp3', 'getent ahostsv4 cp3 | head -n 1; getent hosts theirs')).toMatch(
    /^203\.0\.113\.13 .*cp3\.lab\.test\n192\.0\.2\.77/,
  );
  expect(await lab.ssh('w1', 'cat /etc/hosts')).toMatch(/^127\.0\.0\.1 localhost\n.*\n127\.0\.0\.1 w1\.lab\.test w1\n/);
  expect(await lab.ssh('w1', `curl -sS --noproxy '*' ${services.ISSUER}/keys`)).toContain('RS256');
  for (const [host, folder, content] of [
    ['cp1', '/srv/etcd', 'member'],
    ['w1', IMAGES, 'io.containerd.content'],
  ])
    expect(await lab.ssh(host, `findmnt -no SOURCE ${folder}; grep ' ${folder} ' /etc/fstab; ls ${folder}`)).toMatch(
      new RegExp(`^/dev/disk1\nUUID=[^]*${content}`),
    );
});

test('etcd has its limits, log, confinement and own certificate, and answers at the frontend', async () => {
  expect(await etcdctl(lab, 'cp1', 'member list')).toContain(`https://${lab.ips.cp3}:12380`);
  expect(
    await lab.ssh(
      'cp1',
      `. /etc/garboard/etcdctl.env; ETCDCTL_ENDPOINTS=https://${vip()}:12379 etcdctl put via frontend`,
    ),
  ).toBe('OK');
  expect(await reaches(lab, 'w1', vip(), 12379)).toBe(false);
  expect(await lab.ssh('cp2', 'cat /etc/kubernetes/pki/etcd/server.crt')).toBe(
    services.readLabFile(lab, 'cp2.crt').trim(),
  );
  expect(await lab.ssh('cp1', 'systemctl show etcd -p MemoryMax -p CPUQuotaPerSecUSec')).toMatch(
    /1\.500000s[^]*1073741824/,
  );
  expect(await lab.ssh('cp1', 'cat /var/log/etcd/etcd.log')).toMatch(
    /"heartbeat-interval":"200ms","election-timeout":"2s".*"quota-backend-bytes":3221225472/,
  );
  const writes = async (path: string) =>
    (await lab.trySsh('cp1', `nsenter -m -t ${await pidOf(lab, 'cp1', 'etcd')} touch ${path}`)).code === 0;
  expect([await writes('/srv/more/file'), await writes('/srv/file')]).toEqual([true, false]);
});

test("the frontend's health port tells only of health, no lb host has a key for it, and blocking it stops nothing", async () => {
  const statusOf = (request: string) =>
    lab.ssh(
      'cp1',
      `curl -s --noproxy '*' -o /dev/null -w '%{http_code}' ${request.replace('/', `http://${lab.ips.cp3}:7444/`)}`,
    );
  expect(await Promise.all(['/health', '/metrics', '-X POST /health'].map(statusOf))).toEqual(['200', '403', '403']);
  expect(await reaches(lab, 'w1', lab.ips.cp3, 7444)).toBe(false);
  expect(await lab.ssh('cp1', 'ls /etc/kubernetes/pki/etcd; cat /etc/garboard/lb.cfg')).not.toMatch(/lb-client| crt /);

  const [holder] = await holdersOf(lab, vip(), ['cp1', 'cp2']);
  const block = 'table inet blocked { chain output { type filter hook output priority 0; tcp dport 7444 reject; }; }';
  await lab.ssh(holder, `nft '${block}'`);
  await eventually(() => lab.ssh(holder, `journalctl --unit garboard-lb --since -30s | grep 'Running on backup'`), 30);
  const put = `. /etc/garboard/etcdctl.env; ETCDCTL_ENDPOINTS=https://${vip()}:12379 etcdctl put via backup`;
  expect(await lab.ssh('cp3', put)).toBe('OK');
  await lab.ssh(holder, 'nft delete table inet blocked');
});

test("NodePorts answer at a host's addresses in the site file and at no other, unless they are denied", async () => {
  // CoreDNS serves both, so no pod has to start.
  const ports = [30080, 30081].map((nodePort) => ({
    name: `p${nodePort}`,
    port: nodePort,
    nodePort,
    targetPort: 1053,
  }));
  const selector = JSON.parse(
    await lab.kubectl('cp1', '-n kube-system get deployment coredns -o jsonpath={.spec.selector.matchLabels}'),
  );
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'ports' },
    spec: { type: 'NodePort', selector, ports },
  };
  const [external, unlisted] = ['203.0.113.13', '203.0.113.14'];
  await lab.ssh('cp3', `ip address add ${external}/32 dev eth0; ip address add ${unlisted}/32 dev eth0`);
  await lab.ssh('spare1', `ip route add 203.0.113.0/24 via ${lab.ips.cp3}`);
  await lab.kubectl('cp1', `-n kube-system create -f - <<'END'\n${JSON.stringify(service)}\nEND`);
  const answering = (port: number, addresses: string[]) =>
    Promise.all(addresses.map((address) => reaches(lab, 'spare1', address, port)));
  // cp1 has nftables, and cp3 and w1 firewalld.
  const listed = [lab.ips.cp1, lab.ips.cp3, lab.ips.w1, external, vip()];
  await eventually(async () => expect(await answering(30080, listed)).not.toContain(false), 60);
  expect([...(await answering(30081, listed)), ...(await answering(30080, [unlisted]))]).not.toContain(true);
  await lab.kubectl('cp1', '-n kube-system delete service ports');
  await lab.ssh('cp3', `ip address delete ${external}/32 dev eth0; ip address delete ${unlisted}/32 dev eth0`);
});

test('the API server takes OIDC tokens and the extra file, admits by the settings, and keeps an audit log', async () => {
  const whoami = (token: string) =>
    lab.kubectl(
      'cp1',
      `config view --raw -o jsonpath='{.clusters[0].cluster.certificate-authority-data}' | base64 -d > /tmp/ca.crt
      kubectl --server https://127.0.0.1:7445 --certificate-authority /tmp/ca.crt --token ${token} auth whoami`,
    );
  const token = services.idToken(lab, { aud: AWKWARD, sub: 'ada', groups: ['dev'] });
  await eventually(async () => expect(await whoami(token)).toMatch(/oidc:ada[^]*oidc:dev/), 60);
  const partner = services.idToken(lab, { iss: services.PARTNER, aud: 'partner', sub: 'ada' });
  await eventually(async () => expect(await whoami(partner)).toContain('partner:ada'), 60);
  expect(await whoami('robot-secret-token')).toContain('robot');
  const attempt = async (flags: string) =>
    lab.kubectl('cp1', `run trial --image none --dry-run=server -o yaml ${flags} 2>&1 || true`);
  expect(await attempt(`--overrides '{"spec":{"hostNetwork":true}}'`)).toContain('violates PodSecurity "baseline');
  expect(await attempt('-n kube-system --privileged')).toContain('disallowed by cluster policy');
  expect(await attempt('')).toMatch(/^(?![^]*tolerationSeconds)apiVersion/);
  const logs = await Promise.all(
    HOSTS.slice(0, 3).map((host) => lab.ssh(host, 'grep -c oidc:ada /var/log/kubernetes/audit.log || true')),
  );
  expect(logs.join('')).not.toBe('000');
});

test('pods pull with a password and a private CA, through a mirror, and over plain HTTP', async () => {
  await pushSampleImage(lab);
  const pulls = [REGISTRY, 'hub.lab.test', PLAIN_REGISTRY].map((registry) =>
    runPod(lab, 'w1', `${registry}/team/app:1`, 'echo ran'),
  );
  expect(await Promise.all(pulls)).toEqual(['ran', 'ran', 'ran']);
});

test('the proxy has seen downloads only', async () => {
  const requests = await lab.ssh(
    'spare1',
    `sed -n 's/.*Request (file descriptor [0-9]*): //p' /srv/proxy.log | sort -u`,
  );
  expect(requests).toBe(`CONNECT ${REGISTRY} HTTP/1.1`);
});

const CHAIN = 'inet garboard-firewall incoming';

test("the daemon loads the site's rules again after a flush", async () => {
  const listing = () => lab.ssh('cp1', `nft list chain ${CHAIN}`);
  const before = await listing();
  await lab.ssh('cp1', `nft flush chain ${CHAIN}`);
  await eventually(async () => expect(await listing()).toBe(before));
});

test('single rules and lines that were taken away by hand are restored by apply', async () => {
  const drops = `nft -a list chain ${CHAIN} | sed -n 's/.*drop # handle //p'`;
  await lab.ssh('cp1', `for each in $(${drops}); do nft delete rule ${CHAIN} handle $each; done`);
  expect(await reaches(lab, 'w1', lab.ips.cp1, 12379)).toBe(true);
  await lab.ssh('cp1', 'sed -i /registry/d /etc/hosts');
  await lab.ssh('w1', 'rm /etc/firewalld/policies/garboard-host.xml; firewall-cmd --reload');
  expect(idsOf(await lab.apply()).sort()).toEqual([
    'set:garboard-firewall:cp1',
    'set:garboard-firewall:w1',
    'set:garboard-names:cp1',
  ]);
  expect([await reaches(lab, 'w1', lab.ips.cp1, 12379), await reaches(lab, 'cp1', lab.ips.w1, 10250)]).toEqual([
    false,
    true,
  ]);
});

test('the virtual address moves when its holder stops', async () => {
  const [holder] = await holdersOf(lab, vip(), ['cp1', 'cp2']);
  await lab.ssh(holder, 'systemctl stop garboard-lb');
  await eventually(async () =>
    expect(await holdersOf(lab, vip(), ['cp1', 'cp2'])).toEqual([holder === 'cp1' ? 'cp2' : 'cp1']),
  );
  await eventually(() => apiAnswers(lab, 'spare1'));
});

test('the health check restarts a process that hangs', async () => {
  const units = ['etcd', 'kube-scheduler'];
  const before = await Promise.all(units.map((unit) => pidOf(lab, 'cp3', unit)));
  await lab.ssh('cp3', `kill -STOP ${before.join(' ')}`);
  for (const [index, unit] of units.entries())
    await eventually(async () => expect([before[index], '0']).not.toContain(await pidOf(lab, 'cp3', unit)));
  await eventually(() => lab.ssh('cp3', 'curl -sf --max-time 3 http://127.0.0.1:2381/health'));
});
