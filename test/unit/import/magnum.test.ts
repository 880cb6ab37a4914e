import { rootCertificates } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { poolHostsOf } from '../../../src/cluster/pools.ts';
import { problem, transcriptOf } from '../site/wording.ts';
import { folderOf, imported, refusal } from './helpers.ts';
import { MAGNUM, MASTER_PARAMETERS, TEMPLATE, TEMPLATE_SHELL, TEMPLATE_TABLE } from './magnum-fixtures.ts';

const environment = (parameters: object, rest = {}) => ({ 'env.yaml': stringify({ parameters, ...rest }) });
const fromParameters = (parameters: object, rest = {}) => imported('magnum', environment(parameters, rest));
const fromTemplate = (text: string) => imported('magnum', { template: text });
const machinesOf = ({ name, openstack }) =>
  poolHostsOf(name, openstack).map((host) => `${host.name} ${host.roles.join()}`);

describe("the master template's parameters", () => {
  const values = Object.fromEntries(Object.entries(MASTER_PARAMETERS).map(([name, [value]]) => [name, value]));
  const withCa = (files: Record<string, string>) =>
    imported('magnum', files, { OPENSTACK_CA_FILE: `${folderOf({ ca: rootCertificates[0] })}/ca` });

  test('each of the 75 is mapped, or reported with a reason', async () => {
    const { lines, report, yaml } = await withCa(environment(values));
    expect(Object.keys(values)).toHaveLength(75);
    const said = lines.map((line) => line.replace(' parameters.', ' ').replace(': parameters.', ': '));
    for (const [, start] of Object.values(MASTER_PARAMETERS))
      expect(
        said.filter((line) => line.startsWith(start)),
        start,
      ).toHaveLength(1);
    await expect(`${said.join('\n')}\n`).toMatchFileSnapshot('golden/magnum-master-report.txt');
    expect(report.filter(({ to, why }) => !to && !why)).toEqual([]);
    expect(JSON.stringify([yaml, report])).not.toContain('hush');
  });

  test("the site has their values, and nothing of the old cluster's stack", async () => {
    const { site, names, yaml } = await withCa(environment(values));
    expect(site).toMatchObject({
      name: 'shop',
      versions: { kubernetes: '1.37.4' },
      artifacts: { imagePrefix: 'depot.test:5000/k8s' },
      network: { pods: '10.120.0.0/16', services: '10.250.0.0/16', nodePrefix: 25, backend: 'vxlan' },
      api: { port: 8443 },
      dns: { address: '10.250.0.53', domain: 'shop.local' },
      apiServer: { allowPrivileged: false, signRequests: false, admission: { enable: ['AlwaysPullImages'] } },
      healthCheck: { startPeriod: 45, timeout: 7 },
      registries: { 'depot.test:5000': { insecure: true } },
      openstack: {
        stack: 'new-shop',
        image: 'debian-13',
        keyName: 'ops',
        zones: ['north'],
        floatingIps: true,
        externalNetwork: 'outside',
        network: 'inside',
        subnet: 'inside-v4',
        apiBalancer: {},
        etcdBalancer: {},
        bootTimeout: 3600,
        pools: { master: { flavor: 'm1.large', etcdVolume: { size: 8 }, imagesVolume: { size: 40, type: 'ssd' } } },
      },
    });
    expect(site.api.address).toBeUndefined();
    expect(yaml).not.toContain('old-');
    expect(names.toSorted().join(' ')).toBe(
      'CLOUD_CONTROLLER_ID CLOUD_CONTROLLER_SECRET GRAFANA_PASSWORD MASTER_COUNT OPENSTACK_CA_FILE SITE_HTTPS_PROXY SSH_USER WORKER_COUNT WORKER_FLAVOR',
    );
  });

  test('a bare map, defaults and the lines of heat-params give the same site', async () => {
    const { yaml } = await withCa(environment(values));
    // The comment on losses names each setting as its source does.
    const spelledAlike = (text: string) =>
      text.replace(/^# - .*/gm, (line) => line.toLowerCase().replace(/parameter(s|_defaults)\./, ''));
    const renamed = { kubernetes_port: 'kube_api_port', fixed_subnet: 'cluster_subnet' };
    const shell = Object.entries(values).map(([name, value]) => `${(renamed[name] ?? name).toUpperCase()}="${value}"`);
    for (const text of [JSON.stringify(values), stringify({ parameter_defaults: values }), shell.join('\n')])
      expect(spelledAlike((await withCa({ parameters: text })).yaml)).toBe(spelledAlike(yaml));
  });
});

describe('a cluster template', () => {
  test('gives pools, with variables for what only a cluster has', async () => {
    const { site, names, said } = await fromTemplate(JSON.stringify(TEMPLATE));
    expect(names).toEqual(['IMAGE', 'KEY_NAME', 'SSH_USER', 'MASTER_COUNT', 'WORKER_COUNT']);
    expect(site.versions.kubernetes).toBe('1.33.2');
    expect(site.nodes.edits).toMatchObject([
      { key: 'maxPods', value: '50' },
      { key: 'evictionHard', value: { 'memory.available': '200Mi' } },
      { key: 'logging.verbosity', value: '2' },
    ]);
    expect(site.openstack).toMatchObject({
      zones: ['north-one'],
      floatingIps: false,
      nameservers: ['192.0.2.53', '192.0.2.54'],
      apiBalancer: {},
      pools: { master: { flavor: 'm1.large' }, worker: { flavor: 'm1.xlarge', imagesVolume: { size: 30 } } },
    });
    expect(said).toMatch(/^carried network_driver -> network.driver$/m);
  });

  test.for(
    Object.entries({
      YAML: stringify(TEMPLATE),
      'JSON with tabs': JSON.stringify(TEMPLATE, null, '\t'),
      'labels as text': stringify({ ...TEMPLATE, labels: JSON.stringify(TEMPLATE.labels) }),
      'a wrapped table': TEMPLATE_TABLE,
      'a table pasted with its command': `$ openstack coe cluster template show standard\n${TEMPLATE_TABLE}$ `.replace(
        /^/gm,
        '   ',
      ),
      "the old client's table": TEMPLATE_TABLE.replace('Field   ', 'Property'),
      shell: TEMPLATE_SHELL,
      "shell from Python 2's client": TEMPLATE_SHELL.replace(/(?<=[{ ])'/g, "u'"),
      'shell with a prefix, exported': TEMPLATE_SHELL.replace(/^(?=.)/gm, 'export CT_'),
      'shell as Windows saves it': `\uFEFF# Saved\n${TEMPLATE_SHELL}`.replaceAll('\n', ' \t\r\n'),
      'shell with comments': TEMPLATE_SHELL.replaceAll('\n', ' # checked\n'),
    }),
  )('is the same as %s', async ([, text]) => {
    const [clean, other] = [await fromTemplate(JSON.stringify(TEMPLATE)), await fromTemplate(text)];
    expect(other.yaml).toBe(clean.yaml);
    expect(other.lines.filter((line) => !line.startsWith('changed labels: '))).toEqual(clean.lines);
  });

  test("gives way to its cluster, whose labels take the place of the template's", async () => {
    const cluster = {
      name: 'shop',
      cluster_template_id: '1',
      master_count: 3,
      node_count: 2,
      keypair: 'ops',
      flavor_id: 'm2.small',
      fixed_network: null,
      coe_version: 'v1.32.1',
      labels: { cloud_provider_enabled: 'true', master_lb_floating_ip_enabled: 'True', octavia_provider: 'amphora' },
    };
    const { site, names, lines } = await imported('magnum', { a: TEMPLATE_TABLE, b: JSON.stringify(cluster) });
    expect(machinesOf(site)).toEqual([
      ...[1, 2, 3].map((number) => `shop-master-${number} control-plane,etcd`),
      ...[1, 2].map((number) => `shop-worker-${number} worker`),
    ]);
    expect(site.openstack.pools.worker.flavor).toBe('m2.small');
    expect(site.openstack.apiBalancer).toEqual({ floatingIp: true, provider: 'amphora' });
    expect([site.versions.kubernetes, site.openstack.zones]).toEqual(['1.32.1', undefined]);
    expect(names).toEqual(['IMAGE', 'SSH_USER', 'CLOUD_CONTROLLER_ID', 'CLOUD_CONTROLLER_SECRET']);
    expect(lines).toContainEqual(problem('dropped labels', 'cluster'));
    expect(lines).toContainEqual(problem('dropped flavor_id', 'flavor_id in b'));
  });
});

describe('an environment', () => {
  test('wins over a template, and its parameters over its defaults', async () => {
    const { site } = await imported('magnum', MAGNUM);
    expect(site.openstack).toMatchObject({
      subnetRange: '10.9.0.0/24',
      apiFrom: ['192.0.2.0/24'],
      apiBalancer: { floatingIp: true },
      bootTimeout: 900,
      pools: {
        master: { count: 3, affinity: 'anti-affinity', etcdVolume: { size: 8, type: 'ssd' } },
        worker: { count: 4 },
      },
    });
  });

  test('may have a whole number with a point, and flags with a stray word or a no-break space', async () => {
    const { site, lines } = await imported('magnum', {
      env: 'number_of_minions: 2.0\nkubeapi_options: "--event-ttl 2h hush --v=3\u00a0--profiling"',
    });
    expect(site.openstack.pools.worker.count).toBe(2);
    expect(site.components.apiServer.args).toEqual({ 'event-ttl': '2h', v: '3', profiling: 'true' });
    expect(lines.filter((line) => line.startsWith('dropped'))).toEqual([
      expect.stringMatching(/^dropped kubeapi_options \(.*\)$/),
    ]);
  });

  test('gives way to a later one', async () => {
    const { site } = await imported('magnum', { a: 'number_of_minions: 2', b: 'number_of_minions: 5' });
    expect(site.openstack.pools.worker.count).toBe(5);
  });

  test("has Magnum's defaults for what it leaves out", async () => {
    const { site, names } = await fromParameters({ ssh_key_name: 'ops', etcd_volume_size: 0 });
    expect(machinesOf(site)).toEqual(['magnum-master-1 control-plane,etcd', 'magnum-worker-1 worker']);
    expect(site.network).toMatchObject({ pods: '10.100.0.0/16', services: '10.254.0.0/16' });
    expect([site.openstack.apiBalancer, site.openstack.pools.master.etcdVolume]).toEqual([undefined, undefined]);
    expect(names).toEqual(['IMAGE', 'SSH_USER', 'MASTER_FLAVOR', 'WORKER_FLAVOR', 'EXTERNAL_NETWORK']);
  });

  test('switches load balancers, floating IPs and volumes by its registry', async () => {
    const types = {
      'Neutron::LBaaS::LoadBalancer': 'OS::Octavia::LoadBalancer',
      'KubeMaster::Neutron::FloatingIP': 'OS::Neutron::FloatingIP',
      'KubeMinion::Neutron::FloatingIP': 'OS::Heat::None',
      'Cinder::Volume': 'OS::Heat::None',
    };
    const registry = Object.fromEntries(
      Object.entries(types).map(([name, type]) => [`Magnum::Optional::${name}`, type]),
    );
    const { openstack } = (await fromParameters({ docker_volume_size: 5 }, { resource_registry: registry })).site;
    expect(openstack).toMatchObject({ apiBalancer: {}, floatingIps: true, pools: { worker: { floatingIps: false } } });
    expect(openstack.pools.worker.imagesVolume).toBeUndefined();
  });

  test('with four masters has three members of etcd', async () => {
    const { site } = await fromParameters({ number_of_masters: 4, number_of_minions: 0 });
    expect(machinesOf(site)).toEqual([
      'magnum-api-1 control-plane',
      ...[1, 2, 3].map((number) => `magnum-master-${number} control-plane,etcd`),
    ]);
    expect(site.openstack.apiBalancer).toEqual({});
  });

  test.for([
    [
      { network_driver: 'calico', calico_ipv4pool: '172.20.0.0/16', flannel_network_cidr: '10.1.0.0/16' },
      '172.20.0.0/16',
    ],
    [{ calico_ipv4pool: '172.20.0.0/16', flannel_network_cidr: '10.1.0.0/16' }, '10.1.0.0/16'],
  ] as const)('%#: the pod range is that of its driver', async ([parameters, pods]) => {
    expect((await fromParameters(parameters)).site.network.pods).toBe(pods);
  });

  test.for([
    [{ flannel_network_cidr: '10.0.0.0/16' }, 'SUBNET_RANGE'],
    [{ fixed_network_cidr: 'wide' }, 'SUBNET_RANGE'],
    [{ flannel_network_cidr: '10.1.0.0/23', number_of_minions: 2 }, 'POD_RANGE'],
    [{ fixed_network: 'inside' }, 'SUBNET'],
    [{ fixed_subnet: 'inside-v4' }, 'NETWORK'],
    [{ number_of_minions: { get_param: 'size' } }, 'WORKER_COUNT'],
    [{ server_image: 'ubuntu-2404-kube-v1.33.2' }, 'IMAGE'],
  ] as const)('%j leaves %s open', async ([parameters, name]) => {
    expect((await fromParameters(parameters)).names).toContain(name);
  });

  test('loses only the value that the site refuses', async () => {
    const { site, said } = await fromParameters({
      docker_volume_size: 'big',
      nodes_affinity_policy: 'near',
      ssh_key_name: 'ops',
    });
    expect(site.openstack).toMatchObject({ keyName: 'ops', pools: { worker: { count: 1 } } });
    expect(said).toMatch(/dropped parameters.docker_volume_size: .*imagesVolume/);
    expect(said).toMatch(/dropped parameters.nodes_affinity_policy: .*\.affinity.*"near"/);
  });
});

test("a printed stack gives its parameters, and a name that is not the old stack's", async () => {
  const { site, lines } = await fromTemplate(`+------------+------------------------+
| Field      | Value                  |
+------------+------------------------+
| stack_name | shop-x7                |
| parameters | number_of_minions: '2' |
|            | openstack_ca: '******' |
|            |                        |
+------------+------------------------+`);
  expect(machinesOf(site).at(-1)).toBe('new-shop-x7-worker-2 worker');
  expect(lines).toContainEqual(problem('dropped parameters.openstack_ca', 'Heat'));
});

const REFUSED = [
  ['coe: swarm', problem('f:1:1', '"swarm"')],
  ['heat_template_version: 2014-10-16\nparameters: {name: {type: string}}', problem('f:1:1', 'Heat', 'parameters')],
  ['nodes: []', problem('f:1:1', 'Magnum')],
  ['is_default: true\nnode_count: 1', problem('f:1:1', 'openstack.pools')],
  ['', problem('.', 'document')],
  ['coe: kubernetes\n---\ncoe: kubernetes', problem('f:3:1', 'template')],
  ['+------+------+\n| uuid | name |\n+------+------+', problem('f:1:1', 'table', 'Field', 'Value')],
  [TEMPLATE_TABLE.split('\n').slice(0, 12).join('\n'), problem('f:2:1', 'table', 'border')],
  ['| Field | Value |\n| coe   | kuber |\n|       | netes |\n+-+-+', problem('f:1:1', 'table', 'narrow')],
  [TEMPLATE_SHELL.replace("'hush'}", "'hush..."), problem('f:2:1', 'map', 'labels')],
  ['coe="kubernetes"\nhush', problem('f:2:1', 'name=value')],
  ['---\nkube_tag: v1\n'.repeat(1001), problem('f:2002:1', '1', '000')],
  ['number_of_masters: 0', problem('f:1:1: number_of_masters', '"0"')],
  ['number_of_minions: some', problem('f:1:1: openstack.pools.worker.count', '"some"')],
  [
    'number_of_minions: 1\nmaster_lb_allowed_cidrs: office',
    problem('f:2:1: openstack.apiFrom[0]', '"office"', 'IPv4', 'address'),
  ],
];

test.for(REFUSED)('%#: a file that cannot be read is refused with the cause', async ([f, cause]) => {
  const message = await refusal('magnum', { f });
  expect(message).toEqual(cause);
  expect(message).not.toContain('hush');
});

test('the wording of each refusal is as reviewed', async () => {
  const transcript = await transcriptOf(REFUSED, async ([f]) => [f.slice(0, 60), await refusal('magnum', { f })]);
  await expect(transcript).toMatchFileSnapshot('golden/magnum-refusals.txt');
});
