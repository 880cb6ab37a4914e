import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUSYBOX, siteOf } from './checks.ts';
import { CORE, type TestLab, WORKER } from './lab.ts';
import {
  AWKWARD,
  aptInstall,
  ISSUER,
  makeCa,
  makeLeaf,
  NAMES,
  PARTNER,
  PLAIN_REGISTRY,
  REGISTRY,
  startServices,
} from './services.ts';

export const IMAGES = '/var/lib/containerd/fitted';
export const vipOf = (lab: TestLab) => lab.ips.cp1.replace(/\d+$/, '100');
export const proxyOf = (lab: TestLab) => `http://lab:proxy-pass@${lab.ips.spare1}:8888`;

export const etcdctl = (lab: TestLab, host: string, args: string) =>
  lab.ssh(host, `. /etc/garboard/etcdctl.env; etcdctl ${args}`);
export const pidOf = (lab: TestLab, host: string, unit: string) =>
  lab.ssh(host, `systemctl show -p MainPID --value ${unit}`);
export const apiAnswers = (lab: TestLab, from: string) =>
  lab.ssh(from, `curl -sSkf --noproxy '*' --max-time 2 https://${vipOf(lab)}:6443/readyz`);

/** Nearly every setting at once. */
export function fittedSite(lab: TestLab) {
  const host = (name: string, roles: string[], keys = {}) => ({ name, ip: lab.ips[name], roles, ...keys });
  return {
    api: { address: vipOf(lab) },
    network: { nodePrefix: 26, mtu: 1400 },
    dns: { address: '10.96.0.53', domain: 'lab.internal', upstreams: [lab.ips.spare1], group: 'infra' },
    pki: { etcd: { cert: './etcd-ca.crt', key: './etcd-ca.key' } },
    etcd: {
      clientPort: 12379,
      peerPort: 12380,
      dataDir: '/srv/etcd',
      extraPaths: ['/srv/more'],
      frontend: true,
      quota: '3Gi',
      heartbeatMs: 200,
      electionMs: 2000,
      cpu: 1.5,
      memory: '1Gi',
      log: { file: '/var/log/etcd/etcd.log', maxSize: '1Mi' },
    },
    healthCheck: { interval: 2, timeout: 5, retries: 2, startPeriod: 20 },
    apiServer: {
      admission: { enable: ['LimitPodHardAntiAffinityTopology'], disable: ['DefaultTolerationSeconds'] },
      allowPrivileged: false,
      podSecurity: { enforce: 'baseline' },
      audit: {},
      oidcProviders: [
        { issuerUrl: ISSUER, clientId: AWKWARD, groupsClaim: 'groups', prefix: 'oidc:' },
        { issuerUrl: PARTNER, clientId: 'partner', prefix: 'partner:' },
      ],
      files: { 'tokens.csv': './tokens.csv' },
    },
    components: {
      ...siteOf(lab).components,
      apiServer: { args: { 'token-auth-file': '/etc/kubernetes/extra/tokens.csv' } },
    },
    nodes: { containerdDir: IMAGES, kubeletDir: '/var/lib/kubelet/fitted', labels: { site: 'lab' } },
    groups: {
      infra: {
        labels: { 'example.com/Tier': 'infra' },
        staticLabels: { rack: 'r1' },
        taints: ['tier=infra:NoSchedule'],
        reserved: { system: { cpu: '250m', memory: '256Mi' } },
        edits: [
          { key: 'maxPods', value: 50 },
          { key: 'evictionHard.nodefs\\.inodesFree', state: 'absent' },
        ],
      },
    },
    firewall: {
      clusterSources: [lab.ips.cp1.replace(/\d+$/, '0/24')],
      allow: [
        { port: '9000-9002/tcp', service: AWKWARD },
        { port: 9003, from: [lab.ips.spare1] },
        { port: 9004, when: false },
      ],
      deny: [{ port: 9001 }, { port: 30081 }],
    },
    names: { domain: 'lab.test', entries: [{ ip: lab.ips.spare1, names: NAMES }] },
    proxy: { http: proxyOf(lab), https: proxyOf(lab), noProxy: ['plain.lab.test'] },
    registries: {
      [REGISTRY]: { ca: './registry-ca.crt', username: 'puller', password: '${PULL_PASSWORD}' },
      [PLAIN_REGISTRY]: { insecure: true },
      'hub.lab.test': { mirrors: [`https://${REGISTRY}`] },
    },
    trustedCas: ['./company-ca.crt'],
    hosts: [
      host('cp1', [...CORE, 'lb'], { disks: { etcd: '/dev/disk1' } }),
      host('cp2', [...CORE, 'lb'], { etcdCertificate: { cert: './cp2.crt', key: './cp2.key' } }),
      host('cp3', CORE, { externalIp: '203.0.113.13', ssh: { address: lab.ips.cp3 } }),
      host('w1', WORKER, {
        group: 'infra',
        zone: 'a',
        disks: { images: '/dev/disk1' },
        joinAddresses: [vipOf(lab), lab.ips.cp3],
        edits: [{ key: 'maxPods', value: 40 }],
      }),
    ],
  };
}

/** spare1 is the rest of the company's network. cp3 and w1 run firewalld, and the others get nftables. */
export async function prepareFittedSite(lab: TestLab) {
  await lab.act('disk', ['cp1', 'w1']);
  const everywhere = `mkdir -p /etc/systemd/system.conf.d
    printf '[Manager]\\nDefaultEnvironment=%s\\n' '${['HTTP_PROXY', 'HTTPS_PROXY', 'https_proxy'].map((name) => `${name}=${proxyOf(lab)}`).join(' ')}' > /etc/systemd/system.conf.d/proxy.conf
    echo https_proxy=${proxyOf(lab)} >> /etc/environment; systemctl daemon-reexec
    echo '192.0.2.77 theirs' >> /etc/hosts; nft 'table inet theirs { chain input { type filter hook input priority 0; tcp dport 9002 drop; }; }'`;
  const firewalld = `${aptInstall('firewalld')}; systemctl start firewalld; firewall-cmd --add-port 9100/tcp`;
  const resolved = `${aptInstall('systemd-resolved')}; echo DNS=${lab.ips.spare1} >> /etc/systemd/resolved.conf; systemctl restart systemd-resolved`;
  await Promise.all([
    startServices(lab, 'spare1'),
    ...['cp1', 'cp2', 'cp3', 'w1'].map((host) =>
      lab.ssh(host, [everywhere, ...({ cp3: [firewalld], w1: [firewalld, resolved] }[host] ?? [])].join('\n')),
    ),
  ]);
  await makeCa(lab, 'etcd-ca');
  await makeLeaf(lab, 'cp2', 'etcd-ca', [
    'DNS:localhost',
    ...['127.0.0.1', lab.ips.cp2, vipOf(lab)].map((ip) => `IP:${ip}`),
  ]);
  writeFileSync(join(lab.directory, 'tokens.csv'), 'robot-secret-token,robot,1\n');
  lab.edit(fittedSite(lab));
}

/** The registries share their storage, so each then has team/app:1. */
export async function pushSampleImage(lab: TestLab) {
  await lab.ssh(
    'w1',
    `env -i /usr/local/bin/ctr -n k8s.io images push --plain-http ${PLAIN_REGISTRY}/team/app:1 ${BUSYBOX}`,
  );
}
