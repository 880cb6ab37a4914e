import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { stackEventText } from '../../src/cli/output/stack-text.ts';
import { openstackApply, openstackDestroy, openstackPlan, openstackTemplate } from '../../src/operations/openstack.ts';
import { loadDesign, loadSite } from '../../src/site/load/load.ts';
import { failure, naming } from '../support/failures.ts';
import { REAL, ReplayCloud } from '../support/openstack.ts';
import { privateCa } from '../unit/artifacts/private-ca.ts';

// The hosts are test/sites' to prove. Here the cluster is a list of names.
const cluster = vi.hoisted(() => ({ members: [] as string[], isUnreachable: false, log: [] as string[] }));
vi.mock('../../src/operations/read.ts', () => ({
  observe: async ({ site }) => {
    const hosts = cluster.members.map((name) => ({ name, roles: name.includes('cp') ? ['etcd'] : ['worker'] }));
    if (cluster.isUnreachable) return { hosts: {}, unreachable: {} };
    return {
      hosts: Object.fromEntries(site.hosts.map(({ name }) => [name, {}])),
      unreachable: {},
      cluster: { record: { hosts } },
    };
  },
}));
vi.mock('../../src/operations/change.ts', () => ({
  apply: async ({ site }) => {
    cluster.members = site.hosts.map(({ name }) => name);
    cluster.log.push(`cluster: ${cluster.members.join(' ')}`);
    return { status: 'done', ran: [{}], plan: {} };
  },
}));

const CP = { count: 1, roles: ['control-plane', 'etcd'], etcdVolume: { size: 5 } };

async function setUp(tls?: { certificate: string; key: string }) {
  const cloud = new ReplayCloud((name) => {
    const last = name.endsWith('_balancer')
      ? 90 + name.indexOf('_')
      : Number(name.at(-1)) + (name.includes('cp') ? 10 : 20);
    return { ip: `10.0.0.${last}`, externalIp: `203.0.113.${last}` };
  });
  const env: Record<string, string> = await cloud.start(tls);
  onTestFinished(() => cloud.stop());
  Object.assign(cluster, { members: [], isUnreachable: false, log: [] });
  cloud.onChange = (hosts) => cluster.log.push(`stack: ${hosts.join(' ')}`);
  const folder = mkdtempSync(join(inject('scratch'), 'stack-'));
  const [file, stackFile] = [join(folder, 'site.yaml'), join(folder, 'site.stack.json')];
  const events = [];
  const write = (workers = {}, more = {}) => {
    const pools = { cp: CP, w: { count: 2, roles: ['worker'], ...workers } };
    const openstack = {
      image: 'a',
      flavor: 'f',
      externalNetwork: 'public',
      floatingIps: true,
      apiBalancer: {},
      pools,
      ...more,
    };
    writeFileSync(
      file,
      stringify({ apiVersion: 'garboard/v1', kind: 'Site', name: 'p', versions: { kubernetes: '1.34.3' }, openstack }),
    );
  };
  const run =
    (operation) =>
    async (...allow: string[]) =>
      operation(await loadDesign([file], env), {
        allow,
        pollMs: 1,
        approve: () => true,
        onStackEvent: (event) => events.push(event),
      });
  const [plan, apply, destroy] = [openstackPlan, openstackApply, openstackDestroy].map(run);
  const bootstrap = async () => {
    await apply();
    Object.assign(cluster, { members: ['p-cp-1', 'p-w-1', 'p-w-2'], log: [] });
  };
  write();
  return { cloud, env, folder, file, stackFile, events, write, plan, apply, destroy, bootstrap };
}

const codesOf = ({ plan }) => plan.refusals.map(({ code }) => code);

test('outputs become hosts, every page of events is shown once, and a second run changes nothing', async () => {
  const { cloud, file, stackFile, events, write, apply } = await setUp();
  write({}, { controller: { credentialId: 'c', credentialSecret: 'hush"hush' } });
  await expect(loadSite([file])).rejects.toMatchObject({ exitCode: 3 });
  await apply();
  const { site } = await loadSite([file]);
  expect(site.hosts[0]).toMatchObject({
    name: 'p-cp-1',
    ip: '10.0.0.11',
    externalIp: '203.0.113.11',
    disks: { etcd: '/dev/disk/garboard/etcd' },
  });
  expect(site.api).toMatchObject({ address: '203.0.113.93', extraNames: ['10.0.0.93'] });
  expect(site.cloudProvider.config.reveal()).toContain('secret="hush\\"hush"');
  expect(events.map(({ resource }) => resource)).toEqual(['p', ...Object.keys(cloud.stack.template.resources)]);
  const saved = readFileSync(stackFile, 'utf8');
  expect(JSON.stringify(cloud.stack) + saved).not.toContain('hush');
  rmSync(stackFile);
  expect(await apply()).toMatchObject({ status: 'done', changed: false });
  expect(readFileSync(stackFile, 'utf8')).toBe(saved);
});

test('the names of machines are a stored format', async () => {
  const { file } = await setUp();
  const { resources } = openstackTemplate(await loadDesign([file]));
  expect(Object.keys(resources).filter((name) => name.endsWith('.server'))).toMatchInlineSnapshot(`
    [
      "p-cp-1.5fc92515-1.server",
      "p-w-1.c5c7b75c-1.server",
      "p-w-2.c5c7b75c-1.server",
    ]
  `);
});

test('a new machine comes first, then the old host leaves, and then its machine goes', async () => {
  const { write, apply, bootstrap } = await setUp();
  await bootstrap();
  write({ without: [1] });
  expect(codesOf(await apply())).toEqual(['remove-host']);
  await apply('remove-host=p-w-1');
  expect(cluster.log).toEqual([
    'stack: p-cp-1 p-w-2 p-w-3 p-w-1',
    'cluster: p-cp-1 p-w-2 p-w-3',
    'stack: p-cp-1 p-w-2 p-w-3',
  ]);
});

test('a refusal sends nothing', async () => {
  const { write, apply, bootstrap } = await setUp();
  await bootstrap();
  write({ image: 'b' });
  expect(codesOf(await apply('remove-host', 'abandon-hosts'))).toEqual(['live-host', 'live-host']);
  cluster.isUnreachable = true;
  write({ count: 1 });
  expect(codesOf(await apply('remove-host'))).toEqual(['abandon-hosts']);
  expect(cluster.log).toEqual([]);
});

test("a pool grows although Heat's preview calls a server replaced, and Heat is forbidden to replace any", async () => {
  const { cloud, write, apply } = await setUp();
  const settings = { stack: 'real', image: 'node-a', flavor: 'm1.small', keyName: 'ops', zones: ['nova'] };
  const pools = (count: number) => ({ cp: { ...CP, etcdVolume: { size: 1 } }, w: { count, roles: ['worker'] } });
  write({}, { ...settings, pools: pools(0) });
  await apply();
  expect(cloud.stack.template.resources).toHaveProperty([
    REAL.updatePreview[1].resource_changes.replaced[0].resource_name,
  ]);
  write({}, { ...settings, pools: pools(1) });
  expect((await apply()).status).toBe('done');
  const rules = Object.entries(cloud.stack.environment.resource_registry.resources);
  expect(Object.fromEntries(rules.map(([name, rule]) => [name.replace(/\.[^.]+/, ''), rule]))).toEqual(
    Object.fromEntries(
      [
        'real-cp-1.server',
        'real-cp-1.port',
        'real-cp-1.etcd-volume',
        'real-cp-1.etcd-attachment',
        'network',
        'subnet',
      ].map((name) => [name, { restricted_actions: ['replace'] }]),
    ),
  );
});

test('the outputs of a real stack are read as they came', async () => {
  const { cloud, file, write, apply } = await setUp();
  write({ count: 1, floatingIps: false }, { stack: 'real', etcdBalancer: {} });
  await apply();
  cloud.once.push([/^GET S$/, REAL.stack]);
  await apply();
  const { site } = await loadSite([file]);
  expect([
    ...site.hosts.map(({ name, ip, externalIp }) => `${name} ${ip} ${externalIp}`),
    site.api.address,
    ...site.api.extraNames,
    ...site.etcd.extraNames,
  ]).toMatchInlineSnapshot(`
    [
      "real-cp-1 10.0.0.225 203.0.113.241",
      "real-w-1 10.0.0.96 undefined",
      "203.0.113.212",
      "10.0.0.153",
      "10.0.0.72",
    ]
  `);
});

test("the events of a machine's failure are shown as they came", async () => {
  const { cloud, events, apply } = await setUp();
  cloud.once.push([/events/, REAL.events]);
  await apply();
  expect(events.slice(0, REAL.events[1].events.length).map(stackEventText)).toMatchInlineSnapshot(`
    [
      "[real-w-2.2f7fe095-1.handle] SIGNAL_COMPLETE: Signal: status:FAILURE reason:sshd did not start",
      "[real-w-2.2f7fe095-1.ready] CREATE_FAILED: WaitConditionFailure: resources.real-w-2.2f7fe095-1.ready: sshd did not start",
      "[real] UPDATE_FAILED: Resource CREATE failed: WaitConditionFailure: resources.real-w-2.2f7fe095-1.ready: sshd did not start",
    ]
  `);
});

test('a marker that Heat has forgotten shows no event twice, and ends', async () => {
  const { cloud, events, apply } = await setUp();
  cloud.forgetsMarkers = true;
  expect((await apply()).status).toBe('done');
  expect(events.map(({ id }) => id)).toEqual(Array.from({ length: 10 }, (_, index) => `e${index}`));
});

test('a failure is reported without the token, and only that machine is made again', async () => {
  const { cloud, plan, apply } = await setUp();
  cloud.failure = { host: 'p-w-2', reason: `WaitConditionTimeout: 0 of 1 received ${'gAAAA'.repeat(40)}` };
  await expect(apply()).rejects.toThrow(/CREATE_FAILED.*received \(masked\)$/);
  expect((await plan()).steps.map(({ id }) => id)).toEqual(['replace:p-w-2']);
  expect((await apply()).status).toBe('done');
});

test('a change whose reply was lost is followed, and not sent again', async () => {
  const { cloud, plan, apply } = await setUp();
  cloud.once.push([/^GET S$/, [403]]);
  await expect(apply()).rejects.toThrow('HTTP 403');
  await expect(plan()).rejects.toMatchObject({ exitCode: 5 });
  expect((await apply()).status).toBe('done');
  expect(cluster.log).toHaveLength(1);
});

test('an expired token is renewed, a read is repeated, and errors have their cause', async () => {
  const { cloud, env, apply } = await setUp();
  cloud.once.push([/POST \/stacks\/preview/, REAL.unknownImage]);
  await expect(apply()).rejects.toMatchObject({ exitCode: 3, message: expect.stringContaining('No images') });
  cloud.once.push([/POST \/stacks$/, REAL.exists]);
  await expect(apply()).rejects.toMatchObject({ exitCode: 5 });
  // A proxy's 404 does not say that there is no stack.
  cloud.once.push([/GET \/stacks/, [404]]);
  await expect(apply()).rejects.toThrow('HTTP 404');
  Object.assign(env, { OS_APPLICATION_CREDENTIAL_ID: 'i', OS_APPLICATION_CREDENTIAL_SECRET: 's' });
  cloud.once.push([/POST \/stacks$/, REAL.noTrust]);
  await expect(apply()).rejects.toMatchObject({
    code: 'cloud-error',
    fix: naming('application credential', 'password'),
  });
  cloud.onChange = () => (cloud.token = 'second');
  cloud.once.push([/events/, [503]]);
  expect((await apply()).status).toBe('done');
});

test('clouds.yaml is read as people save it, and its password is never shown', async () => {
  const { cloud, env, folder, write, plan } = await setUp();
  env.OS_CLIENT_CONFIG_FILE = join(folder, 'clouds.yaml');
  const save = (password: string) =>
    writeFileSync(
      env.OS_CLIENT_CONFIG_FILE,
      `\uFEFFclouds:\r\n  c:\r\n    auth:\r\n      auth_url: ${cloud.url}/v3/\r\n      username: u\r\n      project_id: p1\r\n      password: ${password}\r\n`,
    );
  write({}, { cloud: 'c' });
  save('007');
  await plan();
  expect(cloud.logins[0]).toMatchObject({
    identity: { password: { user: { name: 'u' } } },
    scope: { project: { id: 'p1' } },
  });
  save('wrong');
  await expect(plan()).rejects.toMatchObject({ code: 'cloud-login' });
  save('a: hush');
  await expect(plan()).rejects.toMatchObject({
    code: 'invalid-cloud',
    message: expect.stringMatching(/^(?![^]*hush).*clouds.yaml:7:/),
  });
});

test("the cloud's certificate is checked, against openstack.ca or OS_CACERT", async () => {
  const keys = mkdtempSync(join(inject('scratch'), 'cloud-ca-'));
  const { cloud, env, write, plan } = await setUp(privateCa(keys).tls);
  await expect(plan()).rejects.toMatchObject({
    code: 'cloud-unreachable',
    fix: expect.stringContaining('openstack.ca'),
  });
  env.OS_INSECURE = 'true';
  await expect(plan()).rejects.toMatchObject({ code: 'invalid-cloud' });
  expect(cloud.logins).toEqual([]);
  Object.assign(env, { OS_INSECURE: '', OS_CACERT: join(keys, 'ca.crt') });
  await plan();
  env.OS_CACERT = '';
  write({}, { ca: join(keys, 'ca.crt') });
  await plan();
  expect(cloud.logins).toHaveLength(2);
});

test('a missing setting and an unknown region are named', async () => {
  const { env, plan } = await setUp();
  env.OS_REGION_NAME = 'Elsewhere';
  await expect(plan()).rejects.toMatchObject(failure('invalid-cloud', 'RegionOne', 'OS_*', 'Elsewhere'));
  delete env.OS_PASSWORD;
  await expect(plan()).rejects.toMatchObject({ exitCode: 3, fix: expect.stringContaining('OS_PASSWORD') });
});

test("another's stack is left alone, and a missing one is not made anew", async () => {
  const { cloud, apply, destroy } = await setUp();
  await apply();
  delete cloud.stack.template.outputs.garboard;
  expect(codesOf(await destroy('destroy-cluster'))).toEqual(['foreign-stack']);
  cloud.stack = undefined;
  expect(codesOf(await apply())).toEqual(['other-stack']);
});

test('destroy needs its waiver and a reset, and asks again after a delete that failed', async () => {
  const { cloud, stackFile, destroy, bootstrap } = await setUp();
  await bootstrap();
  expect(codesOf(await destroy())).toEqual(['live-host', 'destroy-cluster']);
  cluster.members = [];
  cloud.failure = { host: 'p-w-1', reason: 'IntegrityError' };
  await destroy('destroy-cluster');
  expect([cloud.stack.status, cluster.log.length, existsSync(stackFile)]).toEqual(['DELETE_COMPLETE', 2, false]);
});
