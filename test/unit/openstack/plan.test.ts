import { describe, expect, test } from 'vitest';
import { planStack } from '../../../src/openstack/plan/apply.ts';
import { desiredStackOf } from '../../../src/openstack/plan/desired-stack.ts';
import { planDestroy } from '../../../src/openstack/plan/destroy.ts';
import { identityRefusals } from '../../../src/openstack/plan/guards.ts';
import { irreplaceableIn } from '../../../src/openstack/plan/irreplaceable.ts';
import { WAIVERS } from '../../../src/plan/core/waivers.ts';
import { naming } from '../../support/failures.ts';
import { CORE, design, template } from './helpers.ts';

const NAMES = ['prod-cp-1', 'prod-w-1', 'prod-w-2'];
const SETTINGS = { apiBalancer: { floatingIp: true } };
const VOLUME = { imagesVolume: { size: 10 } };
const built = await template(VOLUME, SETTINGS);

/** The name of a resource, from its two ends. */
const named = (start: string, end = '') =>
  Object.keys(built.resources).find((name) => name.startsWith(start) && name.endsWith(end));

function stackWith(statuses = {}, status = 'CREATE_COMPLETE') {
  const resources = Object.fromEntries(Object.keys(built.resources).map((name) => [name, 'CREATE_COMPLETE']));
  return { id: 'one', name: 'prod', status, reason: 'why', template: built, resources: { ...resources, ...statuses } };
}

/** Every host is reachable, and these are in a cluster with a quorum. */
function clusterOf(members: string[]) {
  const hosts = members.map((name) => ({ name, roles: name.includes('cp') ? CORE.roles : ['worker'] }));
  return {
    hosts: Object.fromEntries(NAMES.map((name) => [name, members.includes(name) ? { record: { uid: 'u' } } : {}])),
    unreachable: {},
    ...(members.length > 0 && { cluster: { uid: 'u', record: { hosts } }, etcd: { members: [] } }),
  };
}

const LIVE = clusterOf(NAMES);
const UNREACHABLE = {
  hosts: {},
  unreachable: Object.fromEntries(NAMES.map((name) => [name, { reason: 'timed out' }])),
};

async function contextOf({ workers = {}, settings = {}, ...rest }) {
  const wanted = await design({ ...VOLUME, ...workers }, { ...SETTINGS, ...settings });
  return { design: wanted, stack: stackWith(), stackFilePath: 'site.stack.json', project: 'p', allow: [], ...rest };
}

async function decide({ observed = LIVE, ...changes }) {
  const context = await contextOf(changes);
  const decision = planStack(context, desiredStackOf(context.design, context.stack), observed);
  const { steps, refusals, warnings } = decision.plan;
  return {
    ...decision,
    warnings,
    refusals,
    steps: steps.map(({ id }) => id.replace(/\..*/, '')),
    codes: codesOf(refusals),
  };
}

const codesOf = (refusals: { code: string }[]) => refusals.map(({ code }) => code);

describe('apply', () => {
  test('a stack that matches gets nothing, and a larger pool only its new machine', async () => {
    expect(await decide({})).toMatchObject({ steps: [], codes: [], template: undefined });
    const grown = await decide({ workers: { count: 3 } });
    expect(grown).toMatchObject({ steps: ['create:prod-w-3'], codes: [], lost: [] });
    expect(grown.template.resources).toMatchObject(built.resources);
  });

  test.each([
    { image: 'other' },
    { flavor: 'other' },
    { keyName: 'other' },
    { zones: ['other'] },
    { configDrive: true },
    { affinity: 'none' },
    { serverGroup: 'other' },
    { imagesVolume: { size: 11 } },
    { imagesVolume: { size: 10, type: 'other' } },
    { imagesVolume: undefined },
  ])('%j replaces free machines, and under no waiver live ones', async (workers) => {
    expect((await decide({ workers, allow: WAIVERS })).codes).toEqual(['live-host', 'live-host']);
    expect(await decide({ workers, observed: clusterOf(['prod-cp-1']) })).toMatchObject({
      codes: [],
      lost: ['prod-w-1', 'prod-w-2'],
    });
  });

  test.each([{ subnetRange: '10.1.0.0/24' }, { network: 'n', subnet: 's' }])('%j is refused', async (settings) => {
    expect((await decide({ settings, allow: WAIVERS })).codes).toEqual(NAMES.map(() => 'live-host'));
  });

  test('a host that is only a Node, or only a member of etcd, is live', async () => {
    const rest = clusterOf(['prod-cp-1']);
    for (const seen of [{ api: { nodes: { 'prod-w-2': {} } } }, { etcd: { members: [{ name: 'prod-w-2' }] } }])
      expect((await decide({ workers: { image: 'b' }, observed: { ...rest, ...seen } })).codes).toEqual(['live-host']);
  });

  test('a machine stays in the template until its host has left', async () => {
    const workers = { without: [1] };
    expect((await decide({ workers, allow: ['remove-host=prod-w-2'] })).codes).toEqual(['remove-host']);
    const first = await decide({ workers, allow: ['remove-host=prod-w-1'] });
    expect(first).toMatchObject({
      steps: ['create:prod-w-3', 'drain:prod-w-1', 'delete:prod-w-1'],
      codes: [],
      leavers: ['prod-w-1'],
      lost: [],
      template: { resources: built.resources, outputs: built.outputs },
    });
    const then = await decide({ workers, observed: clusterOf(['prod-cp-1', 'prod-w-2']) });
    expect(then).toMatchObject({ codes: [], leavers: [], lost: ['prod-w-1'] });
    expect(JSON.stringify(then.template)).not.toContain('prod-w-1');
  });

  test('a pool that goes keeps its server group meanwhile', async () => {
    const { template: next } = await decide({ settings: { pools: { cp: CORE, v: { count: 1, roles: ['worker'] } } } });
    expect(next.resources).toMatchObject(built.resources);
  });

  test('the core hosts cannot all leave at once', async () => {
    expect((await decide({ settings: { pools: { other: CORE } }, allow: WAIVERS })).codes).toEqual(['last-core-host']);
  });

  test('an unreachable host may be a member, unless a quorum does not know it', async () => {
    const workers = { count: 1 };
    expect((await decide({ workers, observed: UNREACHABLE, allow: ['remove-host'] })).refusals).toMatchObject([
      { code: 'abandon-hosts', message: expect.stringContaining('timed out') },
    ]);
    expect((await decide({ workers, observed: UNREACHABLE, allow: ['abandon-hosts'] })).codes).toEqual([]);
    const others = { ...clusterOf(['prod-cp-1', 'prod-w-1']), ...UNREACHABLE };
    expect((await decide({ workers, observed: others })).codes).toEqual([]);
    expect((await decide({ workers, observed: { ...others, etcd: undefined } })).codes).toEqual(['abandon-hosts']);
  });

  test.each([{ record: { uid: 'another' } }, { etcdData: {} }, { unreadableRecord: { kind: 'newer' } }])(
    'a machine with %j is never deleted',
    async (state) => {
      const observed = { ...clusterOf(['prod-cp-1']), hosts: { 'prod-w-2': state } };
      expect((await decide({ workers: { count: 1 }, observed, allow: WAIVERS })).codes).toEqual(['host-in-use']);
    },
  );

  test('Heat may replace no vital part of a machine that stays or has yet to leave, nor their network', async () => {
    const { template: next } = await decide({ workers: { without: [1] }, allow: ['remove-host'] });
    const parts = ['images-attachment', 'images-volume', 'port', 'server'];
    expect(irreplaceableIn(next, stackWith())).toEqual([
      ...['.port', '.server'].map((part) => named('prod-cp-1', part)),
      ...['prod-w-1', 'prod-w-2'].flatMap((host) => parts.map((part) => named(host, part))),
      named('network.'),
      named('subnet.'),
    ]);
    expect(irreplaceableIn(next, undefined)).toEqual([]);
  });

  test('a machine that never reported is made again under new names, with no waiver', async () => {
    const stack = stackWith({ [named('prod-w-2', '.ready')]: 'CREATE_FAILED' }, 'CREATE_FAILED');
    const decision = await decide({ stack, observed: UNREACHABLE });
    expect(decision).toMatchObject({
      steps: ['replace:prod-w-2'],
      codes: [],
      warnings: [naming('CREATE_FAILED', 'why')],
    });
    expect(Object.keys(decision.template.resources)).toContain(named('prod-w-2', '.handle').replace('-1.', '-2.'));
  });

  test('a live machine outlasts an update of its port that failed, and is refused after a failed check', async () => {
    const after = (status: string) => decide({ stack: stackWith({ [named('prod-w-1', '.port')]: status }, status) });
    expect(await after('UPDATE_FAILED')).toMatchObject({ steps: ['update:stack'], codes: [], template: built });
    expect((await after('CHECK_FAILED')).refusals).toMatchObject([
      { code: 'live-host', fix: expect.stringMatching(/\b1\b.*\bwithout\b/) },
    ]);
  });

  test.each([{ apiBalancer: {} }, { externalNetwork: 'other' }])("%j warns of the API's address", async (settings) => {
    expect((await decide({ settings })).warnings).toEqual([expect.stringMatching(/\bapi-floating-ip\.\w+/)]);
  });
});

describe("a machine that holds volumes' data", () => {
  const volume = (phase: string) => ({
    kind: 'PersistentVolume',
    metadata: { name: 'pvc-1' },
    spec: {
      storageClassName: 'node-local',
      claimRef: { namespace: 'shop', name: 'orders' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ values: ['prod-w-2'] }] }] } },
    },
    status: { phase },
  });
  const inApi = (observed: object, phase: string) => ({
    ...observed,
    api: { nodes: {}, objects: { pv: volume(phase) } },
  });
  const onDisk = (observed: { hosts: object }, data: string[]) => ({
    ...observed,
    hosts: { ...observed.hosts, 'prod-w-2': { ...observed.hosts['prod-w-2'], storage: { data } } },
  });
  const LEFT = clusterOf(['prod-cp-1', 'prod-w-1']);
  const WAIVER = 'delete-data=prod-w-2';

  test.each([
    ['with a claim', inApi(LIVE, 'Bound'), { count: 1 }],
    ['whose claim was deleted', inApi(LIVE, 'Released'), { count: 1 }],
    ['that only its disk knows of', onDisk(LIVE, ['local']), { count: 1 }],
    ['after its host has left', onDisk(LEFT, ['nfs']), { count: 1 }],
    ['while it is unreachable', inApi({ ...LEFT, ...UNREACHABLE }, 'Released'), { count: 1 }],
    ['when it is replaced', onDisk(clusterOf(['prod-cp-1']), ['glusterfs']), { image: 'other' }],
  ])('is deleted only with consent: %s', async (_, observed, workers) => {
    const refused = await decide({
      workers,
      observed,
      allow: ['remove-host', 'abandon-hosts', 'delete-data=prod-w-1'],
    });
    expect(refused.refusals).toMatchObject([{ code: 'delete-data', allow: WAIVER }]);
    const { codes, plan } = await decide({ workers, observed, allow: ['remove-host', WAIVER] });
    expect(codes).toEqual([]);
    expect(plan.steps.filter(({ allow }) => allow.includes(WAIVER))).toMatchObject([
      { host: 'prod-w-2', summary: expect.stringContaining('/var/lib/garboard-storage/') },
    ]);
  });

  test('is destroyed only with consent, after a reset that kept the data', async () => {
    const codes = async (...allow: string[]) =>
      codesOf(planDestroy(await contextOf({ allow }), onDisk(clusterOf([]), ['local'])).refusals);
    expect([await codes('destroy-cluster'), await codes('destroy-cluster', 'delete-data')]).toEqual([
      ['delete-data'],
      [],
    ]);
  });
});

test('destroy needs its waiver, and hosts that are known to be free', async () => {
  const codes = async (observed: object, ...allow: string[]) =>
    codesOf(planDestroy(await contextOf({ allow }), observed).refusals);
  expect(await codes(LIVE, ...WAIVERS)).toEqual(['live-host']);
  expect(await codes(UNREACHABLE, 'destroy-cluster')).toEqual(NAMES.map(() => 'abandon-hosts'));
  expect(await codes(clusterOf([]))).toEqual(['destroy-cluster']);
  expect(await codes(clusterOf([]), 'destroy-cluster')).toEqual([]);
});

const marked = (value?: object) => ({ ...stackWith(), template: { ...built, outputs: { garboard: { value } } } });
const fileOf = (id: string, project = 'p') => ({ stack: { name: 'prod', id, project }, cloud: {} });

test.each([
  ['its own', { stackFile: fileOf('one') }, [], []],
  ['unmarked', { stack: marked() }, ['foreign-stack'], ['foreign-stack']],
  ["a later release's", { stack: marked({ format: 2, site: 'prod' }) }, ['newer-stack'], ['newer-stack']],
  ["another site's", { stack: marked({ format: 1, site: 'test' }) }, ['rename-site'], ['rename-site']],
  ["not the stack file's", { stackFile: fileOf('two') }, ['other-stack'], ['other-stack']],
  ['in another project', { stack: undefined, stackFile: fileOf('one', 'q') }, ['other-stack'], ['other-stack']],
  ['gone', { stack: undefined, stackFile: fileOf('one') }, ['other-stack'], []],
  ['partly deleted', { stack: stackWith({}, 'DELETE_FAILED') }, ['stack-deleting'], []],
])('a stack that is %s', async (_, changes, toApply, toDestroy) => {
  const context = await contextOf(changes);
  expect(codesOf(identityRefusals(context, 'apply'))).toEqual(toApply);
  expect(codesOf(identityRefusals(context, 'destroy'))).toEqual(toDestroy);
});
