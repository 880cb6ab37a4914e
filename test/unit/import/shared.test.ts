import { describe, expect, test } from 'vitest';
import { importSite, closingLineOf } from '../../../src/import/import-site.ts';
import { openShiftFiles, promenadeFiles } from '../../lab/sources.ts';
import { naming, problem, transcriptOf } from '../site/wording.ts';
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
    expect(yaml).toContain(closingLineOf(format));
  });

  test('the wording of the report is as reviewed', async () => {
    const { said } = await imported(format, FIXTURES[format]);
    await expect(`${said}\n`).toMatchFileSnapshot(`golden/${format}-report.txt`);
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
    expect(await refusal(format, { ...files, [name]: binary })).toEqual(
      problem(`${name}:1:${format === 'openshift' || format === 'kolla' ? 1 : 5}`, 'UTF-8'),
    );
  });
});

test('an unknown format is refused with the known ones', async () => {
  await expect(importSite('kops', ['.'])).rejects.toMatchObject({
    exitCode: 3,
    message: naming('"kops"'),
    fix: naming('openshift', 'kolla', 'promenade', 'magnum', 'kubespray', 'k0sctl', 'rke'),
  });
});

test('a missing file is named', async () => {
  await expect(importSite('rke', ['nowhere.yml'])).rejects.toMatchObject({
    code: 'invalid-import',
    message: problem('nowhere.yml'),
  });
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
  [rke({}, { address: '10.43.0.7' }), 'SERVICE_RANGE', naming('10.43.0.0/16', '10.43.0.7')],
  [
    rke({ services: { 'kube-controller': { cluster_cidr: '10.43.0.0/17' } } }),
    'SERVICE_RANGE',
    naming('10.43.0.0/16', '10.43.0.0/17'),
  ],
  [
    rke({ services: { 'kube-controller': { cluster_cidr: '10.1.0.0/25' } } }),
    'POD_RANGE',
    naming('10.1.0.0/25', '/24'),
  ],
  [rke({ services: { 'kube-controller': { cluster_cidr: 'all' } } }), 'POD_RANGE', naming('"all"')],
] as const)('%#: a range that cannot be used becomes a variable', async ([files, name, cause]) => {
  const { names, lines } = await imported('rke', files);
  expect(names).toEqual([name]);
  expect(lines).toContainEqual(cause);
});

test('IPv6 hosts get variables for ranges of their own family', async () => {
  const values = { POD_RANGE: 'fd00:1::/56', SERVICE_RANGE: 'fd00:2::/112' };
  const { variables, hosts } = await imported('rke', rke({}, { address: '2001:db8::1' }), values);
  expect(variables.map(({ meaning }) => meaning)).toEqual([
    expect.stringMatching(/pods.*: IPv6$/),
    expect.stringMatching(/Services.*: IPv6$/),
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
  expect(await saidOf('kube_vip_enabled=true\nkube_vip_controlplane_enabled=true\nkube_vip_address=192.0.2.9')).toMatch(
    /^changed kube_vip_address -> api.address: .*\blb\b/m,
  );
  expect(await saidOf("loadbalancer_apiserver={'address': '192.0.2.9'}")).toMatch(
    /^changed loadbalancer_apiserver.address -> api.address: .*kubeconfig/m,
  );
});

test("a group's name in a list of hosts is pointed out", async () => {
  const hosts = '[kube_control_plane]\na\n[etcd]\nkube_control_plane\n[kube_node]\nb\n[b]\nb';
  const { lines } = await imported('kubespray', { hosts });
  expect(lines.filter((line) => line.includes('[GROUP:children]'))).toEqual([problem('changed kube_control_plane')]);
});

test('two hosts that a variable gives one name are refused with both lines', async () => {
  const hosts = '[kube_control_plane]\na kube_override_hostname=x\nb kube_override_hostname=x';
  expect(await refusal('kubespray', { hosts })).toEqual(
    problem('hosts:3:1', 'kube_override_hostname', '"x"', 'line 2'),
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
    problem('dropped patches'),
    problem('dropped ansible_user', 'again'),
    problem('dropped group_vars/all/vault.yml', 'Ansible Vault'),
    problem('dropped group_vars/nobody.yml', 'group', 'host'),
    'dropped own',
    problem('dropped upstream_dns_servers', 'single'),
  ]);
});

const BAD_INVENTORIES = [
  ['[a b]', problem('hosts:1:1', 'section')],
  ['[a:kids]', problem('hosts:1:1', 'section', 'kids')],
  ['[a:vars]\nx=1', problem('hosts:1:1', 'group a')],
  ['[a:children]\nb', problem('hosts:2:1', 'group b', ' a')],
  ['[a]\n[a:vars]\nhush', problem('hosts:3:1', 'name=value')],
  ['h x=1 hush', problem('hosts:1:1', '3', 'name=value')],
  ['h x="hush', problem('hosts:1:1', 'quote')],
  ['h[01:100]', problem('hosts:1:1', 'range', '"[01:100]"', 'zeros')],
  ['h[c:a]', problem('hosts:1:1', 'range', '"[c:a]"')],
  ['h[1:3:0]', problem('hosts:1:1', 'range', '"[1:3:0]"')],
  ['h[1:3', problem('hosts:1:1', 'range', ']')],
  ['[a:children]\nb\n[b:children]\na', problem('hosts:1:1', 'cycle', 'parent', 'a, b, a')],
  ['#!/usr/bin/env python3\nprint(1)', problem('hosts', 'script')],
  ['all:\n  vars:\n    a:\u00a0b', problem('hosts:2:3', 'U+00A0')],
  ['plugin: aws_ec2', problem('hosts', 'plugin')],
  ['all:\n  hosts:\n    h: [1]', problem('hosts:3:5', 'map')],
  ['all:\n  vars:\n    a: {{ b }}', problem('hosts:3:9', 'key')],
];

test.for(BAD_INVENTORIES)('the inventory %j is refused', async ([hosts, cause]) => {
  const message = await refusal('kubespray', { hosts });
  expect(message).toEqual(cause);
  expect(message).not.toContain('hush');
});

test('the wording of a bad inventory is as reviewed', async () => {
  const transcript = await transcriptOf(BAD_INVENTORIES, async ([hosts]) => [
    hosts,
    await refusal('kubespray', { hosts }),
  ]);
  await expect(transcript).toMatchFileSnapshot('golden/inventory-refusals.txt');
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
