import { expect, test } from 'vitest';
import { loadSite } from '../../../src/site/load/load.ts';
import { causes, HEAD, report, SITE, write } from './helpers.ts';

test('the error carries a code, exit 3 and its problems as data', async () => {
  const [file] = write(`${SITE}netwrok: {}`);
  await expect(loadSite([file], {})).rejects.toMatchObject({
    code: 'invalid-site',
    exitCode: 3,
    message: 'the site has 1 problem',
    problems: [
      { file, line: 8, column: 1, path: 'netwrok', message: 'unknown key "netwrok"', fix: 'Did you mean network?' },
    ],
  });
});

test('bad values and rules across values are reported together', async () => {
  expect(
    await report(`apiVersion: garboard/v1
kind: Site
versions: { kubernetes: 1.30 }
network: { pods: 10.96.0.0/23, bakend: vxlan }
hosts:
  - { name: a, ip: 192.0.2.1, roles: [etcd, worker] }
  - { name: b, ip: 192.0.2.1, roles: [etcd, worker] }
  - { name: a, ip: 192.0.2.300, roles: [worker] }`),
  ).toMatchInlineSnapshot(`
    "site.yaml:1:1: name: the required key name is missing
      fix: Add it, as in name: prod.
    site.yaml:3:13: versions.kubernetes: YAML reads 1.30 as the number 1.3, not as a version
      fix: Write all three numbers, as in kubernetes: 1.34.3.
    site.yaml:4:12: network.pods: the pod range 10.96.0.0/23 overlaps the default Service range 10.96.0.0/12
      fix: Choose network.pods and network.services that share no address.
    site.yaml:4:12: network.pods: the pod range 10.96.0.0/23 has a /24 for 2 of the site's 3 Nodes
      fix: Set network.pods to a /22 or a wider range, or raise network.nodePrefix.
    site.yaml:4:32: network.bakend: unknown key "bakend"
      fix: Did you mean backend?
    site.yaml:5:1: hosts: no host has the control-plane role
      fix: Give it to one host, or to three for high availability.
    site.yaml:7:16: hosts[b].ip: the address 192.0.2.1 is also used by a (site.yaml:6)
      fix: Give each host its own address.
    site.yaml:7:31: hosts[b].roles: 2 hosts have the etcd role (a and b)
      fix: Give it to 1, 3 or 5 hosts: 3 survive the loss of one, and 5 the loss of two.
    site.yaml:8:7: hosts[a].name: the name "a" is already used at line 6
      fix: Give each host its own name.
    site.yaml:8:16: hosts[2].ip: "192.0.2.300" is not an IPv4 address
      fix: Write four numbers from 0 to 255, with no leading zeros, port or prefix length, as in 192.0.2.11."
  `);
});

test('each bad value has its cause and its fix', async () => {
  expect(
    await report(`apiVersion: v1
kind: Site
name: my_site
versions: { kubernetes: 1.31.0, etcd: "3.6", pause: 3.10 }
artifacts: { source: bundle, mirror: "https://me:secret@mirror.example.com", imageMirror: mirror.example.com }
ssh: { user: -oProxyCommand=x, port: 22.5, configFile: ~ops/config, identityFile: "" }
network: { pods: 10.244.1.0/16, services: 10.0.0.0/8, driver: cilium, backend: hostgw }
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
  -`),
  ).toMatchInlineSnapshot(`
    "site.yaml:1:1: apiVersion: unknown apiVersion "v1"
      fix: Use garboard/v1.
    site.yaml:3:1: name: "my_site" is not a valid site name
      fix: Use at most 63 letters, digits and hyphens, with a letter or digit at each end.
    site.yaml:4:13: versions.kubernetes: this release of garboard does not support Kubernetes 1.31.0
      fix: Name a patch release of Kubernetes 1.32 to 1.37, as in 1.34.3.
    site.yaml:4:33: versions.etcd: "3.6" is not a full version
      fix: Write three numbers, as x.y.z.
    site.yaml:4:46: versions.pause: YAML reads 3.10 as the number 3.1, not as a version
      fix: Quote it: "3.10".
    site.yaml:5:14: artifacts.source: the source bundle needs a file
      fix: Add it, as in bundle: ./prod.bundle.
    site.yaml:5:30: artifacts.mirror: the URL holds credentials
      fix: Remove them. A registry's login goes under registries.
    site.yaml:5:78: artifacts.imageMirror: this is not an http or https URL
      fix: Write it as in https://mirror.example.com/files.
    site.yaml:6:8: ssh.user: "-oProxyCommand=x" is not a valid SSH user
      fix: Use only letters, digits and the characters . _ @ -, and do not start with a hyphen.
    site.yaml:6:32: ssh.port: "22.5" is not a port
      fix: Use a whole number from 1 to 65535.
    site.yaml:6:44: ssh.configFile: a path may start with ~/, but not with ~name
      fix: Write it in full.
    site.yaml:6:69: ssh.identityFile: the value is empty
      fix: Give it a value.
    site.yaml:7:12: network.pods: 10.244.1.0/16 has host bits set
      fix: Write 10.244.0.0/16.
    site.yaml:7:33: network.services: 10.0.0.0/8 is too wide: the API server needs a Service range no wider than /12
      fix: Use a /12 or a narrower range.
    site.yaml:7:55: network.driver: unknown driver "cilium"
      fix: Use builtin, flannel, calico or none.
    site.yaml:7:71: network.backend: unknown backend "hostgw"
      fix: Did you mean host-gw?
    site.yaml:8:20: api.address: "https://k8s.example.com" is neither an IP address nor a DNS name
      fix: Write the address or name alone, with no scheme or port, as in k8s.example.com.
    site.yaml:8:69: api.extraNames[0]: "010.1.1.1" is not an IPv4 address
      fix: Write four numbers from 0 to 255, with no leading zeros, port or prefix length, as in 192.0.2.11.
    site.yaml:8:80: api.extraNames[1]: other machines cannot reach a host at fe80::1
      fix: Use an address that your network routes.
    site.yaml:9:13: timeouts.wait: "soon" is not a duration
      fix: Write a number of seconds, or as in 90s, 5m or 1h: more than zero, and at most 24h.
    site.yaml:11:3: components.kube-apiserver: unknown key "kube-apiserver"
      fix: Did you mean apiServer?
    site.yaml:13:13: components.etcd.args.initial-cluster-state: garboard owns this flag: membership follows the etcd role
      fix: Remove it.
    site.yaml:13:41: components.etcd.args.--debug: "--debug" is not a flag name
      fix: Write the name with no leading dashes and its value after a colon, as in v: 2.
    site.yaml:13:56: components.etcd.args.x: the value holds a line break or another control character
      fix: Write it on one line. A folded block needs >- to drop its last line break.
    site.yaml:13:67: components.etcd.args.y: this must be a single value
      fix: Write one value, quoted if it holds { [ or ": ".
    site.yaml:13:75: components.etcd.args.z: this flag has no value
      fix: Write true for a switch, or "" for empty text.
    site.yaml:15:13: components.apiServer.args.secure-port: garboard owns this flag: every Node's balancer connects to this port
      fix: Remove it, and set api.port.
    site.yaml:17:5: components.kubelet.args: this must be a map of keys
      fix: Write key: value lines, indented alike.
    site.yaml:18:1: proxy: no proxy is named
      fix: Set http, https or both.
    site.yaml:21:7: hosts[a-].name: "a-" is not a valid Node name
      fix: Use at most 63 letters, digits, hyphens and dots, with a letter or digit at each end.
    site.yaml:21:17: hosts[a-].ip: other machines cannot reach a host at 127.0.0.1
      fix: Use an address that your network routes.
    site.yaml:21:40: hosts[a-].roles[0]: unknown role "nsf"
      fix: Did you mean nfs?
    site.yaml:21:45: hosts[a-].roles[1]: unknown role "master"
      fix: Use control-plane, etcd, worker, lb, nfs, glusterfs or glusterfs-registry.
    site.yaml:22:31: hosts[b].roles: this must be a list
      fix: Write [a, b], or start each item with "- ".
    site.yaml:22:53: hosts[b].ssh.address: "b; id" is not a valid SSH address
      fix: Use only letters, digits and the characters . _ : -, and do not start with a hyphen.
    site.yaml:23:5: hosts[c].ip: the required key ip is missing
      fix: Add it, as in ip: 192.0.2.11.
    site.yaml:23:16: hosts[c].roles: the list is empty
      fix: List at least one, as in roles: [control-plane, etcd, worker].
    site.yaml:23:27: hosts[c].colour: unknown key "colour"
      fix: Remove it, or move it. Here a key may be name, ip, secondaryIp, externalIp, domain, roles, ssh, join, kubectl, group, zone, region, labels, staticLabels, taints, reserved, edits, joinAddresses, disks or etcdCertificate.
    site.yaml:24:5: hosts[3].name: this host has no name
      fix: Give it one, as in name: w1.
    site.yaml:25:4: hosts[4]: this item of the list is empty
      fix: Remove it."
  `);
});

test.each([
  [
    'network: { pods: 10.0.0.0/7 }',
    '8:12: network.pods: 10.0.0.0/7 is too wide: the controller manager refuses a pod range wider than /8',
  ],
  [
    'network: { pods: 10.1.0.0/25 }',
    "8:12: network.pods: the pod range 10.1.0.0/25 has a /24 for 0 of the site's 2 Nodes",
  ],
  [
    'network: { pods: 10.1.0.0/24 }',
    "8:12: network.pods: the pod range 10.1.0.0/24 has a /24 for 1 of the site's 2 Nodes",
  ],
  [
    'network: { services: 10.1.0.0/29 }',
    '8:12: network.services: 10.1.0.0/29 is too small: cluster DNS takes the tenth address',
  ],
  [
    'network: { services: 10.244.8.0/24 }',
    '8:12: network.services: the Service range 10.244.8.0/24 overlaps the default pod range 10.244.0.0/16',
  ],
  [
    'network: { pods: 192.0.0.0/16 }',
    "8:12: network.pods: the pod range 192.0.0.0/16 holds 192.0.2.11 (cp1) and 1 more of the site's addresses",
  ],
  [
    'api: { address: 10.96.0.5 }',
    '8:8: api.address: the default Service range 10.96.0.0/12 holds 10.96.0.5 (api.address)',
  ],
  ['api: { port: 10259 }', '8:8: api.port: port 10259 is taken by kube-scheduler'],
  [
    'artifacts: { source: packages, mirror: "http://m.example.com" }',
    '8:32: artifacts.mirror: a mirror does nothing when artifacts.source is packages',
  ],
  [
    '  - { name: w2, ip: 10.244.0.9, roles: [worker] }',
    '8:17: hosts[w2].ip: the default pod range 10.244.0.0/16 holds 10.244.0.9 (w2)',
  ],
  [
    '  - { name: w2, ip: 192.0.2.22, externalIp: 192.0.2.21, roles: [worker] }',
    '8:33: hosts[w2].externalIp: the address 192.0.2.21 is also used by w1 (site.yaml:7)',
  ],
  [
    '  - { name: w2, ip: 192.0.2.22, roles: [worker], ssh: { address: 192.0.2.21 } }',
    '8:57: hosts[w2].ssh.address: the SSH target 192.0.2.21 port 22 is also used by w1 (site.yaml:7)',
  ],
  ['  - { name: e2, ip: 192.0.2.22, roles: [etcd] }', '8:33: hosts[e2].roles: 2 hosts have the etcd role (cp1 and e2)'],
  ['name: again', '8:1: name: the key "name" is already set at line 3'],
  ['Name: again', '8:1: name: the key "name" is already set at line 3'],
])('%s is one problem', async (line, cause) => {
  expect(await causes(SITE + line)).toEqual([`site.yaml:${cause}`]);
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
      expect.stringContaining(`${flag}: Kubernetes ${minor} dropped this flag`),
    ]);
});

test('a pin that the Kubernetes minor cannot use is reported at the pin', async () => {
  const [cause] = await causes([SITE, 'versions: { etcd: 3.4.0 }']);
  expect(cause).toMatch(/^env\/over.yaml:1:13: versions.etcd: Kubernetes 1.34 does not support etcd 3.4.0;/);
});

test.each([
  [
    'a misspelled required key',
    SITE.replace('roles: [control', 'rolse: [control'),
    '6:34: hosts[cp1].rolse: unknown key "rolse"',
  ],
  [
    'a misspelled role',
    SITE.replace('control-plane', 'controlplane'),
    '6:42: hosts[cp1].roles[0]: unknown role "controlplane"',
  ],
  ['a misspelled section', SITE.replace('hosts', 'host'), '5:1: host: unknown key "host"'],
  ['no hosts', `${HEAD}hosts: []`, '5:1: hosts: the list is empty'],
  ['an unset name', SITE.replace('name: cp1', 'name: "${N}"'), '6:7: hosts[0].name: the variable N is not set'],
  [
    'a bad range whose default would hold a host',
    `${SITE.replace('192.0.2.21', '10.244.0.1')}network: { pods: x }`,
    '8:12: network.pods: "x" is not an IP range',
  ],
  [
    'a bad port beside a shared SSH address',
    `${SITE}  - { name: w2, ip: 192.0.2.22, roles: [worker], ssh: { address: 192.0.2.21, port: x } }`,
    '8:78: hosts[w2].ssh.port: "x" is not a port',
  ],
  [
    'a merge key',
    `${SITE.replace('- { name: w1', '- &w { name: w1')}  - { <<: *w, name: w2 }`,
    '8:7: hosts[w2]: merge keys (<<) are not supported',
  ],
  [
    'a bad value under an anchor',
    SITE.replace('etcd] }', 'etcd], ssh: &s { port: x } }').replace('worker] }', 'worker], ssh: *s }'),
    '6:74: hosts[cp1].ssh.port: "x" is not a port',
  ],
])('%s has no follow-on problems', async (_, text, cause) => {
  expect(await causes(text)).toEqual([`site.yaml:${cause}`]);
});
