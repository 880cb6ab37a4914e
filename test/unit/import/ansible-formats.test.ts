import { describe, expect, test } from 'vitest';
import { problem, transcriptOf } from '../site/wording.ts';
import { KOLLA, KUBESPRAY, OPENSHIFT } from './fixtures.ts';
import { imported, refusal } from './helpers.ts';

const SMALL = '[masters]\nm ansible_host=192.0.2.1\n[etcd]\nm\n';
const openshift = (more: string) => imported('openshift', { hosts: `${SMALL}${more}\n` });

describe('openshift', async () => {
  const { site, hosts, roles, names, lines, said } = await imported('openshift', OPENSHIFT);

  test('groups become roles, and a master takes pods only if it is schedulable', () => {
    expect(roles).toEqual({
      'files.shop.test': 'nfs',
      'front.shop.test': 'lb',
      'm1.shop.test': 'control-plane etcd',
      'm2.shop.test': 'control-plane etcd',
      'm3.shop.test': 'control-plane etcd worker',
      'n1.shop.test': 'worker',
      'n2.shop.test': 'worker',
    });
    expect(hosts['n2.shop.test'].taints).toEqual(['unschedulable=true:NoSchedule']);
  });

  test('a host whose groups give it no role is left out, and the report says so', async () => {
    const result = await openshift('[mail]\npost ansible_host=192.0.2.9');
    expect(result.roles).not.toHaveProperty('post');
    expect(result.lines).toContainEqual(problem('dropped post', 'role'));
  });

  test('what the inventory leaves open, and each secret, is a variable', () => {
    expect(names.toSorted()).toEqual([
      'API_ADDRESS',
      ...['FILES', 'M1', 'M2', 'M3'].map((host) => `${host}_SHOP_TEST_IP`),
      'REGISTRY_PASSWORD',
      'SITE_HTTP_PROXY',
      'SUDO_PASSWORD',
    ]);
  });

  test('SSH reaches each host as Ansible did', () => {
    expect(site.ssh).toMatchObject({ user: 'deploy', bastion: 'jump@gate.shop.test:2200' });
    expect(hosts['n1.shop.test']).toMatchObject({ ip: '192.0.2.21', externalIp: '203.0.113.21' });
    expect(hosts['n1.shop.test'].ssh).toEqual({ address: 'n1.shop.test', port: 2222 });
    expect(hosts['n2.shop.test']).toEqual(expect.objectContaining({ ip: '192.0.2.22', ssh: {} }));
    expect(said).toContain('dropped ansible_ssh_common_args ServerAliveInterval');
  });

  test('the edits of a node group are played in order', () => {
    expect(site.groups.big).toEqual({
      labels: { 'node-role.kubernetes.io/compute': 'true', size: 'big' },
      edits: [
        expect.objectContaining({ key: 'maxPods', value: '180' }),
        expect.objectContaining({
          key: 'evictionHard',
          value: { 'memory.available': '300Mi', 'nodefs.available': '5%' },
        }),
      ],
    });
    expect(hosts['n1.shop.test'].group).toBe('big');
    expect(said).toMatch(/^dropped .*kubeletArguments.network-plugin/m);
    expect(said).toMatch(/^dropped .*volumeConfig.localQuota.perFSGroup/m);
    expect(hosts['n2.shop.test']).toMatchObject({
      labels: { region: 'infra', rack: '1.10' },
      edits: [{ key: 'imageGCHighThresholdPercent', value: '90' }],
    });
  });

  test('network, API, firewall, proxy and registry carry over', () => {
    expect(site).toMatchObject({
      versions: { kubernetes: '1.37.4' },
      network: { pods: '10.64.0.0/14', services: '172.30.0.0/16', nodePrefix: 24 },
      api: { port: 8443, extraNames: ['console.shop.test', 'api.shop.test'] },
      firewall: {
        otherPorts: 'open',
        allow: [
          { port: '9100-9101/tcp', service: 'metrics', roles: ['control-plane'], when: true },
          { port: '53/udp', when: false },
        ],
      },
      proxy: { https: { reference: 'http://proxy.shop.test:3128' }, noProxy: ['.shop.test', '192.0.2.0/24'] },
      registries: { 'depot:5000': { username: 'puller', replaceCredentials: false } },
    });
    expect(site.components.apiServer.args).toEqual({ 'max-requests-inflight': '700' });
    expect(said).toContain('dropped osm_api_server_args.basic-auth-file');
    expect(lines).toContain('carried openshift_metrics_install_metrics -> metricsServer');
  });

  test('new masters and members join the others, and a fourth member is left out', async () => {
    const result = await imported('openshift', {
      hosts: '[masters]\nm[1:3]\n[etcd]\nm[1:3]\n[new_masters]\nm4\n[new_etcd]\nm4\ne5\ne6\n[nodes]\nn',
    });
    expect(result.roles).toMatchObject({ m4: 'control-plane etcd', e5: 'etcd', n: 'worker' });
    expect(result.lines).toContainEqual(problem('changed e6', 'etcd', '6'));
  });

  test('a built-in group with several roles is written out, and its master takes pods', async () => {
    const result = await openshift('[nodes]\nm openshift_node_group_name=node-config-master-infra-crio\nn');
    expect(Object.keys(result.site.groups['master-infra'].labels)).toHaveLength(2);
    expect(result.roles.m).toBe('control-plane etcd worker');
  });

  test('g_nodeonmaster makes a lone master a worker, and g_ssh_user wins', async () => {
    expect((await openshift('')).roles.m).toBe('control-plane etcd');
    const result = await openshift('[all:vars]\ng_nodeonmaster=true\ng_ssh_user=one\nansible_user=two');
    expect([result.roles.m, result.site.ssh.user]).toEqual(['control-plane etcd worker', 'one']);
    expect(result.lines).toContainEqual(problem('dropped ansible_user', 'precedence'));
  });

  test('Jinja beyond a reference, and a vaulted value, become variables', async () => {
    const files = {
      hosts: `${SMALL}[nodes]\nn[1:2] openshift_ip="{{ ansible_eth1.ipv4.address }}"`,
      'group_vars/all.yml': `ansible_user: "{{ lookup('env', 'USER') }}"\nopenshift_portal_net: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3132\n`,
    };
    const result = await imported('openshift', files, { OPENSHIFT_PORTAL_NET: '10.9.0.0/16' });
    expect(result.names.toSorted()).toEqual(['ANSIBLE_USER', 'N1_IP', 'N2_IP', 'OPENSHIFT_PORTAL_NET']);
    expect(result.lines).toContainEqual(problem('changed openshift_ip -> hosts[].ip', 'ansible_eth1.ipv4.address'));
  });

  test('a reference may put a list into text that spells a map, and may differ by host', async () => {
    const result =
      await openshift(`[nodes]\nn[1:2] openshift_node_group_name=g openshift_hostname={{inventory_hostname}}.x.test
[all:vars]\nmine=['a=b']\none={'name': 'g', 'labels': {{ mine }} }\nopenshift_node_groups=[{{ one }}]`);
    expect(result.site.groups).toEqual({ g: { labels: { a: 'b' } } });
    expect(Object.keys(result.hosts)).toEqual(['m', 'n1.x.test', 'n2.x.test']);
  });

  const REFUSED = [
    [`${SMALL}[nfs]\na\nb`, problem('hosts:7:1', 'nfs')],
    [`${SMALL}m2`, problem('hosts:3:1', 'etcd', '2', 'hosts', '1', '3', '5')],
    ['[masters]\nm', problem('.', 'etcd', '0', 'hosts', '1', '3')],
    ['[Masters]\nm', problem('.', 'new_masters')],
    [`${SMALL}[nodes]\nn openshift_node_group_name=nope`, problem('hosts:6:1', '"nope"')],
    [`${SMALL}[all:vars]\nopenshift_node_groups=[{'name': 'a'}]`, problem('hosts:6:1', '"a"', 'list')],
    [`${SMALL}[nodes]\nM`, problem('hosts:6:1', 'hosts', '"m"', '2', '"M"')],
    [`${SMALL}[nodes]\nn openshift_ip=192.0.2.1`, problem('hosts:6:1: hosts[n].ip', 'address', '192.0.2.1', 'hosts:2')],
    [`${SMALL}[all:vars]\nansible_user={{a}}\na=x{{b}}\nb={{a}}`, problem('hosts:7:1', 'cycle', 'a, b, a')],
  ];

  test.for(REFUSED)('%j is refused', async ([text, cause]) => {
    expect(await refusal('openshift', { hosts: text })).toEqual(cause);
  });

  test('the wording of each refusal is as reviewed', async () => {
    const transcript = await transcriptOf(REFUSED, async ([hosts]) => [hosts, await refusal('openshift', { hosts })]);
    await expect(transcript).toMatchFileSnapshot('golden/openshift-refusals.txt');
  });
});

describe('kolla', () => {
  test("etcd's hosts, ports, limits and address carry over from the inventory and globals.yml", async () => {
    const { site, roles, hosts, said, names } = await imported('kolla', KOLLA);
    const core = 'control-plane etcd';
    expect(roles).toEqual({ ctl01: core, ctl02: core, ctl03: core, hv01: 'worker', net01: 'lb' });
    expect(hosts.hv01).toMatchObject({ ip: '192.0.2.41', ssh: { address: '203.0.113.41' } });
    expect(site).toMatchObject({
      api: { address: '192.0.2.250', extraNames: ['cloud.lab.test'], routerId: 77 },
      etcd: {
        clientPort: 12379,
        peerPort: 12380,
        memory: 2 ** 31,
        cpu: 1.5,
        extraPaths: ['/srv/audit'],
        frontend: true,
      },
      healthCheck: { interval: 20, retries: 5 },
    });
    expect(names).toContain('REGISTRY_PASSWORD');
    for (const name of ['etcd_dimensions.blkio_weight', 'etcd_extra_volumes[]', 'enable_cinder', 'disk01', '[storage]'])
      expect(said).toContain(`dropped ${name}`);
    expect(said).toMatch(/^changed kolla_enable_tls_backend: .*TLS/m);
  });

  test('without HAProxy there is no lb host and no front end', async () => {
    const { site, roles } = await imported('kolla', { ...KOLLA, 'globals.yml': 'enable_haproxy: "no"' });
    expect([roles.net01, site.etcd.frontend, site.api.address]).toEqual([undefined, false, undefined]);
  });
});

describe('kubespray', () => {
  test('hosts, version, network, labels, taints and registries carry over', async () => {
    const { site, roles, hosts, said } = await imported('kubespray', KUBESPRAY);
    expect(roles).toEqual({ a: 'control-plane etcd lb', b: 'worker', c: 'worker' });
    expect(hosts.a).toMatchObject({ ip: '192.0.2.11', ssh: { address: '203.0.113.11' } });
    expect(hosts.c).toMatchObject({ labels: { disk: 'ssd' }, taints: ['gpu=true:NoSchedule'] });
    expect(site).toMatchObject({
      name: 'mill-test',
      versions: { kubernetes: '1.33.4' },
      ssh: { user: 'core', bastion: 'gate@203.0.113.5' },
      network: { pods: '10.200.0.0/16', services: '10.233.0.0/18', proxyMode: 'nftables' },
      api: { address: '192.0.2.100' },
      dns: { domain: 'mill.test' },
      apiServer: { admission: { enable: ['AlwaysPullImages'] } },
      nodes: { edits: [{ key: 'maxPods', value: '60' }, { key: 'featureGates' }] },
      components: { scheduler: { args: { 'feature-gates': 'InPlacePodVerticalScaling=true' } } },
      registries: {
        'docker.io': { mirrors: ['https://mirror.mill.test'] },
        'mirror.mill.test': { insecure: true },
        'depot.mill.test': { username: 'puller' },
      },
    });
    expect(said).toMatch(/^dropped .*admission_plugins.*: .*PodSecurityPolicy/m);
    expect(said).toMatch(/^carried kube_network_plugin -> network.driver$/m);
  });

  test('the old names of groups work, and dual stack asks for the missing addresses', async () => {
    const { site, hosts, names } = await imported('kubespray', {
      hosts: '[kube-master]\na ip=192.0.2.1 ip6=2001:db8::1\n[kube-node]\nb ip=192.0.2.2\n[all:vars]\nipv6_stack=true',
    });
    expect(site.network.pods).toBe('10.233.64.0/18,fd85:ee78:d8a6:8607::1:0/112');
    expect(hosts.a).toMatchObject({ secondaryIp: '2001:db8::1', roles: ['control-plane', 'etcd'] });
    expect(names).toEqual(['B_IPV6']);
  });

  test('an inventory with no hosts says so', async () => {
    expect(await refusal('kubespray', { hosts: '[kube_control_plane]\n' })).toEqual(
      problem('.', 'no hosts', 'kube_control_plane'),
    );
  });
});
