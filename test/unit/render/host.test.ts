import { expect, test } from 'vitest';
import { renderCoreDns } from '../../../src/components/coredns/coredns.ts';
import { renderHost } from '../../../src/desired/host.ts';
import { UNIT_NAMES } from '../../../src/desired/units.ts';
import type { DesiredHost, HostSpec } from '../../../src/render/desired.ts';
import { renderNodePolicy } from '../../../src/render/node-policy.ts';
import { clusterWith, controlPlane, etcdOnly, withoutEtcd, worker } from './fixtures.ts';

const cluster = clusterWith();
const filesOf = (host: HostSpec) => [...renderHost(cluster, host).files.values()];

function textOf({ files }: DesiredHost, path: string) {
  const content = files.get(path)?.content;
  if (content?.kind !== 'text') throw new Error(`${path} is no text file`);
  return content.text;
}

const clusterSecretsOf = (host: HostSpec) =>
  filesOf(host)
    .filter(({ content }) => content.kind === 'cluster-key' && content.item !== 'authority-cert')
    .map(({ path }) => path.replace('/etc/kubernetes/', ''))
    .sort();

test('only control-plane hosts get CA, token and encryption keys', () => {
  const all = [
    'encryption.yaml',
    'pki/ca-signer.crt',
    'pki/ca.key',
    'pki/etcd/ca.key',
    'pki/front-proxy-ca.key',
    'pki/sa.key',
    'pki/sa.pub',
  ];
  expect(clusterSecretsOf(withoutEtcd)).toEqual(all);
  expect(clusterSecretsOf(worker)).toEqual([]);
  expect(clusterSecretsOf(etcdOnly)).toEqual([]);
  expect(clusterSecretsOf({ ...worker, roles: ['etcd', 'worker'] })).toEqual([]);
});

test("a worker has no identity but its own, kube-proxy's and those of the daemon's two readers", () => {
  const users = filesOf(worker).flatMap(({ content }) => ('spec' in content ? content.spec.commonName : []));
  expect(new Set(users)).toEqual(
    new Set(['system:node:w1', 'system:kube-proxy', 'garboard:routes', 'garboard:policy', 'garboard:host:w1']),
  );
});

test('every file with a key is for root alone', () => {
  const secret = filesOf(controlPlane).filter(({ path }) =>
    /kubernetes\/.*(\.key|\.pem|\.conf|encryption\.yaml)$/.test(path),
  );
  expect(new Set(secret.map(({ mode }) => mode))).toEqual(new Set([0o600]));
});

// Only keys or roles that this site lacks bring the others.
const UNITS = UNIT_NAMES.filter(
  (name) =>
    !/-(trust|names|firewall|etcd-health|lb|vip|metrics|facts|serve|agent|nfs|glusterfs|mounts|volumes|rules|allocator|vrrp|speaker)$/.test(
      name,
    ),
);

// That one only stands for a timer, and names no file.
const READERS = UNITS.filter((name) => name !== 'garboard-backup');

test.each(READERS)('every configuration file and key that %s names is among its inputs', (name) => {
  const host = renderHost(cluster, controlPlane);
  const named = textOf(host, `/etc/systemd/system/${name}.service`).match(/\/(etc|opt|usr\/local)\/[\w./-]+/g) ?? [];
  const inputs = host.units.find((unit) => unit.name === name)?.inputs ?? [];
  // The one-use file is outside drift detection on purpose.
  expect(inputs).toEqual(expect.arrayContaining(named.filter((path) => !path.endsWith('etcd-bootstrap.env'))));
  expect(named).not.toEqual([]);
});

test.each([
  ['1.32.0', 'v1beta1', false],
  ['1.33.0', 'v1beta1', false],
  ['1.34.0', 'v1', false],
  ['1.35.0', 'v1', true],
  ['1.36.0', 'v1', true],
  ['1.37.0', 'v1', true],
])('Kubernetes %s renders with authentication %s', (kubernetes, api, mustAllowCgroupV1) => {
  const render = (cgroupV2: boolean) =>
    renderHost(clusterWith({ versions: { kubernetes } }), { ...controlPlane, cgroupV2 });
  const host = render(false);
  expect(host.units.map(({ name }) => name)).toEqual(UNITS);
  expect([...host.files.keys()]).toContain(`/opt/garboard/kubernetes/${kubernetes}/kubelet`);
  expect(JSON.stringify([...host.files])).not.toContain('undefined');
  expect(textOf(host, '/etc/kubernetes/authentication.yaml')).toContain(`apiserver.config.k8s.io/${api}\n`);
  expect(textOf(host, '/etc/kubernetes/kubelet-config.yaml').includes('failCgroupV1: false')).toBe(mustAllowCgroupV1);
  expect(textOf(render(true), '/etc/kubernetes/kubelet-config.yaml')).not.toContain('failCgroupV1');
});

test('an arm64 host gets only arm64 binaries and images', () => {
  const files = filesOf({ ...controlPlane, arch: 'arm64' });
  const architectures = files.flatMap(({ content }) => (content.kind === 'artifact' ? content.ref.arch : []));
  expect(new Set(architectures)).toEqual(new Set(['arm64']));
});

test('a control-plane host that is a worker too registers without the taint', () => {
  const host = renderHost(cluster, { ...controlPlane, roles: ['control-plane', 'worker'] });
  expect(textOf(host, '/etc/kubernetes/kubelet-config.yaml')).not.toContain('registerWithTaints');
});

test.each([
  ['the name of the site', { name: 'renamed' }, []],
  ['the API servers', { apiServers: cluster.apiServers.slice(1) }, ['garboard-haproxy']],
  ['the names of the API', { api: { ...cluster.api, extraNames: ['k8s.example.com'] } }, ['kube-apiserver']],
  ['the etcd CA', { keys: { ...cluster.keys, etcd: 'new' } }, ['etcd', 'kube-apiserver']],
  ['the encryption key', { keys: { ...cluster.keys, encryption: 'new' } }, ['kube-apiserver']],
  ['the version of etcd', { versions: { ...cluster.versions, etcd: '3.6.99' } }, ['etcd']],
  ['the version of runc', { versions: { ...cluster.versions, runc: '1.9.0' } }, []],
])('a change to %s touches only the units that read it', (_what, change, expected) => {
  const before = renderHost(cluster, controlPlane).units;
  const after = renderHost({ ...cluster, ...change }, controlPlane).units;
  expect(after.filter(({ digest }, at) => digest !== before[at].digest).map(({ name }) => name)).toEqual(expected);
});

test('the Node policy lists 5,000 long names within the size limit of an expression', () => {
  const names = Array.from({ length: 5000 }, (_, index) => String(index).padStart(63, 'n'));
  const { variables, validations } = renderNodePolicy(names)[0].spec as Record<string, { expression: string }[]>;
  expect(variables.flatMap(({ expression }) => JSON.parse(expression))).toEqual(names);
  expect(Math.max(...variables.map(({ expression }) => expression.length))).toBeLessThan(100_000);
  expect(validations[0].expression.split(' || ')).toHaveLength(variables.length);
});

test('CoreDNS forwards nowhere when the hosts name no server', () => {
  const objects = renderCoreDns({ version: '1.12.1', address: '10.96.0.10', replicas: 1, upstreams: [] });
  expect(objects.find(({ kind }) => kind === 'ConfigMap')?.data).toEqual({
    Corefile: expect.not.stringMatching(/forward|loop/),
  });
});
