import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadSite } from '../../../src/site/load/load.ts';
import { requireSecrets } from '../../../src/site/load/require-secrets.ts';
import { privateCa } from '../artifacts/private-ca.ts';
import { folder, HEAD, load, reportOn, write } from './helpers.ts';
import { naming } from './wording.ts';

privateCa(folder);
const read = (name: string) => readFileSync(join(folder, name), 'utf8');
const POLICY = 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Metadata }]\n';
const member = (name: string, usages: string) => {
  const extensions = `-addext subjectAltName=DNS:localhost,IP:127.0.0.1,IP:192.0.2.11 -addext extendedKeyUsage=${usages}`;
  const args = `req -x509 -subj /CN=${name} -key server.key -CA ca.crt -CAkey ca.key ${extensions}`;
  return execFileSync('openssl', args.split(' '), { cwd: folder, encoding: 'utf8' }) + read('ca.crt');
};
for (const [name, content] of Object.entries({
  'policy.yaml': POLICY,
  'no-rules.yaml': POLICY.replace('[{ level: Metadata }]', '[]'),
  'torn.yaml': 'kind: Policy\nrules: [',
  'tab.yaml': 'kind: Policy\nrules:\n\t- level: None\n',
  'torn.crt': read('ca.crt').replace(/\n.*\n/, '\n'),
  'member.crt': member('member', 'serverAuth,clientAuth'),
  'server-only.crt': member('server', 'serverAuth'),
  empty: '\n',
  binary: Uint8Array.of(0xff, 0xfe, 0),
}))
  writeFileSync(join(folder, name), content);

const HOSTS = {
  cp1: 'ip: 192.0.2.11, roles: [control-plane, etcd]',
  w1: 'ip: 192.0.2.21, roles: [worker]',
};
const OTHERS = { lb1: 'ip: 192.0.2.51, roles: [lb]', v6: 'roles: [worker]' };

/** Parts are set apart by ` | `. One that begins with a host's name holds more keys for that host. */
function siteWith(parts: string) {
  const hosts: Record<string, string> = { ...HOSTS };
  const lines = parts.split(' | ').flatMap((part) => {
    const [, name, keys] = /^(cp1|w1|lb1|v6)(?: (.*))?$/.exec(part) ?? [];
    if (name) hosts[name] = [{ ...HOSTS, ...OTHERS }[name], keys].filter(Boolean).join(', ');
    return name ? [] : `${part}\n`;
  });
  return `${HEAD}${lines.join('')}hosts:\n${Object.entries(hosts)
    .map(([name, keys]) => `  - { name: ${name}, ${keys} }\n`)
    .join('')}`;
}

/** Each site is refused, and the golden file has what the user is told. */
async function expectRefusals(name: string, sites: string[]) {
  const transcript: string[] = [];
  for (const parts of sites) {
    const problems = await reportOn(write(siteWith(parts)));
    expect.soft(problems, parts).not.toEqual([]);
    transcript.push(`> ${parts}\n${problems.join('\n')}\n`);
  }
  await expect(transcript.join('\n')).toMatchFileSnapshot(`golden/${name}.txt`);
}

const DUAL = 'network: { pods: "10.244.0.0/16,fd00:1::/56", services: "10.96.0.0/12,fd00:2::/112"';
const SECONDARY = 'cp1 secondaryIp: "2001:db8::11" | w1 secondaryIp: "2001:db8::21"';
const VIP = 'api: { address: 192.0.2.100 }';

test('bad networks, addresses and names are refused', () =>
  expectRefusals('network', [
    'network: { nodePrefix: 29, nodePrefix6: 40, mtu: 1.5k, proxyMode: ipvs }',
    'network: { pods: "10.244.0.0/16,10.245.0.0/16" }',
    'network: { pods: 10.0.0.0/8, services: 172.20.0.0/16, nodePrefix: 28 }',
    'network: { pods: "fd00:1::/56", services: "fd00:2::/112" }',
    'network: { pods: "10.244.0.0/16,fd00:1::1/56", services: "10.96.0.0/12,fd00:2::/64" }',
    `network: { pods: "10.244.0.0/16,fd00:1::/56" } | ${SECONDARY}`,
    `${DUAL}, mtu: 1200 } | ${SECONDARY}`,
    `${DUAL} } | w1 secondaryIp: 198.51.100.21`,
    'w1 secondaryIp: "2001:db8::21"',
    'v6 ip: "2001:db8::31"',
    'v6 ip: "[2001:db8::31]"',
    'v6 ip: "fe80::1"',
    'dns: { address: 10.96.0.1 }',
    'dns: { address: 10.244.0.10 }',
    'dns: { domain: "cluster_local", replicas: 0, upstreams: [127.0.0.53, "192.0.2.53:0", dns.example.com] }',
    'dns: { group: infra }',
    'names: { domain: "a b", entries: [{ ip: 192.0.2.256, names: [] }, { names: [a_b] }] } | w1 domain: "-a"',
  ]));

test('ranges that overlap each other or a host are refused, in both families', () =>
  expectRefusals('overlaps', [
    'network: { pods: 10.96.0.0/16 }',
    'network: { pods: 192.0.0.0/16 }',
    `${DUAL.replace('fd00:2::', 'fd00:1::')} } | ${SECONDARY}`,
    `${DUAL.replace('fd00:1::', '2001:db8::')} } | ${SECONDARY}`,
    `${DUAL} } | ${SECONDARY.replace('2001:db8::21', 'fd00:2::21')}`,
  ]));

test('bad load balancers and firewalls are refused', () =>
  expectRefusals('firewall', [
    'lb1',
    'lb1 | api: { address: k8s.example.com }',
    'lb1 | api: { address: "2001:db8::100" }',
    'lb1 | api: { address: 192.0.2.11 }',
    'lb1 | api: { address: 192.0.2.100, routerId: 256 }',
    'lb1 | api: { address: 192.0.2.100, port: 10250 }',
    'api: { routerId: 7 } | etcd: { frontend: true }',
    'firewall: { driver: ufw, otherPorts: shut, clusterSources: [192.0.2.11/24] }',
    'firewall: { clusterSources: [192.0.2.0/28] }',
    'firewall: { allow: [{ port: 90-80 }, { port: 80/icmp }, { port: 70000 }, { from: [anywhere] }] }',
    'firewall: { allow: [{ port: 80, roles: [master], when: maybe }] }',
    'firewall: { allow: [{ port: 80, groups: [infar] }] }',
    'firewall: { deny: [{ port: 1-1024, from: [203.0.113.0/24] }] }',
    'firewall: { deny: [{ port: 2222, roles: [worker] }] } | w1 ssh: { port: 2222 }',
    'firewall: { deny: [{ port: 6443 }, { port: 8472/udp, from: [192.0.2.21] }] }',
  ]));

test('bad settings of etcd and the API server are refused', () =>
  expectRefusals('control-plane', [
    'etcd: { clientPort: 2381, peerPort: 10250 }',
    'etcd: { quota: 1Mi, cpu: 0, memory: lots, frontend: 1 }',
    'etcd: { clientPort: 2380 }',
    'etcd: { peerPort: 6443 }',
    'etcd: { heartbeatMs: 500 }',
    'etcd: { electionMs: 400 }',
    'etcd: { heartbeatMs: 5, electionMs: 1s }',
    'etcd: { dataDir: data, extraPaths: ["/srv/a b", /srv/../etc], log: { maxSize: 1Ki, keep: 0, keepDays: -1 } }',
    'etcd: { dataDir: /var/lib }',
    'etcd: { dataDir: /srv/data } | nodes: { kubeletDir: /srv/data/kubelet, containerdDir: /srv/data }',
    'etcd: { dataDir: /srv/data } | backup: { folder: /srv/data/backups }',
    'healthCheck: { enabled: never, interval: 0, timeout: soon, retries: 0, startPeriod: 25h } | logLevel: 11',
    'apiServer: { admission: { enable: [always-pull] }, allowPrivileged: 2, signRequests: sometimes }',
    'apiServer: { admission: { enable: [Priority], disable: [Priority, NodeRestriction, ServiceAccount] } }',
    'apiServer: { podSecurity: {}, admission: { disable: [PodSecurity, ValidatingAdmissionPolicy] } }',
    'apiServer: { podSecurity: { enforce: strict, audit: baselin, warn: none, exempt: [a_b, a.b] } }',
    'apiServer: { oidc: { issuerUrl: "http://id.example.com", usernameClaim: "", groupsClaim: "a\\nb" } }',
    'apiServer: { audit: { file: audit.log }, files: { ../passwd: policy.yaml } }',
    'etcd: { quota: 4Gi } | components: { etcd: { args: { quota-backend-bytes: 1 } } }',
    'apiServer: { audit: {} } | components: { apiServer: { args: { audit-log-path: "-" } } }',
    'network: { proxyMode: iptables } | components: { kubeProxy: { args: { proxy-mode: ipvs } } }',
  ]));

test('files that are not what their key needs are refused', () =>
  expectRefusals('files', [
    'trustedCas: [policy.yaml, torn.crt, ca.key]',
    'apiServer: { audit: { policy: torn.yaml } }',
    'apiServer: { audit: { policy: tab.yaml } }',
    'apiServer: { audit: { policy: no-rules.yaml } }',
    'apiServer: { files: { a: binary } } | cloudProvider: { config: binary }',
    'cloudProvider: { config: empty }',
    'cp1 etcdCertificate: { cert: member.crt, key: ca.crt }',
    'cp1 etcdCertificate: { cert: member.crt, key: ca.key }',
    'cp1 etcdCertificate: { cert: member.crt }',
    'cp1 etcdCertificate: { cert: server.crt, key: server.key }',
    'cp1 etcdCertificate: { cert: server-only.crt, key: server.key }',
    `cp1 etcdCertificate: { cert: member.crt, key: server.key } | lb1 | ${VIP} | etcd: { frontend: true }`,
    'w1 etcdCertificate: { cert: member.crt, key: server.key }',
  ]));

test('bad groups, labels, taints and disks are refused', () =>
  expectRefusals('nodes', [
    'w1 group: infar',
    'w1 group: gpu',
    'groups: { "a b": {} }',
    'nodes: { labels: { "a/b/c": x, b: "-x", kubernetes.io/hostname: x, node-role.kubernetes.io/worker: x } }',
    'nodes: { staticLabels: { node-role.kubernetes.io/gpu: x } }',
    'nodes: { taints: [a=b, "a=b c:NoSchedule", "node.kubernetes.io/not-ready:NoExecute"] }',
    'nodes: { reserved: { kube: { cpu: 1m }, system: { memory: 512 } }, snapshotter: aufs }',
    'nodes: { kubeletDir: /etc/kubelet, containerdDir: /srv }',
    'nodes: { edits: [{ key: maxPods, action: add, state: gone, index: first }] }',
    'groups: { unused: { edits: [{ key: maxPod, value: 200 }] } }',
    'w1 edits: [{ key: maxPods, value: many }]',
    'w1 zone: "eu west", region: "eu/1"',
    'w1 joinAddresses: [192.0.2.11, 192.0.2.21]',
    `${VIP} | lb1 labels: { a: b }, joinAddresses: [192.0.2.11], disks: { etcd: /dev/vdb, images: /dev/vdc }`,
    'cp1 disks: { etcd: /dev/vdb, images: /dev/vdb }',
    'cp1 disks: { etcd: vdb, images: /dev/../etc/passwd }',
  ]));

test('bad registries, proxies, bundles and bastions are refused', () =>
  expectRefusals('access', [
    'registries: { "https://r.example.com": {} }',
    'registries: { r.example.com: { mirrors: [m.example.com, "https://ada:hunter2@m.example.com"], insecure: 1 } }',
    'registries: { a.example.com: { username: ada }, b.example.com: { password: hunter2 } }',
    'registries: { r.example.com: { username: ada, password: "hunter2\\n" } }',
    'registries: { docker.io: { username: a, password: b }, registry-1.docker.io: { username: a, password: b } }',
    'proxy: { noProxy: [.example.com] }',
    'proxy: { http: "192.0.2.5:3128", https: "http://ada:hunter#2@192.0.2.5", noProxy: ["a,b"] }',
    'artifacts: { source: bundle }',
    'artifacts: { source: upstream, bundle: prod.bundle }',
    'artifacts: { source: packages, imagePrefix: r.example.com/k8s }',
    'artifacts: { imagePrefix: "https://r.example.com/k8s" }',
    'artifacts: { imagePrefix: r.example.com/k8s, imageMirror: "https://m.example.com" }',
    'ssh: { bastion: "no", sudoPassword: "a\\tb" } | w1 ssh: { bastion: "jump:0" }',
  ]));

test.each([
  `${DUAL} } | ${SECONDARY}`,
  `lb1 | ${VIP} | etcd: { frontend: yes }`,
  'cp1 etcdCertificate: { cert: member.crt, key: server.key }',
  'apiServer: { audit: { policy: policy.yaml } }',
  'firewall: { deny: [{ port: 6443, from: [203.0.113.0/24] }, { port: 22/udp }, { port: 22, when: false }] }',
  'etcd: { clientPort: 12379 } | api: { port: 2379 }',
  'etcd: { dataDir: /srv/data } | nodes: { kubeletDir: /srv/data2 }',
])('%s is valid', async (parts) => {
  expect(await reportOn(write(siteWith(parts)))).toEqual([]);
});

test('values are read in the ways that people write them', async () => {
  const parts = [
    'etcd: { quota: 1.5 GiB, memory: 2G, cpu: 500m, dataDir: /srv//etcd/ }',
    'firewall: { allow: [{ port: 80 - 90/UDP, when: On }] }',
    'dns: { upstreams: ["[2001:DB8:0::53]:5353"], domain: K8s.Test. }',
    'nodes: { taints: [" a = b : noschedule "], labels: { Tier: 1.10 } }',
  ];
  expect(await load(siteWith(parts.join(' | ')))).toMatchObject({
    etcd: { quota: 1.5 * 2 ** 30, memory: 2e9, cpu: 0.5, dataDir: '/srv/etcd' },
    firewall: { allow: [{ port: '80-90/udp', when: true }] },
    dns: { upstreams: ['[2001:db8::53]:5353'], domain: 'k8s.test' },
    nodes: { taints: ['a=b:NoSchedule'], labels: { Tier: '1.10' } },
  });
});

test('of a file with a CA and its key, only the certificate is kept', async () => {
  writeFileSync(join(folder, 'both.pem'), read('ca.key') + read('ca.crt'));
  expect((await load(siteWith('trustedCas: [both.pem]'))).trustedCas[0].reveal()).toBe(read('ca.crt'));
});

test('files that were saved on Windows give the same text', async () => {
  const names = ['ca.crt', 'policy.yaml'];
  for (const name of names)
    writeFileSync(join(folder, `windows-${name}`), `\uFEFF${read(name).replaceAll('\n', '\r\n')}`);
  const site = await load(
    siteWith('trustedCas: [windows-ca.crt] | apiServer: { audit: { policy: windows-policy.yaml } }'),
  );
  expect([site.trustedCas[0].reveal(), site.apiServer.audit?.policy?.reveal()]).toEqual(names.map(read));
});

test('a missing file or password stops only a command that needs it', async () => {
  const parts = 'trustedCas: [gone.crt] | registries: { r.example.com: { username: a, password: "${UNSET}" } }';
  const loaded = await loadSite(write(siteWith(`${parts} | ssh: { sudoPassword: "\${UNSET}" }`)), {});
  expect(() => requireSecrets(loaded)).toThrow(
    expect.objectContaining({
      problems: [
        expect.objectContaining({ line: 5, path: 'trustedCas[0]', message: naming('gone.crt') }),
        expect.objectContaining({ line: 6, path: 'registries.r.example.com.password', message: naming('UNSET') }),
      ],
    }),
  );
});
