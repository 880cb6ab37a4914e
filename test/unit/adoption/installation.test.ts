import { expect, test } from 'vitest';
import { filesNamedBy, withFiles } from '../../../src/host/installation-files.ts';
import { parseInstallation } from '../../../src/host/installation.ts';
import { Budget } from '../../../src/import/core/limits.ts';
import { Report } from '../../../src/import/core/report.ts';
import { describeCluster } from '../../../src/import/kubeadm/running-cluster.ts';
import { Draft } from '../../../src/import/write/draft.ts';
import { obstaclesIn } from '../../../src/plan/adoption/obstacles.ts';
import { runningVersionsOf } from '../../../src/plan/adoption/versions.ts';
import { naming } from '../site/wording.ts';

const printed = (rows: string[][]) => rows.map((row) => `${row.join('\t')}\0`).join('');
const CRI = '[plugins."io.containerd.grpc.v1.cri"]\n';
const SYSTEMD = 'containerd.runtimes.runc.options.SystemdCgroup = true\n';

/** What the scripts print on a control-plane host of kubeadm's. */
function hostWith({
  kubernetes = '1.34.3',
  kubelet = kubernetes,
  containerd = '1.7.24',
  etcd = '3.5.16',
  apiFlags = [],
  sidecars = [],
  kubeletWords = [],
  kubeletConfig = 'cgroupDriver: systemd',
  cri = SYSTEMD,
  otherPod = 'kube-vip',
  admission = 'path: beside.yaml',
} = {}) {
  const api = {
    name: 'kube-apiserver',
    image: `registry.test:5000/kube-apiserver:v${kubernetes}@sha256:1.2.3`,
    command: [
      'kube-apiserver',
      '--client-ca-file=/inside/ca.crt',
      '--admission-control-config-file=/inside/admission',
      ...apiFlags,
    ],
    volumeMounts: [{ name: 'pki', mountPath: '/inside' }],
  };
  const spec = { containers: [api, ...sidecars], volumes: [{ name: 'pki', hostPath: { path: '/srv/pki/' } }] };
  const found = parseInstallation(
    printed([
      ['manifest', '/etc/kubernetes/manifests/kube-apiserver.yaml', JSON.stringify({ spec }, null, '\t')],
      ['manifest', '/etc/kubernetes/manifests/kube-vip.yaml', `metadata: { name: ${otherPod} }`],
      ['process', 'etcd', 'etcd', `etcd Version: ${etcd}\nGo Version: go1.22.7`],
      ['variable', 'etcd', 'ETCD_INITIAL_CLUSTER=a=https://192.0.2.1:2380'],
      ['process', 'kubelet', 'kubelet', `Kubernetes v${kubelet}`],
      ...['--config', '/config.yaml', '--fail-swap-on', ...kubeletWords].map((word) => ['argument', 'kubelet', word]),
      ['process', 'containerd', 'containerd', `containerd containerd.io ${containerd} abc`],
      ['containerdConfig', `root = "/var/lib/containerd"\n${CRI}${cri}`],
      ['containerdDefaults', 'root = "/var/lib/containerd"'],
    ]),
  );
  return withFiles(
    found,
    printed([
      ['file', '/config.yaml', kubeletConfig],
      ['file', '/srv/pki/admission', admission],
    ]),
  ).installation;
}

test('a manifest with an alias that has no anchor is one more that is not understood', () => {
  expect(hostWith({ otherPod: '*absent' }).otherManifests).toEqual(hostWith().otherManifests);
});

test("flags are read from a pod, a command line and etcd's variables, with the host's paths", () => {
  const host = hostWith();
  expect(host.programs).toMatchObject({
    'kube-apiserver': { form: 'static-pod', version: '1.34.3', flags: { 'client-ca-file': '/srv/pki/ca.crt' } },
    etcd: { form: 'unit', version: '3.5.16', flags: { 'initial-cluster': 'a=https://192.0.2.1:2380' } },
    kubelet: { flags: { config: '/config.yaml', 'fail-swap-on': 'true' }, config: { cgroupDriver: 'systemd' } },
  });
  expect(Object.keys(host.programs.containerd.config)).toEqual(['plugins']);
  expect(host.otherManifests).toEqual([{ path: '/etc/kubernetes/manifests/kube-vip.yaml', usesSuperAdmin: false }]);
  expect(filesNamedBy(host)).toEqual(expect.arrayContaining(['/srv/pki/ca.key', '/srv/pki/ca-key.pem']));
  expect(obstaclesIn({ cp1: host, cp2: hostWith({ kubelet: '1.34.1' }) })).toEqual([]);
});

const runtime = (socket: string) => ({ kubeletWords: [`--container-runtime-endpoint=unix://${socket}`] });

test.for([
  ['CRI-O', runtime('/var/run/crio/crio.sock')],
  ['Docker', runtime('/var/run/cri-dockerd.sock')],
  ['cgroupfs', { cri: '' }],
  ['cgroupfs', { kubeletConfig: '{}' }],
  ['/usr/lib/cni', { cri: `${SYSTEMD}cni.bin_dir = "/usr/lib/cni"` }],
  ['Kubernetes, 1.27.3, is out of the range', { kubernetes: '1.27.3' }],
  ['etcd, 3.4.13, is out of the range', { etcd: '3.4.13' }],
  ['several minor versions of Kubernetes', { kubelet: '1.33.4' }],
  ['also runs logger', { sidecars: [{ name: 'logger', image: 'logger' }] }],
  ['--authentication-config', { apiFlags: ['--authentication-config=/a'] }],
  ['--anonymous-auth', { apiFlags: ['--anonymous-auth=False'] }],
  ['--config-dir', { kubeletWords: ['--config-dir', '/etc/kubernetes/kubelet.conf.d'] }],
  ['defines the pod etcd too', { otherPod: 'etcd' }],
  ['/inside/pod-security.yaml', { admission: 'path: /inside/pod-security.yaml' }],
  ['more than once', { apiFlags: ['--service-account-issuer=a', '--service-account-issuer=b'] }],
  ['--max-pods more than once', { kubeletWords: ['--max-pods=50', '--max-pods=200'] }],
])('a cluster is refused with "%s", once for all its hosts', ([words, traits]) => {
  const obstacles = obstaclesIn({ cp1: hostWith(traits), cp2: hostWith(traits) });
  expect(obstacles.map(({ message }) => message)).toEqual([naming(words)]);
});

test.for(['1.6.33', '1.7.24', '2.0.5', '2.1.4'])(
  'containerd %s is followed by one of its major version',
  (containerd) => {
    const host = hostWith({ containerd });
    expect(obstaclesIn({ cp1: host })).toEqual([]);
    expect(runningVersionsOf([host.programs], '1.34.3').containerd[0]).toBe(containerd[0]);
  },
);

test('a scheduler that listens only on ::1 is refused with its cure', () => {
  const host = hostWith();
  const at = (address: string) => {
    const scheduler = { ...host.programs['kube-apiserver'], source: 'a.yaml', flags: { 'bind-address': address } };
    return obstaclesIn({ cp1: { ...host, programs: { ...host.programs, 'kube-scheduler': scheduler } } });
  };
  expect(at('::1').map(({ fix }) => fix)).toEqual([naming('a.yaml', '--bind-address=127.0.0.1')]);
  expect(at('::')).toEqual([]);
});

/** What `adopt` makes of one control-plane host, whose taint has that effect. */
function described(effect: string, traits = {}) {
  const draft = new Draft(new Report(), new Budget());
  const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect }];
  const node = { metadata: { name: 'cp1', labels: {} }, spec: { taints }, status: { addresses: [] } };
  const hosts = [{ name: 'cp1', ip: '192.0.2.1', address: 'cp1', node, reading: { installation: hostWith(traits) } }];
  const found = { hosts, configMaps: [], services: [], deployments: [], daemonSets: [] };
  const [{ roles }] = describeCluster(draft, found, { address: 'cp1' });
  return { draft, roles: roles.map(({ role }) => role), report: draft.report.close('none') };
}

test('a control-plane Node that only prefers to have no pods is a worker too', () => {
  expect(described('NoSchedule').roles).not.toContain('worker');
  const { roles, report } = described('PreferNoSchedule');
  expect(roles).toContain('worker');
  expect(report).toContainEqual(expect.objectContaining({ outcome: 'changed', why: naming('PreferNoSchedule') }));
});

test('of repeated flags, only a list is joined', () => {
  const apiFlags = ['--v=2', '--v=4', '--api-audiences=a', '--api-audiences=b'];
  const { draft } = described('NoSchedule', { apiFlags });
  const textOf = (flag: string) => draft.textAt(['components', 'apiServer', 'args', flag]);
  expect([textOf('v'), textOf('api-audiences')]).toEqual([undefined, 'a,b']);
  expect(obstaclesIn({ cp1: hostWith({ apiFlags }) }).map(({ message }) => message)).toEqual([naming('--v more')]);
});
