import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadSite } from '../../src/site/load/load.ts';
import { start } from '../lab/process.ts';
import { buildCli } from '../support/cli.ts';
import { boot, inCloud, inventory, LOGIN, signIn, useCloud } from './cloud.ts';

const folder = mkdtempSync(join(inject('scratch'), 'openstack-'));
const [siteFile, stackFile] = [join(folder, 'site.yaml'), join(folder, 'site.stack.json')];
const ABANDON = ['--allow', 'abandon-hosts'];
const DESTROY = ['destroy', '--yes', '--allow', 'destroy-cluster', ...ABANDON];
const CORE = { count: 1, roles: ['control-plane', 'etcd'], etcdVolume: { size: 1 } };
const WORKERS = { roles: ['worker'], floatingIps: false, imagesVolume: { size: 1, type: '__DEFAULT__' } };
let [demo, admin] = [];
let before: string[];

useCloud();
beforeAll(async () => {
  await buildCli(folder);
  // The machines do not exist, so SSH fails without opening a connection.
  writeFileSync(join(folder, 'ssh_config'), 'ProxyCommand false\n');
  [demo, admin] = [await signIn('demo'), await signIn('admin')];
  const { keypairs } = await demo('compute', '/os-keypairs');
  if (keypairs.length === 0) await demo('compute', '/os-keypairs', { keypair: { name: 'ops' } });
  before = await inventory(demo);
});

function write(workers: object, more: object = {}) {
  const openstack = {
    image: 'node-a',
    flavor: 'm1.small',
    keyName: 'ops',
    zones: ['nova'],
    externalNetwork: 'public',
    floatingIps: true,
    apiFrom: ['198.51.100.0/24'],
    apiBalancer: {},
    etcdBalancer: {},
    pools: { cp: CORE, w: { ...WORKERS, ...workers } },
    ...more,
  };
  const head = { apiVersion: 'garboard/v1', kind: 'Site', name: 'real', versions: { kubernetes: '1.34.3' } };
  writeFileSync(siteFile, stringify({ ...head, ssh: { configFile: './ssh_config' }, openstack }));
}

function launch(args: string[], env = {}) {
  const variables = Object.entries({ ...LOGIN, ...env }).map((pair) => pair.join('='));
  console.log(`garboard openstack ${args.join(' ')}`);
  return start(
    'bash',
    inCloud(...variables, process.execPath, join(folder, 'garboard.mjs'), '-f', siteFile, 'openstack', ...args),
  );
}

/** Runs a command, and boots each machine as Heat begins to wait for it. */
async function exits(code: number, args: string[], { env = {}, broken = '' } = {}) {
  const { child, result } = launch(args, env);
  const boots: Promise<void>[] = [];
  child.stderr.on('data', (text: string) => {
    for (const [, name] of text.matchAll(/^\[([\w-]+)\.\S+\.ready\] CREATE_IN_PROGRESS/gm))
      boots.push(boot(admin, name, name === broken ? 'systemctl' : undefined));
  });
  const ended = await result;
  await Promise.all(boots);
  expect(ended.code, ended.all).toBe(code);
  return ended;
}

const json = async (code: number, ...args: string[]) => JSON.parse((await exits(code, [...args, '--json'])).stdout);
const added = async (kind: string) =>
  (await inventory(demo)).filter((line) => line.startsWith(`${kind} `) && !before.includes(line));
const namesOf = (lines: string[]) => lines.map((line) => line.split(' ')[1]);

test('a wrong password and an unknown image are named, and nothing is made', async () => {
  write({ count: 1, image: 'nope' });
  expect((await exits(1, ['plan'], { env: { OS_PASSWORD: 'wrong' } })).stderr).toContain('requires authentication');
  expect((await exits(3, ['apply', '--yes'])).stderr).toContain("No images matching {'name': 'nope'}");
  expect(await inventory(demo)).toEqual(before);
});

test('Heat takes the printed template', async () => {
  write({ count: 1 });
  const { stdout } = await exits(0, ['template']);
  expect(parse(stdout)).toEqual(await json(0, 'template'));
  expect((await demo('orchestration', '/validate', { template: stdout })).Description).toContain('site real');
});

test('a stack is created, and its outputs are the hosts of the site', async () => {
  await exits(0, ['apply', '--yes']);
  const { site } = await loadSite([siteFile]);
  const { ports } = await demo('network', '/v2.0/ports');
  const { floatingips } = await demo('network', '/v2.0/floatingips');
  const { loadbalancers } = await demo('load-balancer', '/v2/lbaas/loadbalancers');
  const portOf = (name: string) => ports.find((port) => port.name === name);
  const vipOf = (name: string) => loadbalancers.find((balancer) => balancer.name === name).vip_address;
  const floatingOf = (ip: string) => floatingips.find((each) => each.fixed_ip_address === ip)?.floating_ip_address;
  expect(site.hosts.map(({ name }) => name)).toEqual(['real-cp-1', 'real-w-1']);
  for (const { name, ip, externalIp } of site.hosts) {
    expect(portOf(name)).toMatchObject({
      fixed_ips: [{ ip_address: ip }],
      allowed_address_pairs: [{ ip_address: '10.244.0.0/16' }],
    });
    expect(externalIp).toBe(floatingOf(ip));
  }
  expect(floatingips).toHaveLength(2);
  expect(site.api).toMatchObject({ address: floatingOf(vipOf('real-api')), extraNames: [vipOf('real-api')] });
  expect(site.etcd.extraNames).toEqual([vipOf('real-etcd')]);
  expect(namesOf(await added('volumes'))).toEqual(['real-cp-1-etcd', 'real-w-1-images']);
  expect((await json(0, 'plan', '--detailed-exitcode')).steps).toEqual([]);
});

test('a second operator gets the same stack file', async () => {
  const first = readFileSync(stackFile, 'utf8');
  rmSync(stackFile);
  expect(await json(0, 'apply')).toMatchObject({ status: 'done', changed: false });
  expect(readFileSync(stackFile, 'utf8')).toBe(first);
});

async function swapImageNames() {
  const { images } = await admin('image', '/v2/images');
  for (const [from, value] of [
    ['node-a', 'node-b'],
    ['node-b', 'node-a'],
  ]) {
    const { id } = images.find(({ name }) => name === from);
    await admin('image', `/v2/images/${id}`, [{ op: 'replace', path: '/name', value }], 'PATCH');
  }
}

const imagesInUse = async () =>
  (await demo('compute', '/servers/detail')).servers.map(({ id, image }) => [id, image.id]);

test('an update after an image has lost its name to another changes no machine', async () => {
  const servers = await imagesInUse();
  await swapImageNames();
  onTestFinished(swapImageNames);
  write({ count: 1 }, { sshFrom: ['198.51.100.0/24'] });
  await exits(0, ['apply', '--yes']);
  expect(await imagesInUse()).toEqual(servers);
});

test('Heat is kept from replacing a subnet that it counts as failed', async () => {
  const subnets = await added('subnets');
  const path = `/stacks/real/${JSON.parse(readFileSync(stackFile, 'utf8')).stack.id}/resources`;
  const { resources } = await demo('orchestration', path);
  const subnet = resources.find((each) => each.resource_type === 'OS::Neutron::Subnet').resource_name;
  const mark = (isUnhealthy: boolean) =>
    demo('orchestration', `${path}/${subnet}`, { mark_unhealthy: isUnhealthy }, 'PATCH');
  await mark(true);
  write({ count: 1 });
  expect((await exits(1, ['apply', '--yes'])).stderr).toContain('mark unhealthy --reset');
  await mark(false);
  expect(await added('subnets')).toEqual(subnets);
});

test('a pool grows, a machine that reports a failure is replaced, and the others are left alone', async () => {
  const servers = await added('servers');
  write({ count: 2 }, { nodePortsFrom: ['198.51.100.7'], bootTimeout: '10m' });
  expect((await exits(1, ['apply', '--yes'], { broken: 'real-w-2' })).stderr).toMatch(
    /UPDATE_FAILED.*sshd did not start/,
  );
  const failed = (await added('servers')).filter((line) => !servers.includes(line));
  await exits(0, ['apply', '--yes']);
  const now = await added('servers');
  expect(namesOf(now)).toEqual(['real-cp-1', 'real-w-1', 'real-w-2']);
  expect(now).toEqual(expect.arrayContaining(servers));
  expect(failed.map((line) => now.includes(line))).toEqual([false]);
});

test('no machine is replaced or deleted while it may be in a cluster', async () => {
  for (const workers of [{ count: 2, image: 'node-b' }, { count: 1 }]) {
    write(workers);
    expect((await json(4, 'apply', '--yes')).refusals[0].code).toBe('abandon-hosts');
  }
  expect(await added('servers')).toHaveLength(3);
});

test('a pool shrinks, although the first run is killed', async () => {
  const servers = await added('servers');
  write({ count: 1, without: [1] });
  const { child, reaches } = launch(['apply', '--yes', ...ABANDON]);
  await reaches(/UPDATE_IN_PROGRESS/);
  child.kill('SIGKILL');
  await exits(0, ['apply', '--yes', ...ABANDON]);
  expect(await added('servers')).toEqual(servers.filter((line) => !line.includes('real-w-1')));
  expect(namesOf(await added('volumes'))).toEqual(['real-cp-1-etcd', 'real-w-2-images']);
  expect((await loadSite([siteFile])).site.hosts.map(({ name }) => name)).toEqual(['real-cp-1', 'real-w-2']);
});

test('a second stack uses the network, security group, server group and load balancer pool of the first', async () => {
  const first = readFileSync(siteFile, 'utf8');
  const [state, stack] = [await inventory(demo), readFileSync(stackFile)];
  const idOf = (start: string) => state.find((line) => line.startsWith(start))?.split(' ')[2];
  const { pools } = await demo('load-balancer', '/v2/lbaas/pools');
  const members = async () => (await demo('load-balancer', `/v2/lbaas/pools/${pools[0].id}/members`)).members;
  rmSync(stackFile);
  write(
    {},
    {
      stack: 'guest',
      network: 'real',
      subnet: 'real',
      securityGroup: 'real-hosts',
      floatingIps: false,
      configDrive: true,
      apiFrom: [],
      apiBalancer: { pool: pools[0].id },
      etcdBalancer: undefined,
      pools: { all: { count: 1, roles: CORE.roles, serverGroup: idOf('server_groups real-cp ') } },
    },
  );
  await exits(0, ['apply', '--yes']);
  const fresh = (await inventory(demo)).filter((line) => !state.includes(line));
  expect(fresh.map((line) => line.split(' ')[0])).toEqual(['ports', 'servers', 'stacks']);
  expect(await members()).toHaveLength(2);
  await exits(0, DESTROY);
  expect(await inventory(demo)).toEqual(state);
  writeFileSync(siteFile, first);
  writeFileSync(stackFile, stack);
});

test('the stack is destroyed, with nothing left over', async () => {
  await exits(4, ['destroy', '--yes', ...ABANDON]);
  await exits(0, DESTROY);
  expect(await inventory(demo)).toEqual(before);
  expect(existsSync(stackFile)).toBe(false);
  expect((await exits(0, DESTROY)).stdout).toContain('There is no stack real');
});
