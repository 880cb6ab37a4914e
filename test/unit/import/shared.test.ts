import { describe, expect, test } from 'vitest';
import { importSite } from '../../../src/import/import-site.ts';
import { openShiftFiles, promenadeFiles } from '../../lab/sources.ts';
import { FIXTURES } from './fixtures.ts';
import { imported, refusal } from './helpers.ts';

const rke = (rest: object, node = {}) => ({
  'cluster.yml': JSON.stringify({
    nodes: [{ address: '192.0.2.1', role: ['controlplane', 'etcd'], ...node }],
    ...rest,
  }),
});

describe.for(Object.keys(FIXTURES))('%s', (format) => {
  const changed = (change: (text: string) => string) =>
    Object.fromEntries(Object.entries(FIXTURES[format]).map(([name, text]) => [name, change(text)]));

  test('no secret is in the site file or the report', async () => {
    const { yaml, report, variables } = await imported(format, FIXTURES[format]);
    expect(JSON.stringify([yaml, report, variables])).not.toMatch(/hush|[\uFDD0\uFDD1]/);
    expect(yaml).toContain('does not take over one that is running');
  });

  test('a BOM, CRLF, trailing spaces and comments change nothing', async () => {
    const clean = await imported(format, FIXTURES[format]);
    const saved = await imported(
      format,
      changed((text) => `\uFEFF# Saved\n\n${text}`.replaceAll('\n', ' \t\r\n')),
    );
    expect([saved.yaml, saved.lines]).toEqual([clean.yaml, clean.lines]);
  });

  test('a binary file is refused', async () => {
    const files = changed((text) => text);
    const [name] = Object.keys(files).filter((each) => each !== '.env');
    const binary = new Uint8Array([0x7f, 0x45, 0x4c, 0x46, 0, 0xff, 0xfe, 10, 0]);
    expect(await refusal(format, { ...files, [name]: binary })).toBe(
      `${name}:1:${format === 'openshift' || format === 'kolla' ? 1 : 5}: the file is not UTF-8 text`,
    );
  });
});

test('an unknown format is refused with the known ones', async () => {
  await expect(importSite('kops', ['.'])).rejects.toMatchObject({
    exitCode: 3,
    message: 'unknown format "kops"',
    fix: 'Use openshift, kolla, promenade, magnum, kubespray, k0sctl or rke.',
  });
});

test('a missing file is named', async () => {
  await expect(importSite('rke', ['nowhere.yml'])).rejects.toThrow('nowhere.yml: there is no such file');
});

test("the source's text stays text in the site file", async () => {
  const text = '${HOME} $${x} "a": [b] #c';
  const { site, names } = await imported(
    'rke',
    rke({ services: { 'kube-api': { extra_args: { 'api-audiences': text } } } }),
  );
  expect([site.components.apiServer.args['api-audiences'], names]).toEqual([text, []]);
});

test('a comment after a variable is no part of it, unless it is in quotes', async () => {
  const { site } = await imported('kubespray', {
    hosts: `[kube_control_plane]\na\n[all:vars]\nansible_user=ops  # it's me\nkube_version='v1.33.1' ; old
kube_kubeadm_apiserver_extra_args={"profiling": false, "api-audiences": "a #b"}`,
  });
  expect([site.ssh.user, site.versions.kubernetes]).toEqual(['ops', '1.33.1']);
  expect(site.components.apiServer.args).toEqual({ profiling: 'false', 'api-audiences': 'a #b' });
});

test.for(['Caf\u00e9 Un', 'Cafe\u0301 Un'])('the name %s keeps its letters', async (name) => {
  expect((await imported('rke', rke({ cluster_name: name }))).site.name).toBe('cafe-un');
});

test('keys that objects inherit are keys like any other', async () => {
  const { hosts, said } = await imported(
    'rke',
    rke({ constructor: 1 }, { labels: { toString: 'a', constructor: 'b' } }),
  );
  expect(Object.entries(hosts['192.0.2.1'].labels)).toEqual([
    ['toString', 'a'],
    ['constructor', 'b'],
  ]);
  expect(said).toContain('dropped constructor');
});

test.for([
  [rke({}, { address: '10.43.0.7' }), 'SERVICE_RANGE', "10.43.0.0/16 holds the site's own address 10.43.0.7"],
  [rke({ services: { 'kube-controller': { cluster_cidr: '10.43.0.0/17' } } }), 'SERVICE_RANGE', 'overlaps'],
  [rke({ services: { 'kube-controller': { cluster_cidr: '10.1.0.0/25' } } }), 'POD_RANGE', 'has a /24 for 0 of'],
  [rke({ services: { 'kube-controller': { cluster_cidr: 'all' } } }), 'POD_RANGE', '"all" is not an IP range'],
] as const)('%#: a range that cannot be used becomes a variable', async ([files, name, cause]) => {
  const { names, said } = await imported('rke', files);
  expect(names).toEqual([name]);
  expect(said).toContain(cause);
});

test('IPv6 hosts get variables for ranges of their own family', async () => {
  const values = { POD_RANGE: 'fd00:1::/56', SERVICE_RANGE: 'fd00:2::/112' };
  const { variables, hosts } = await imported('rke', rke({}, { address: '2001:db8::1' }), values);
  expect(variables.map(({ meaning }) => meaning)).toEqual([
    'a free range for pods: IPv6',
    'a free range for Services: IPv6',
  ]);
  expect(Object.keys(hosts)).toEqual(['2001-db8-1']);
});

test('hosts whose names give one variable get one each, and so do differing passwords', async () => {
  const hosts =
    '[kube_control_plane]\na-1 ansible_become_pass=x\n[kube_node]\na.1 ansible_become_pass=y\nb ansible_become_pass=x';
  const { names } = await imported('kubespray', { hosts });
  expect(names).toEqual(['A_1_IP', 'SUDO_PASSWORD', 'A_1_IP__2', 'SUDO_PASSWORD__2', 'B_IP']);
});

test("the API's address comes with a warning, since the old cluster has it", async () => {
  const saidOf = async (vars: string) =>
    (await imported('kubespray', { hosts: `[kube_control_plane]\n192.0.2.1\n[all:vars]\n${vars}` })).said;
  expect(
    await saidOf('kube_vip_enabled=true\nkube_vip_controlplane_enabled=true\nkube_vip_address=192.0.2.9'),
  ).toContain('changed kube_vip_address -> api.address: the lb hosts will take it');
  expect(await saidOf("loadbalancer_apiserver={'address': '192.0.2.9'}")).toContain(
    'changed loadbalancer_apiserver.address -> api.address: it goes into the kubeconfig',
  );
});

test("a group's name in a list of hosts is pointed out", async () => {
  const hosts = '[kube_control_plane]\na\n[etcd]\nkube_control_plane\n[kube_node]\nb\n[b]\nb';
  const { lines } = await imported('kubespray', { hosts });
  expect(lines.filter((line) => line.includes('[GROUP:children]'))).toEqual([
    expect.stringContaining('changed kube_control_plane: it is read as a host'),
  ]);
});

test('two hosts that a variable gives one name are refused with both lines', async () => {
  const hosts = '[kube_control_plane]\na kube_override_hostname=x\nb kube_override_hostname=x';
  expect(await refusal('kubespray', { hosts })).toBe(
    'hosts:3:1: kube_override_hostname gives the name "x" to a second host; the first is at line 2',
  );
});

test("Kubespray's switch for swap becomes an edit", async () => {
  const { site } = await imported('kubespray', { hosts: '[kube_control_plane]\na kubelet_fail_swap_on=false' });
  expect(site.nodes.edits).toMatchObject([{ key: 'failSwapOn', value: 'false' }]);
});

test('the report has the place and the count of each setting, and of what is not read', async () => {
  const { report, lines } = await imported('kubespray', {
    hosts:
      '[kube_control_plane]\na\n[kube_node]\nb[1:3] own=1\n[all:vars]\nkube_version=1.30\nupstream_dns_servers={"a": 1}',
    'group_vars/nobody.yml': 'a: 1',
    'group_vars/all/vault.yml': '$ANSIBLE_VAULT;1.1;AES256\n3132\n',
    'group_vars/all/twice.yml': 'ansible_user: a\nansible_user: b',
    'patches/a.yml': 'a: 1',
  });
  expect(report).toContainEqual({
    outcome: 'dropped',
    from: 'own',
    file: expect.stringMatching(/hosts$/),
    line: 4,
    count: 3,
  });
  expect(lines.filter((line) => line.startsWith('dropped'))).toEqual([
    'dropped patches: it is read only if you name it',
    'dropped ansible_user: the key is set again below',
    'dropped group_vars/all/vault.yml: it is encrypted with Ansible Vault',
    'dropped group_vars/nobody.yml: Ansible would read it for no group or host of this inventory',
    'dropped own',
    'dropped upstream_dns_servers: it is not a single value',
  ]);
});

test.for([
  ['[a b]', 'hosts:1:1: this is not a valid section'],
  ['[a:kids]', 'a section cannot be of the kind kids'],
  ['[a:vars]\nx=1', 'hosts:1:1: the group a has variables, but is never defined'],
  ['[a:children]\nb', 'hosts:2:1: the group b is a child of a, but is never defined'],
  ['[a]\n[a:vars]\nhush', 'hosts:3:1: this line is not name=value'],
  ['h x=1 hush', "hosts:1:1: word 3 of this host's line is not name=value"],
  ['h x="hush', 'a quote is not closed'],
  ['h[01:100]', 'both ends must be equally long'],
  ['h[c:a]', 'runs backwards'],
  ['h[1:3:0]', 'is not a range of numbers or of letters'],
  ['h[1:3', 'a range of hosts is not closed'],
  ['[a:children]\nb\n[b:children]\na', 'the groups form a cycle, each a parent of the next: a, b, a'],
  ['#!/usr/bin/env python3\nprint(1)', 'this is a script, not an inventory'],
  ['all:\n  vars:\n    a:\u00a0b', 'a no-break space (U+00A0) follows a colon'],
  ['plugin: aws_ec2', 'this configures an inventory plugin'],
  ['all:\n  hosts:\n    h: [1]', 'hosts:3:5: the variables of h are not a map'],
  ['all:\n  vars:\n    a: {{ b }}', 'a key must be a plain word'],
])('the inventory %j is refused', async ([hosts, cause]) => {
  const message = await refusal('kubespray', { hosts });
  expect(message).toContain(cause);
  expect(message).not.toContain('hush');
});

test('the sources that the lab applies are whole, and say what its tests expect', async () => {
  const promenade = await imported('promenade', {
    ...promenadeFiles(),
    '.env': 'GENESIS_IP=192.0.2.11\nWORKER_IP=192.0.2.21',
  });
  expect(promenade.names).toEqual([]);
  expect(promenade.hosts.w1).toMatchObject({
    domain: 'lab.test',
    staticLabels: { disk: 'ssd' },
    joinAddresses: ['192.0.2.11'],
  });
  const openshift = await imported('openshift', openShiftFiles({ cp1: '192.0.2.11', w1: '192.0.2.21' }));
  expect(openshift.names).toEqual([]);
  expect(openshift.hosts.w1).toMatchObject({ group: 'small', labels: { region: 'west' }, externalIp: '192.0.2.21' });
  expect(openshift.site.groups.small.edits).toMatchObject([{ key: 'maxPods', value: '66' }]);
});
