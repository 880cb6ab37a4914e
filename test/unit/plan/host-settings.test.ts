import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectConverges, idsOf, matching } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { FAILING_COMMAND, UNKNOWN_MODULE } from '../../model/host.ts';
import { folder } from '../site/helpers.ts';
import { blankWith, installedWith, type Keys, siteWith } from './settings.ts';

const LAYOUT = { cp1: 'ce', cp2: 'ce', cp3: 'ce', w1: 'w', w2: 'w', w3: 'w' };
writeFileSync(join(folder, 'app.conf'), 'level = 1\n');
const installed = await installedWith(LAYOUT);

async function edited(keys: Keys, scenario = installed.clone()) {
  scenario.site = await siteWith(LAYOUT, keys);
  return scenario;
}

const FILES = { '/etc/app.conf': { source: 'app.conf', restart: ['app.service'] } };

test('settings are layered, a host that is no Node takes only its own, and no unit of the cluster restarts', async () => {
  const scenario = await blankWith(
    { cp1: 'c', e1: 'e', w1: 'w', w2: 'w' },
    {
      nodes: { sysctls: { 'vm.swappiness': 1, 'fs.file-max': 9 }, modules: ['a'] },
      groups: { infra: { sysctls: { 'vm.swappiness': 2 }, modules: ['b'] } },
      hosts: {
        w1: { group: 'infra' },
        w2: { group: 'infra', sysctls: { 'vm.swappiness': 3 } },
        e1: { modules: ['c'] },
      },
    },
  );
  await expectConverges(scenario);
  const on = (name: string) => scenario.datacenter.machine(name).settings;
  expect(
    ['cp1', 'w1', 'w2', 'e1'].map((name) => [on(name).sysctls['vm.swappiness'], on(name).modules.join('')]),
  ).toEqual([
    ['1', 'a'],
    ['2', 'ab'],
    ['3', 'ab'],
    [undefined, 'c'],
  ]);
  const { calls } = await expectConverges(await edited({ nodes: { files: FILES } }));
  expect(matching(calls, /: (restart|reload) /)).toEqual([]);
});

test("a host that is no Node gets none of its group's runtimes, and a conntrack sysctl brings its module", async () => {
  const infra = { runtimes: { a: { binary: '/bin/a' } }, sysctls: { 'net.netfilter.nf_conntrack_udp_timeout': 9 } };
  const scenario = await blankWith({ cp1: 'cw', e1: 'e' }, { groups: { infra }, hosts: { e1: { group: 'infra' } } });
  await expectConverges(scenario);
  expect(scenario.datacenter.machine('e1').settings).toMatchObject({ programs: [], modules: ['nf_conntrack'] });
});

describe('a bad setting', () => {
  const BAD = { nodes: { modules: [UNKNOWN_MODULE] } };

  test('stops at one worker', async () => {
    const { status, calls } = await (await edited({ ...BAD, upgrade: { maxUnavailable: 3 } })).apply();
    expect([status, matching(calls, /configure/)]).toEqual(['failed', ['w1: configure']]);
  });

  test('stops at one host of an install', async () => {
    const { status, calls } = await (await blankWith(LAYOUT, BAD)).apply();
    expect([status, matching(calls, /configure/)]).toEqual(['failed', ['w1: configure']]);
  });

  test('holds up no repair of etcd or the API', async () => {
    const scenario = await edited(BAD);
    for (const unit of ['etcd', 'kube-apiserver'] as const) stopUnit(scenario.datacenter, 'cp2', unit);
    const { steps } = await scenario.plan();
    const needsOf = (id: string): string[] =>
      steps.find((step) => step.id === id).needs.flatMap((each) => [each, ...needsOf(each)]);
    expect(matching(['start:etcd:cp2', 'start:kube-apiserver:cp2'].flatMap(needsOf), /^settings/)).toEqual([]);
  });
});

test("a file's units restart when it is written, repaired or deleted, and not for another setting", async () => {
  const scenario = await edited({ nodes: { files: FILES } });
  const restarts = async () =>
    (await scenario.plan()).steps.flatMap(({ host, action }) =>
      host === 'w1' && action.kind === 'configure-host' ? [action.restarts] : [],
    );
  expect(await restarts()).toEqual([[{ unit: 'app', starts: true }]]);
  await expectConverges(scenario);
  const machine = scenario.datacenter.machine('w1');
  machine.files = { ...machine.files, '/etc/app.conf': { ...machine.files['/etc/app.conf'], condition: 'edited' } };
  expect(await restarts()).toEqual([[{ unit: 'app', starts: true }]]);
  await expectConverges(scenario);
  await edited({ nodes: { files: FILES, modules: ['a'] } }, scenario);
  expect(await restarts()).toEqual([[]]);
  await edited({}, scenario);
  expect(await restarts()).toEqual([[{ unit: 'app', starts: false }]]);
  await expectConverges(scenario);
  expect(scenario.datacenter.machine('w1').files).not.toHaveProperty(['/etc/app.conf']);
});

test("a secret file's content is in no plan, and another's is", async () => {
  const kinds = async (secret: boolean) => {
    const { steps } = await (
      await edited({ nodes: { files: { '/etc/app.conf': { source: 'app.conf', secret } } } })
    ).plan();
    return steps
      .flatMap(({ action }) => (action.kind === 'configure-host' ? action.changes : []))
      .map(({ file }) => [file.content.kind, file.mode])[0];
  };
  expect([await kinds(true), await kinds(false)]).toEqual([
    ['secret-text', 0o600],
    ['text', 0o644],
  ]);
});

test('a package has the name that its system gives it, and stays when it is deleted', async () => {
  const scenario = await edited({
    nodes: { packages: [{ name: 'open-iscsi', dnf: 'iscsi-initiator-utils' }, { dnf: 'other' }, 'nvme-cli'] },
  });
  scenario.datacenter.machine('w2').missingTools = ['package:open-iscsi', 'package:other'];
  const { steps } = await scenario.plan();
  expect(steps.find(({ id }) => id === 'site-packages:w2').action.packages.map(({ apt }) => apt)).toEqual([
    'open-iscsi',
  ]);
  await expectConverges(scenario);
  expect(matching(idsOf(await (await edited({}, scenario)).plan()), /^(?!record)/)).toEqual([]);
});

test('a runtime brings its RuntimeClass, which selects the Nodes that have it, and takes it away again', async () => {
  const scenario = await edited({ hosts: { w1: { runtimes: { crun: { binary: '/usr/bin/crun' } } } } });
  expect(matching((await expectConverges(scenario)).calls, /: restart /)).toEqual(['w1: restart containerd']);
  const { objects, nodes } = scenario.datacenter.api;
  const { nodeSelector } = objects['RuntimeClass/crun'].scheduling;
  expect(
    Object.keys(nodes).filter((name) => Object.keys(nodeSelector).every((key) => nodes[name].labels[key])),
  ).toEqual(['w1']);
  await expectConverges(await edited({}, scenario));
  expect(scenario.datacenter.api.objects).not.toHaveProperty(['RuntimeClass/crun']);
});

describe('hooks', () => {
  const hooks = { beforeDrain: ['out'], beforeReturn: ['in'] };

  test('run around each drain, one Node after the other', async () => {
    const scenario = await edited({ nodes: { hooks }, hosts: { w1: { hooks: { beforeDrain: ['own'] } } } });
    await expectConverges(scenario);
    const ran: string[] = [];
    const { status } = await scenario.maintain(
      { hosts: ['w1', 'w2'], command: 'work' },
      { onEvent: (event) => event.type === 'step-done' && ran.push(event.step.id) },
    );
    expect([status, scenario.datacenter.machine('w1').commands]).toEqual(['done', ['out', 'own', 'work', 'in']]);
    const order = ['before-drain', 'drain', 'run-command', 'before-return', 'mark-node'];
    expect(matching(ran, /^(before|drain|run-command|mark)/)).toEqual(
      ['w1', 'w2'].flatMap((name) => order.map((verb) => `${verb}:${name}`)),
    );
  });

  test('one that keeps failing leaves its Node cordoned, and the next Node untouched', async () => {
    const scenario = await edited({ nodes: { hooks: { beforeReturn: [FAILING_COMMAND], timeout: 20 } } });
    await expectConverges(scenario);
    const { error } = await scenario.maintain({ hosts: ['w1', 'w2'] });
    const { nodes } = scenario.datacenter.api;
    expect([error.code, nodes.w1.cordonedBy, nodes.w2.cordonedBy]).toEqual(['timeout', 'garboard', undefined]);
    expect(scenario.datacenter.machine('w1').commands.length).toBeGreaterThan(2);
  });

  test('a group cannot leave together with the host that its hooks guard', async () => {
    const scenario = await edited({ groups: { ceph: { hooks } }, hosts: { w3: { group: 'ceph' } } });
    await expectConverges(scenario);
    const { site } = scenario.edit({ w3: '' });
    scenario.site = { ...site, groups: {} };
    expect(await scenario.apply({ allow: ['remove-host=w3'] })).toMatchObject({ refusals: ['hooks-dropped'], ran: [] });
    scenario.site = site;
    await expectConverges(scenario);
    expect(scenario.datacenter.machine('w3').commands).toEqual(['out']);
  });

  test('a host that has left the site file still runs its own', async () => {
    const scenario = await edited({ hosts: { w3: { hooks } } });
    await expectConverges(scenario);
    await expectConverges(scenario.edit({ w3: '' }));
    expect(scenario.datacenter.machine('w3').commands).toEqual(['out']);
  });
});
