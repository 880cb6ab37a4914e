import { join, relative } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseDuration } from '../../../src/schema/fields/duration.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { causes, folder, HEAD, load, reportOn, SITE, write } from './helpers.ts';
import { problem } from './wording.ts';

test('a minimal site gets every default', async () => {
  const [file] = write(SITE);
  const none = { args: {} };
  expect(await loadSite([relative('.', file)], {})).toStrictEqual({
    file,
    site: {
      apiVersion: 'garboard/v1',
      kind: 'Site',
      name: 'prod',
      versions: { kubernetes: '1.34.3' },
      artifacts: { source: 'upstream' },
      ssh: {},
      network: {
        pods: '10.244.0.0/16',
        services: '10.96.0.0/12',
        nodePrefix: 24,
        nodePrefix6: 64,
        driver: 'builtin',
        backend: 'vxlan',
        policy: true,
        proxyMode: 'nftables',
      },
      api: { port: 6443, extraNames: [] },
      dns: { domain: 'cluster.local', upstreams: [], replicas: 2 },
      etcd: { clientPort: 2379, peerPort: 2380, dataDir: '/var/lib/etcd', frontend: false },
      apiServer: { admission: { enable: [], disable: [] }, allowPrivileged: true, files: {}, signRequests: true },
      healthCheck: { enabled: true, interval: 30, timeout: 30, retries: 3, startPeriod: 120 },
      nodes: { kubeletDir: '/var/lib/kubelet', containerdDir: '/var/lib/containerd', snapshotter: 'overlayfs' },
      groups: {},
      names: { entries: [] },
      registries: {},
      trustedCas: [],
      components: {
        apiServer: none,
        etcd: none,
        controllerManager: none,
        scheduler: none,
        kubelet: none,
        kubeProxy: none,
        containerd: none,
      },
      upgrade: { maxUnavailable: 1, via: [] },
      pki: { certificateLifetime: 365 * 86_400 },
      timeouts: { connect: 10, request: 30, wait: 300 },
      hosts: [
        { name: 'cp1', ip: '192.0.2.11', roles: ['control-plane', 'etcd'], ssh: {} },
        { name: 'w1', ip: '192.0.2.21', roles: ['worker'], ssh: {} },
      ],
    },
  });
});

test('hosts sort by code unit, and roles are sorted and unique', async () => {
  const { hosts } = await load(`${HEAD}hosts:
  - { name: w2, ip: 192.0.2.2, roles: [worker, etcd, control-plane, worker] }
  - { name: w10, ip: 192.0.2.10, roles: [worker] }
  - { name: w-3, ip: 192.0.2.3, roles: [worker] }`);
  expect(hosts.map(({ name }) => name)).toEqual(['w-3', 'w10', 'w2']);
  expect(hosts[2].roles).toEqual(['control-plane', 'etcd', 'worker']);
});

test('versions, URLs, names and durations come out in one form', async () => {
  const site = await load([
    SITE,
    `versions: { kubernetes: v1.34.3, pause: "3.10", busybox: 1.37.0-1 }
artifacts: { mirror: "HTTPS://Mirror.example.com/files/" }
api: { address: K8s.Example.com., extraNames: ["*.example.com", 192.0.2.100, 192.0.2.100] }
timeouts: { connect: 2.5, request: 90s, wait: 1h }`,
  ]);
  expect(site.versions).toEqual({ kubernetes: '1.34.3', pause: '3.10', busybox: '1.37.0-1' });
  expect(site.artifacts.mirror).toBe('https://mirror.example.com/files');
  expect(site.api).toEqual({ port: 6443, address: 'k8s.example.com', extraNames: ['*.example.com', '192.0.2.100'] });
  expect(site.timeouts).toEqual({ connect: 2.5, request: 90, wait: 3600 });
});

test('a flag keeps the text that was written', async () => {
  const site = await load(`${SITE}components:
  kubelet:
    args: { a: 0644, b: 1.30, c: false, d: 1e3, e: 12345678901234567890, f: "", g: ' "x" $y %z ', constructor: on }`);
  expect(site.components.kubelet.args).toEqual({
    a: '0644',
    b: '1.30',
    c: 'false',
    d: '1e3',
    e: '12345678901234567890',
    f: '',
    g: ' "x" $y %z ',
    constructor: 'on',
  });
});

test.each([
  ['a byte-order mark', `\uFEFF${SITE}`],
  ['CRLF', SITE.replaceAll('\n', '\r\n')],
  ['CR', `# comment\r${SITE.replaceAll('\n', '\r')}`],
  ['upper case', SITE.toUpperCase()],
  ['stray spaces', SITE.replaceAll('\n', '  \n').replace('192.0.2.21', '" 192.0.2.21 "').replace('kind:', 'kind :')],
  ['document markers', `---\n${SITE}---\n`],
  ['a section with all its keys commented out', `${SITE}ssh:\n  # user: ops\n`],
])('a file with %s reads like a clean one', async (_, text) => {
  expect(await load(text)).toStrictEqual(await load(SITE));
});

describe('layering', () => {
  test('maps merge, hosts merge by name, lists are replaced and null deletes', async () => {
    const site = await load([
      `${SITE}api: { port: 8443, address: a.example.com, extraNames: [b.example.com] }
components: { etcd: { args: { one: 1, two: 2 } } }`,
      `api: { port: null, extraNames: [c.example.com] }
components: { etcd: { args: { one: null, three: 3 } } }
hosts:
  - { name: W1, ssh: { port: 2222 } }
  - { name: cp1, roles: [control-plane, etcd, worker] }
  - { name: a1, ip: 192.0.2.31, roles: [worker] }`,
    ]);
    expect(site.api).toEqual({ port: 6443, address: 'a.example.com', extraNames: ['c.example.com'] });
    expect(site.components.etcd.args).toEqual({ two: '2', three: '3' });
    expect(site.hosts).toEqual([
      { name: 'a1', ip: '192.0.2.31', roles: ['worker'], ssh: {} },
      { name: 'cp1', ip: '192.0.2.11', roles: ['control-plane', 'etcd', 'worker'], ssh: {} },
      { name: 'w1', ip: '192.0.2.21', roles: ['worker'], ssh: { port: 2222 } },
    ]);
  });

  test('roles: null removes a host, and nothing like it does', async () => {
    expect((await load([SITE, 'hosts: [{ name: w1, roles: null }]'])).hosts.map(({ name }) => name)).toEqual(['cp1']);
    expect(await causes([SITE, 'hosts:\n  - name: w1\n    roles:\n  - { name: w9, roles: null }'])).toEqual([
      problem('env/over.yaml:3:5: hosts[w1].roles', 'roles', 'value'),
      problem('env/over.yaml:4:5: hosts[w9]', '"w9"'),
    ]);
  });

  test('hosts: null lets a later file start afresh', async () => {
    const site = await load([SITE, 'hosts: null', 'hosts: [{ name: a, ip: 192.0.2.1, roles: [control-plane, etcd] }]']);
    expect(site.hosts.map(({ name }) => name)).toEqual(['a']);
  });

  test('a change to one host leaves the others that share its anchor alone', async () => {
    const base = SITE.replace('etcd] }', 'etcd], ssh: &s { user: ops } }').replace('worker] }', 'worker], ssh: *s }');
    const { hosts } = await load([base, 'hosts: [{ name: cp1, ssh: { user: root } }]']);
    expect(hosts.map(({ ssh }) => ssh.user)).toEqual(['root', 'ops']);
  });

  test('a path starts at the file that sets it', async () => {
    const site = await load(
      [
        `${SITE}ssh: { configFile: ./config }`,
        'ssh: { identityFile: key }\nhosts: [{ name: w1, ssh: { identityFile: ~/k } }]',
      ],
      { HOME: '/home/ops' },
    );
    expect(site.ssh).toEqual({ configFile: join(folder, 'config'), identityFile: join(folder, 'env/key') });
    expect(site.hosts[1].ssh).toEqual({ identityFile: '/home/ops/k' });
  });

  test('a problem lies in the file that set the value', async () => {
    const over = 'name: null\nhosts:\n  - { name: cp1, ip: 192.0.2.21 }\n  - { name: cp1, ssh: { port: 1 } }';
    expect(await causes([`${SITE}api: { port: 0 }\nssh: { port: 0 }`, `${over}\nssh: { port: 22 }`])).toEqual([
      problem('site.yaml:8:8: api.port', '"0"'),
      problem('env/over.yaml:1:1: name', 'null'),
      problem('env/over.yaml:3:18: hosts[cp1].ip', '192.0.2.21', 'w1', 'site.yaml:7'),
      problem('env/over.yaml:4:7: hosts[cp1].name', '"cp1"', 'line 3'),
    ]);
  });
});

describe('variables', () => {
  const flag = (value: string) => `${SITE}components:\n  etcd:\n    args:\n      x: ${value}\n`;

  test.each([
    ['${A}-${A}', 'a-a'],
    ['${UNSET:-b c}', 'b c'],
    ['${EMPTY:-b}', 'b'],
    ['${EMPTY}', ''],
    ['$${A} $A $$ $', '${A} $A $$ $'],
    ['${NESTED}', '${A}'],
  ])('%s gives "%s"', async (value, expected) => {
    const site = await load(flag(value), { A: 'a', EMPTY: '', NESTED: '${A}' });
    expect(site.components.etcd.args.x).toBe(expected);
  });

  test('any printable text passes through untouched', async () => {
    await fc.assert(
      fc.asyncProperty(fc.oneof(fc.string(), fc.constantFrom('null', '[a]', 'a: b', '*x', '$&')), async (X) => {
        expect((await load(flag('${X}'), { X })).components.etcd.args.x).toBe(X);
      }),
      { numRuns: 40 },
    );
  });

  test('ports and host names can come from variables', async () => {
    const site = await load([SITE, 'hosts:\n  - name: ${HOST}\n    ssh: { port: "${PORT:-2222}" }'], { HOST: 'w1' });
    expect(site.hosts[1].ssh.port).toBe(2222);
  });

  test('each unset variable is one problem, unless a later file replaces the value', async () => {
    const text = `${SITE}api:\n  port: \${A}\${toString}\n`;
    expect(await reportOn(write(text))).toEqual(
      ['A', 'toString'].map((name) => problem('site.yaml:9:3: api.port', `\${${name}:-`)),
    );
    expect((await load([text, 'api: { port: 443 }'])).api.port).toBe(443);
  });

  test.each(['${A', '${1}', '${A:-${B}}', '${A:?no}'])('%s is refused', async (value) => {
    expect(await causes(flag(value), { A: 'a' })).toEqual([problem('site.yaml:11:7: components.etcd.args.x', '${')]);
  });
});

test.each([
  ['90', 90],
  ['90s', 90],
  ['5m', 300],
  ['1h', 3600],
  ['1m30s', 90],
  [' 5 M ', 300],
  ['0.5', 0.5],
  ['24h', 86400],
  ['', undefined],
  ['0', undefined],
  ['-1', undefined],
  ['25h', undefined],
  ['5ms', undefined],
  ['1m30', undefined],
])('the duration "%s" is %s seconds', (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds);
});
