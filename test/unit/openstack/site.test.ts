import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadDesign } from '../../../src/site/load/load.ts';
import { causes, folder, load, write } from '../site/helpers.ts';
import { naming } from '../site/wording.ts';
import { CORE, siteText } from './helpers.ts';

const EXISTING = { network: 'n', subnet: 's' };
const CONTROLLER = { controller: { credentialId: 'id', credentialSecret: 'a"b\\c' } };

test.each([
  ['pools.w.count', '"x"', { count: 'x' }],
  ['pools.w.group', 'nope', { group: 'nope' }],
  ['pools.w.roles', 'lb', { roles: ['worker', 'lb'] }],
  ['pools.w.etcdVolume', 'etcd', { etcdVolume: { size: 1 } }],
  ['pools.w.imagesVolume', 'Node', { count: 0, roles: ['etcd'], imagesVolume: { size: 1 } }],
  ['pools.w.affinity', 'serverGroup', { affinity: 'none', serverGroup: 'g' }],
  ['pools.w.roles', 'prod-w-1', { count: 1, roles: ['etcd'] }],
  ['pools.cp.image', 'image', { image: 'a' }, { image: undefined }],
  ['stack', 'letter', {}, { stack: '1st' }],
  ['bootTimeout', 'hour', {}, { bootTimeout: '2h' }],
  ['network', 'subnet', {}, { network: 'n' }],
  ['externalNetwork', 'router', {}, { externalNetwork: undefined }],
  ['externalNetwork', 'floating IPs', { floatingIps: true }, { ...EXISTING, externalNetwork: undefined }],
  ['subnetRange', '10.244.0.0/16', {}, { subnetRange: '10.244.1.0/24' }],
  ['subnetRange', '10.0.0.0/30', {}, { subnetRange: '10.0.0.0/30' }],
  ['nameservers', 'network', {}, { ...EXISTING, nameservers: ['192.0.2.53'] }],
  ['sshFrom', 'securityGroup', {}, { securityGroup: 'g', sshFrom: ['192.0.2.1'] }],
  ['apiBalancer.provider', 'pool', {}, { apiBalancer: { pool: 'p', provider: 'ovn' } }],
  ['pools', 'IPv4', {}, {}, { network: { pods: '10.244.0.0/16,fd00:1::/56', services: '10.96.0.0/12,fd00:2::/112' } }],
])('a mistake in %s is one problem: %s', async (path, cause, ...changes) => {
  await expect(loadDesign(write(siteText(...changes)), {})).rejects.toMatchObject({
    problems: [
      {
        path: expect.stringMatching(path.endsWith('roles') ? /roles$/ : `^openstack.${path}$`),
        message: expect.stringContaining(cause),
      },
    ],
  });
});

test('a mistake in a pool hides none in the hosts', async () => {
  const hosts = [
    { name: 'prod-w-1', labels: { a: 'b' } },
    { name: 'metal', ip: 'nope', roles: ['worker'] },
  ];
  expect(await causes(siteText({ count: 'x' }, {}, { hosts }))).toEqual([
    naming('openstack.pools.w.count: ', '"x"'),
    expect.stringContaining('"nope"'),
  ]);
});

test('a name that is too long for a Node is found before any machine is made', async () => {
  const text = siteText({}, { pools: { ['p'.repeat(60)]: CORE } });
  await expect(loadDesign(write(text), {})).rejects.toMatchObject({
    problems: [{ path: expect.stringMatching(/^hosts.*\.name$/), message: naming('p'.repeat(60)) }],
  });
});

const STACK = {
  version: 1,
  stack: { name: 'prod', id: 'one', project: 'p' },
  cloud: { authUrl: 'https://cloud.example.com/v3', region: 'north', subnet: 'inner' },
  api: { ip: '10.0.0.2', externalIp: '203.0.113.2' },
  etcd: { ip: '10.0.0.3' },
  hosts: { 'prod-cp-1': { ip: '10.0.0.11' }, 'prod-w-1': { ip: '10.0.0.21', externalIp: '203.0.113.21' } },
};

function saveStack(text = JSON.stringify(STACK)) {
  writeFileSync(join(folder, 'site.stack.json'), text);
  onTestFinished(() => rmSync(join(folder, 'site.stack.json')));
}

test('the stack file and the pools make hosts, to which an entry may add', async () => {
  saveStack(`\uFEFF${JSON.stringify(STACK, null, 1).replaceAll('\n', '\r\n')}`);
  const workers = { count: 1, floatingIps: true, zones: ['a'], imagesVolume: { size: 1 } };
  const { hosts } = await load(siteText(workers, {}, { hosts: [{ name: 'prod-w-1', labels: { a: 'b' } }] }));
  expect(hosts).toMatchObject([
    { name: 'prod-cp-1', ip: '10.0.0.11', roles: CORE.roles },
    { ...STACK.hosts['prod-w-1'], zone: 'a', labels: { a: 'b' }, disks: { images: '/dev/disk/garboard/images' } },
  ]);
  expect(await causes(siteText(workers, {}, { hosts: [{ name: 'prod-w-1', ip: '10.0.0.9' }] }))).toEqual([
    naming('hosts[prod-w-1].ip: ', 'pool'),
  ]);
});

test('a machine that is not built, or a damaged stack file, stops the commands that need hosts', async () => {
  saveStack();
  expect(await causes(siteText())).toEqual([naming('openstack.pools.w: ', 'prod-w-2')]);
  writeFileSync(join(folder, 'site.stack.json'), '{');
  await expect(load(siteText())).rejects.toMatchObject({ code: 'stack-file-unreadable', exitCode: 3 });
});

test("the load balancers' addresses go into the certificates, behind an address of the user's", async () => {
  saveStack();
  const siteWith = (apiBalancer: object, rest = {}) =>
    load(siteText({ count: 1 }, { apiBalancer, etcdBalancer: {} }, rest));
  expect(await siteWith({})).toMatchObject({
    api: { address: '10.0.0.2', extraNames: [] },
    etcd: { extraNames: ['10.0.0.3'] },
  });
  expect((await siteWith({ floatingIp: true })).api).toMatchObject({
    address: '203.0.113.2',
    extraNames: ['10.0.0.2'],
  });
  expect((await siteWith({ floatingIp: true }, { api: { address: 'k8s.example.com' } })).api).toMatchObject({
    address: 'k8s.example.com',
    extraNames: ['203.0.113.2', '10.0.0.2'],
  });
});

test("the controller's credential becomes cloud.conf", async () => {
  saveStack();
  expect((await load(siteText({ count: 1 }, CONTROLLER))).cloudProvider.config.reveal()).toBe(String.raw`[Global]
auth-url="https://cloud.example.com/v3"
region="north"
application-credential-id="id"
application-credential-secret="a\"b\\c"
[LoadBalancer]
subnet-id="inner"
`);
  expect(await causes(siteText({ count: 1 }, CONTROLLER, { cloudProvider: { config: './site.yaml' } }))).toEqual([
    naming('cloudProvider.config: ', 'openstack.controller'),
  ]);
});

test.each([
  ['ingress.group', { ingress: { group: 'infra' } }],
  ['dns.group', { dns: { group: 'infra' } }],
  ['loadBalancer.group', { loadBalancer: { addresses: ['192.0.2.200'], group: 'infra' } }],
])('%s needs a pool that fits, before any machine is built', async (path, keys) => {
  await expect(loadDesign(write(siteText({}, {}, keys)), {})).rejects.toMatchObject({ problems: [{ path }] });
  expect((await loadDesign(write(siteText({ group: 'infra' }, {}, keys)), {})).unbuilt).not.toEqual([]);
});

test('a volume needs a storage host, before any machine is built', async () => {
  const text = siteText({}, {}, { storage: { volumes: { a: { type: 'nfs', size: '1Gi' } } } });
  await expect(loadDesign(write(text), {})).rejects.toMatchObject({ problems: [{ path: 'storage.volumes.a.type' }] });
});
