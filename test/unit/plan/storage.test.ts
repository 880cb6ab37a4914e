import { describe, expect, test } from 'vitest';
import { whyNotHealed } from '../../../src/plan/storage/healing.ts';
import {
  expectConverges,
  expectDegraded,
  expectRefusal,
  expectRefused,
  matching,
  naming,
  warningsOf,
} from '../../model/expectations.ts';
import { REMOVALS, type Result, type Scenario } from '../../model/scenario.ts';
import { ipOf, type Layout } from '../../model/sites.ts';
import { installedWith, siteWith } from './settings.ts';

const LAYOUT = { cp1: 'ce', w1: 'w', w2: 'wg', h1: 'g', h2: 'g', h5: 'n' };
const VOLUMES = { files: { type: 'nfs', size: '1Gi' }, shared: { type: 'glusterfs', size: '1Gi' } };
const installed = await installedWith(LAYOUT, { storage: { volumes: VOLUMES, local: {} } });
const GIVING_UP = { allow: [...REMOVALS, 'abandon-hosts'] };

async function edited(scenario: Scenario, changes: Layout, volumes: object = VOLUMES) {
  scenario.edit(changes);
  scenario.site = {
    ...scenario.site,
    storage: (await siteWith({ ...LAYOUT, h9: 'r' }, { storage: { volumes, local: {} } })).storage,
  };
  return scenario;
}

const operationsIn = ({ calls }: Result) => matching(calls, /storage (?!heal)/).map((call) => call.replace(/.* /, ''));
const hostsOf = async (scenario: Scenario, volume = 'shared') => (await scenario.status()).volumes?.[volume].hosts;
const objectsOf = ({ datacenter }: Scenario) => datacenter.etcd.api.objects;
const clientsOf = ({ datacenter }: Scenario) => ({
  nfs: /Clients = (.*);/.exec(datacenter.machine('h5').files['/etc/garboard/ganesha.conf'].text ?? '')?.[1].split(', '),
  glusterfs: datacenter.machine('h1').storage?.volumes.shared.options['auth.allow'].split(','),
});

function bind(scenario: Scenario, name: string, spec = {}, phase = 'Bound') {
  const key = `PersistentVolume/${name}`;
  const object = objectsOf(scenario)[key] ?? {
    kind: 'PersistentVolume',
    metadata: { name, labels: { 'garboard/storage': 'x' } },
  };
  const claimRef = { namespace: 'app', name: 'data', uid: '1' };
  const bound = { ...object, spec: { ...object.spec, ...spec, claimRef }, status: { phase } };
  scenario.datacenter.etcd.api.objects = { ...objectsOf(scenario), [key]: bound };
  return scenario;
}

describe('volumes', () => {
  test('are made, mounted and listed by the first apply', async () => {
    expect(await installed.plan()).toMatchObject({ steps: [], warnings: [] });
    expect(await installed.status()).toMatchObject({
      healthy: true,
      volumes: { files: { hosts: ['h5'] }, shared: { hosts: ['h1', 'h2', 'w2'] } },
    });
    expect(Object.keys(objectsOf(installed))).toEqual(
      expect.arrayContaining([
        'PersistentVolume/garboard-files',
        'PersistentVolume/garboard-shared',
        'StorageClass/node-local',
      ]),
    );
  });

  test('admit the Nodes of the day, with no restart', async () => {
    const scenario = installed.clone().edit({ w1: '', w3: 'w' });
    expect(matching((await expectConverges(scenario)).calls, /restart garboard-(nfs|glusterfs)/)).toEqual([]);
    const nodes = ['cp1', 'w2', 'w3'].map(ipOf);
    expect(clientsOf(scenario)).toEqual({ nfs: nodes, glusterfs: [...nodes, ipOf('h1'), ipOf('h2')] });
  });

  test('spread over a pool of more than three, and a registry has its own', async () => {
    const more = { ...VOLUMES, second: VOLUMES.shared, images: { type: 'glusterfs-registry', size: '1Gi' } };
    const scenario = await edited(installed.clone(), { h3: 'g', h4: 'r' }, more);
    await expectConverges(scenario);
    expect(await Promise.all(['shared', 'second', 'images'].map((name) => hostsOf(scenario, name)))).toEqual([
      ['h1', 'h2', 'w2'],
      ['h1', 'h2', 'h3'],
      ['h4'],
    ]);
  });

  test('that leave the file stay while a claim uses them, and come back with their data', async () => {
    const scenario = await edited(bind(installed.clone(), 'garboard-shared'), {}, {});
    expect(warningsOf(await expectConverges(scenario))).toMatch(/volume shared.*app\/data/);
    expect(Object.keys((await scenario.status()).volumes ?? {})).toEqual(['shared']);
    await expectConverges(bind(scenario, 'garboard-shared', {}, 'Released'));
    expect(matching(Object.keys(objectsOf(scenario)), /PersistentVolume/)).toEqual([]);
    expect(operationsIn(await expectConverges(await edited(scenario, {})))).toEqual([]);
    expect(await hostsOf(scenario)).toEqual(['h1', 'h2', 'w2']);
  });

  test('keep their claim, whatever the file reserves them for', async () => {
    const volumes = { ...VOLUMES, files: { type: 'nfs', size: '2Gi', claim: 'other/one' } };
    const scenario = await edited(bind(installed.clone(), 'garboard-files'), {}, volumes);
    expect((await scenario.plan()).warnings.join()).toMatch(naming('app/data', 'other/one'));
    await expectConverges(scenario);
    expect(objectsOf(scenario)['PersistentVolume/garboard-files'].spec).toMatchObject({
      capacity: { storage: '2Gi' },
      claimRef: { namespace: 'app', name: 'data' },
    });
  });

  test.each([
    ['files', ['h5']],
    ['shared', ['h1', 'h2', 'w2']],
  ])('are never made anew in place of a lost one: %s', async (name, hosts) => {
    const scenario = installed.clone();
    for (const host of hosts) scenario.datacenter.wipe(host);
    const result = await expectDegraded(scenario);
    expect(matching(operationsIn(result), /create|make/)).toEqual([]);
    expect(warningsOf(result)).toMatch(naming('lost', name, hosts.join(', ')));
    expect((await scenario.status()).problems).toEqual([
      expect.stringMatching(naming(name, hosts.join(', '), 'site file')),
    ]);
    await expectConverges(await edited(scenario, {}, {}));
    expect(matching(operationsIn(await expectConverges(await edited(scenario, {}))), /create|make/)).toHaveLength(1);
  });
});

const CHANGES: [string, Layout, string[], ((scenario: Scenario) => void)?][] = [
  ['a host is replaced', { h1: '', h3: 'g' }, ['h2', 'h3', 'w2']],
  ['a Node loses the role', { w2: 'w', h3: 'g' }, ['h1', 'h2', 'h3']],
  ['every host is replaced', { w2: '', h1: '', h2: '', h3: 'g', h4: 'g', h6: 'g' }, ['h3', 'h4', 'h6']],
  ['the pool shrinks to one', { h1: '', h2: '' }, ['w2']],
  ['a dead host is replaced', { h1: '', h3: 'g' }, ['h2', 'h3', 'w2'], ({ datacenter }) => datacenter.powerOff('h1')],
  ['a host was re-imaged', {}, ['h1', 'h2', 'w2'], ({ datacenter }) => datacenter.wipe('h1')],
];

describe.each(CHANGES)('when %s', (_name, changes, hosts, prepare) => {
  const start = () => {
    const scenario = installed.clone();
    prepare?.(scenario);
    return scenario.edit(changes);
  };

  test('the plan foretells each operation, and the bricks end on the hosts that stay', async () => {
    const scenario = start();
    const result = await expectConverges(scenario);
    const foretold = result.shown[0].steps.flatMap(({ action }) =>
      action.kind === 'change-storage' ? action.operation : [],
    );
    expect(operationsIn(result)).toEqual(foretold);
    expect(await hostsOf(scenario)).toEqual(hosts);
    for (const host of hosts)
      expect(scenario.datacenter.machine(host).storage).toMatchObject({
        whole: ['shared'],
        members: { length: hosts.length },
      });
  });

  test('a run that is killed at any call is finished by the next', async () => {
    const { calls } = await start().apply({ allow: REMOVALS });
    for (let index = 0; index < calls.length; index++) {
      const scenario = start();
      await scenario.apply({ allow: REMOVALS, saboteur: (_call, number) => number === index && 'kill-after' });
      await expectConverges(scenario);
      expect(await hostsOf(scenario), calls[index]).toEqual(hosts);
    }
  });
});

describe('the only copy', () => {
  test('of an NFS volume holds its host, until the data is on the next and no claim uses the former', async () => {
    const scenario = installed.clone().edit({ h5: '', h6: 'n' });
    expect(await expectRefused(scenario, 'only-copy', GIVING_UP)).toContain('/var/lib/garboard-storage/nfs/files');
    scenario.datacenter.tamper('h6', { storage: scenario.datacenter.machine('h5').storage });
    expect(await expectRefused(bind(scenario.clone(), 'garboard-files'), 'only-copy', GIVING_UP)).toContain(
      'PersistentVolume/garboard-files',
    );
    await expectConverges(scenario);
    expect(objectsOf(scenario)['PersistentVolume/garboard-files'].spec.nfs.server).toBe(ipOf('h6'));
    expect(scenario.datacenter.machine('h5').storage?.folders).toEqual(['files']);
  });

  test('holds the last hosts of a pool while a claim uses it', async () => {
    const scenario = await edited(installed.clone(), { w2: 'w', h1: '', h2: '' }, { files: VOLUMES.files });
    expect(await expectRefused(bind(scenario.clone(), 'garboard-shared'), 'only-copy', GIVING_UP)).toMatch(
      naming('shared', 'app/data', 'glusterfs'),
    );
    expect(operationsIn(await expectConverges(scenario))).toEqual([]);
  });

  test('of a node-local volume holds its Node', async () => {
    const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions: [{ values: ['w1'] }] }] } };
    const scenario = bind(installed.clone(), 'pvc-1', { storageClassName: 'node-local', nodeAffinity }).edit({
      w1: '',
    });
    expect(await expectRefused(scenario, 'only-copy', GIVING_UP)).toMatch(naming('node-local', 'app/data'));
    await expectConverges(bind(scenario, 'pvc-1', {}, 'Released'));
  });

  test.each([
    [['h5'], { h5: '', h6: 'n' }],
    [['h1', 'h2'], { h1: '', h2: '' }],
    [['h1', 'h2', 'w2'], { h1: '', h2: '', w2: '', h3: 'g' }],
  ])('on dead hosts is given up only by name: %s', async (dead, changes) => {
    const scenario = installed.clone().edit(changes);
    for (const host of dead) scenario.datacenter.powerOff(host);
    expect(await expectRefused(scenario, 'only-copy', { allow: REMOVALS })).toContain('--allow abandon-hosts');
    // A volume whose every brick is gone stays a problem for as long as the site file lists it.
    await (dead.length === 2 ? expectConverges : expectDegraded)(scenario, GIVING_UP);
  });
});

test('a pool that lacks a host changes no brick, and holds up no other work', async () => {
  const scenario = installed.clone().edit({ h2: '', h3: 'g', w3: 'w' });
  scenario.datacenter.powerOff('h1');
  const result = await scenario.apply({ allow: REMOVALS });
  expect(operationsIn(result)).toEqual(['set']);
  expect(warningsOf(result)).toMatch(/glusterfs pool.*\bh1\b/);
  expect(result.ran).toContain('await-node:w3');
  expect(scenario.datacenter.machine('h2').units['garboard-glusterfs']?.process).toBeDefined();
  scenario.datacenter.powerOn('h1');
  await expectConverges(scenario);
  expect(await hostsOf(scenario)).toEqual(['h1', 'h3', 'w2']);
});

test('a host that was dropped while it was down never passes for the pool', async () => {
  const scenario = installed.clone();
  scenario.datacenter.powerOff('h1');
  await expectConverges(scenario.edit({ h1: '' }));
  scenario.datacenter.powerOn('h1');
  const { storage } = scenario.datacenter.machine('h1');
  scenario.datacenter.tamper('h1', {
    storage: { ...storage, volumes: { shared: { ...storage.volumes.shared, version: 99 } } },
  });
  await expectRefused(scenario.edit({ h1: 'g' }), 'foreign-data');
  expect(operationsIn(await expectConverges(scenario, { allow: ['foreign-data'] }))).toEqual([
    'forget-pool',
    'probe',
    'set',
    'add-copy',
  ]);
});

test("a volume's type, and a pool host's address and pool, cannot change", async () => {
  const retyped = await edited(installed.clone(), {}, { ...VOLUMES, files: VOLUMES.shared });
  expect(await expectRefused(retyped, 'fixed-setting')).toContain('storage.volumes.files.type');
  expect(await expectRefused(installed.clone().edit({ h1: 'r' }), 'fixed-setting')).toMatch(/^h1 (?!.*address).*pool/);
  const moved = installed.clone();
  moved.move('h1', '192.0.2.99');
  expect(await expectRefused(moved, 'fixed-setting')).toMatch(/^h1 .*address/);
});

describe('maintenance', () => {
  test('takes pool hosts one at a time, each after the bricks have healed', async () => {
    const scenario = installed.clone();
    scenario.site = { ...scenario.site, upgrade: { ...scenario.site.upgrade, maxUnavailable: 3 } };
    const { ran } = await scenario.maintain({ hosts: ['h1', 'h2', 'w2'], reboot: true });
    expect(matching(ran, /heal|reboot/).map((id) => id.split(':')[0])).toEqual(
      Array(3).fill(['await-heal', 'reboot']).flat(),
    );
  });

  test('is refused while another replica is unreachable or held', async () => {
    const [down, held] = [installed.clone(), installed.clone()];
    down.datacenter.powerOff('h1');
    await held.maintain({ hosts: ['h1'], hold: true });
    for (const scenario of [down, held])
      await expectRefusal(scenario.maintain({ hosts: ['h2'], reboot: true }), 'only-copy');
  });
});

test.each([
  [[0, 0, 0], undefined],
  [[0, 4, 0], expect.stringMatching(/^4 files/)],
  [[0, undefined, 0], expect.stringMatching(/ on 1 .*down/)],
  [[undefined, 7, 7], undefined],
  [[undefined, 7], expect.stringMatching(/ on 0 .*down/)],
  [[undefined, undefined, 0], expect.stringMatching(/ on 0, 1 .*down/)],
  [[], expect.stringMatching(/^GlusterFS/)],
])('whether the first of the bricks %j may go', (pending, objection) => {
  expect(
    whyNotHealed(
      pending.map((count, index) => ({ ip: String(index), pending: count })),
      '0',
    ),
  ).toEqual(objection);
});
