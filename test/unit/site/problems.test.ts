import { expect, test } from 'vitest';
import { loadSite } from '../../../src/site/load/load.ts';
import { causes, HEAD, report, SITE, write } from './helpers.ts';
import { naming, problem, transcriptOf } from './wording.ts';

test('the error carries a code, exit 3 and its problems as data', async () => {
  const [file] = write(`${SITE}netwrok: {}`);
  await expect(loadSite([file], {})).rejects.toMatchObject({
    code: 'invalid-site',
    exitCode: 3,
    message: naming('1'),
    problems: [{ file, line: 8, column: 1, path: 'netwrok', message: naming('"netwrok"'), fix: naming('network') }],
  });
});

test('bad values and rules across values are reported together', async () => {
  const problems = await report(`apiVersion: garboard/v1
kind: Site
versions: { kubernetes: 1.30 }
network: { pods: 10.96.0.0/23, bakend: vxlan }
hosts:
  - { name: a, ip: 192.0.2.1, roles: [etcd, worker] }
  - { name: b, ip: 192.0.2.1, roles: [etcd, worker] }
  - { name: a, ip: 192.0.2.300, roles: [worker] }`);
  await expect(`${problems}\n`).toMatchFileSnapshot('golden/together.txt');
});

test('each bad value has its cause and its fix', async () => {
  const problems = await report(`apiVersion: v1
kind: Site
name: my_site
versions: { kubernetes: 1.31.0, etcd: "3.6", pause: 3.10 }
artifacts: { source: bundle, mirror: "https://me:secret@mirror.example.com", imageMirror: mirror.example.com }
ssh: { user: -oProxyCommand=x, port: 22.5, configFile: ~ops/config, identityFile: "" }
network: { pods: 10.244.1.0/16, services: 10.0.0.0/8, driver: weave, backend: hostgw }
api: { port: 6444, address: "https://k8s.example.com", extraNames: [010.1.1.1, "fe80::1"] }
timeouts: { wait: soon }
components:
  kube-apiserver: {}
  etcd:
    args: { initial-cluster-state: new, --debug: true, x: "a\\nb", y: [a], z: }
  apiServer:
    args: { Secure_Port: 1 }
  kubelet:
    args: [--v=2]
proxy: {}
groups: {}
hosts:
  - { name: a-, ip: 127.0.0.1, roles: [nsf, master], group: x, join: script }
  - { name: b, ip: 192.0.2.2, roles: worker, ssh: { address: "b; id" } }
  - { name: c, roles: [], colour: red }
  - { ip: 192.0.2.4, roles: [worker] }
  -`);
  await expect(`${problems}\n`).toMatchFileSnapshot('golden/values.txt');
});

const CONFLICTS = [
  ['network: { pods: 10.0.0.0/7 }', problem('site.yaml:8:12: network.pods', '10.0.0.0/7', '/8')],
  ['network: { pods: 10.1.0.0/25 }', problem('site.yaml:8:12: network.pods', '10.1.0.0/25', '/24', '2 Nodes', ' 0 ')],
  ['network: { pods: 10.1.0.0/24 }', problem('site.yaml:8:12: network.pods', '10.1.0.0/24', '2 Nodes', ' 1 ')],
  ['network: { services: 10.1.0.0/29 }', problem('site.yaml:8:12: network.services', '10.1.0.0/29', 'DNS', 'address')],
  [
    'network: { services: 10.244.8.0/24 }',
    problem('site.yaml:8:12: network.services', '10.244.8.0/24', '10.244.0.0/16'),
  ],
  [
    'network: { pods: 192.0.0.0/16 }',
    problem('site.yaml:8:12: network.pods', '192.0.0.0/16', '192.0.2.11', 'cp1', '1'),
  ],
  ['api: { address: 10.96.0.5 }', problem('site.yaml:8:8: api.address', '10.96.0.0/12', '10.96.0.5', 'api.address')],
  ['api: { port: 10259, allAddresses: true }', problem('site.yaml:8:8: api.port', 'port', '10259', 'kube-scheduler')],
  [
    'artifacts: { source: packages, mirror: "http://m.example.com" }',
    problem('site.yaml:8:32: artifacts.mirror', 'mirror', 'artifacts.source', 'packages'),
  ],
  [
    '  - { name: w2, ip: 10.244.0.9, roles: [worker] }',
    problem('site.yaml:8:17: hosts[w2].ip', '10.244.0.0/16', '10.244.0.9', 'w2'),
  ],
  [
    '  - { name: w2, ip: 192.0.2.22, externalIp: 192.0.2.21, roles: [worker] }',
    problem('site.yaml:8:33: hosts[w2].externalIp', 'address', '192.0.2.21', 'w1', 'site.yaml:7'),
  ],
  [
    '  - { name: w2, ip: 192.0.2.22, roles: [worker], ssh: { address: 192.0.2.21 } }',
    problem('site.yaml:8:57: hosts[w2].ssh.address', '192.0.2.21', '22', 'w1', 'site.yaml:7'),
  ],
  [
    '  - { name: e2, ip: 192.0.2.22, roles: [etcd] }',
    problem('site.yaml:8:33: hosts[e2].roles', '2', 'hosts', 'etcd', 'role', 'cp1', 'e2'),
  ],
  ['name: again', problem('site.yaml:8:1: name', 'key', '"name"', '3')],
  ['Name: again', problem('site.yaml:8:1: name', 'key', '"name"', '3')],
];

test.each(CONFLICTS)('%s is one problem', async (line, cause) => {
  expect(await causes(SITE + line)).toEqual([cause]);
});

test('the wording of a conflict between values is as reviewed', async () => {
  const transcript = await transcriptOf(CONFLICTS, async ([line]) => [line, await report(SITE + line)]);
  await expect(transcript).toMatchFileSnapshot('golden/conflicts.txt');
});

test.each([
  'network: { pods: 10.1.0.0/23, services: 10.2.0.0/28 }',
  'network: { pods: 10.0.0.0/8, services: 172.16.0.0/12 }',
  '  - { name: w2, ip: 192.0.2.22, externalIp: 192.0.2.22, roles: [worker] }',
  '  - { name: w2, ip: 192.0.2.22, roles: [worker], ssh: { address: 192.0.2.21, port: 2222 } }',
  '  - { name: e2, ip: 192.0.2.2, roles: [etcd] }\n  - { name: e3, ip: 192.0.2.3, roles: [etcd] }\nnetwork: { pods: 10.1.0.0/23 }',
])('%s is fine', async (line) => {
  expect(await causes(SITE + line)).toEqual([]);
});

test.each([
  ['kubelet', 'pod-infra-container-image', '1.34.3', '1.35'],
  ['kubelet', 'containerd', '1.36.0', '1.37'],
  ['controllerManager', 'concurrent-service-syncs', '1.36.0', '1.37'],
])('the %s flag %s is fine with %s, and refused from %s', async (component, flag, last, minor) => {
  const withVersion = (version) =>
    causes([SITE, `components: { ${component}: { args: { ${flag}: x } } }\nversions: { kubernetes: ${version} }`]);
  expect(await withVersion(last)).toEqual([]);
  for (const version of [`${minor}.0`, '1.37.4'])
    expect(await withVersion(version)).toEqual([
      naming(`components.${component}.args.${flag}: `, `Kubernetes ${minor}`),
    ]);
});

test('a pin that the Kubernetes minor cannot use is reported at the pin', async () => {
  const [cause] = await causes([SITE, 'versions: { etcd: 3.4.0 }']);
  expect(cause).toEqual(problem('env/over.yaml:1:13: versions.etcd', '1.34', 'etcd 3.4.0'));
});

const LONE_MISTAKES = [
  [
    'a misspelled required key',
    SITE.replace('roles: [control', 'rolse: [control'),
    problem('site.yaml:6:34: hosts[cp1].rolse', 'key', '"rolse"'),
  ],
  [
    'a misspelled role',
    SITE.replace('control-plane', 'controlplane'),
    problem('site.yaml:6:42: hosts[cp1].roles[0]', 'role', '"controlplane"'),
  ],
  ['a misspelled section', SITE.replace('hosts', 'host'), problem('site.yaml:5:1: host', 'key', '"host"')],
  ['no hosts', `${HEAD}hosts: []`, problem('site.yaml:5:1: hosts', 'list', 'empty')],
  ['an unset name', SITE.replace('name: cp1', 'name: "${N}"'), problem('site.yaml:6:7: hosts[0].name', ' N ')],
  [
    'a bad range whose default would hold a host',
    `${SITE.replace('192.0.2.21', '10.244.0.1')}network: { pods: x }`,
    problem('site.yaml:8:12: network.pods', '"x"'),
  ],
  [
    'a bad port beside a shared SSH address',
    `${SITE}  - { name: w2, ip: 192.0.2.22, roles: [worker], ssh: { address: 192.0.2.21, port: x } }`,
    problem('site.yaml:8:78: hosts[w2].ssh.port', '"x"', 'port'),
  ],
  [
    'a merge key',
    `${SITE.replace('- { name: w1', '- &w { name: w1')}  - { <<: *w, name: w2 }`,
    problem('site.yaml:8:7: hosts[w2]', '<<'),
  ],
  [
    'a bad value under an anchor',
    SITE.replace('etcd] }', 'etcd], ssh: &s { port: x } }').replace('worker] }', 'worker], ssh: *s }'),
    problem('site.yaml:6:74: hosts[cp1].ssh.port', '"x"', 'port'),
  ],
];

test.each(LONE_MISTAKES)('%s has no follow-on problems', async (_, text, cause) => {
  expect(await causes(text)).toEqual([cause]);
});

test('the wording of a lone mistake is as reviewed', async () => {
  const transcript = await transcriptOf(LONE_MISTAKES, async ([name, text]) => [name, await report(text)]);
  await expect(transcript).toMatchFileSnapshot('golden/lone-mistakes.txt');
});
