import { describe, expect, test } from 'vitest';
import type { Site } from '../../../src/schema/site.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { Datacenter } from '../../model/datacenter.ts';
import { expectConverges, once } from '../../model/expectations.ts';
import {
  alterData,
  changeFile,
  damageData,
  deleteNode,
  hangUnit,
  raiseAlarm,
  rollBackData,
  stopUnit,
} from '../../model/histories/drift.ts';
import { inUse } from '../../model/histories/journeys.ts';
import { commandsIn, runCommandLine } from '../../model/operator.ts';
import { Scenario } from '../../model/scenario.ts';
import { type Layout, ONE_HOST, STACKED, THREE } from '../../model/sites.ts';
import { PATHS } from '../../model/tls.ts';
import { HEAD, load } from '../site/helpers.ts';

interface Outage {
  layout?: Layout;
  fault: (datacenter: Datacenter, scenario: Scenario) => unknown;
  /** What the advice asks of a person. */
  byHand?: (datacenter: Datacenter, scenario: Scenario) => unknown;
  /** Which of the commands to run, where the advice offers a choice. */
  choice?: number;
}

const each = (names: string, act: (datacenter: Datacenter, name: string) => unknown) => (datacenter: Datacenter) =>
  names.split(' ').map((name) => act(datacenter, name));
const off = (names: string) => each(names, (datacenter, name) => datacenter.powerOff(name));
const wipe = (names: string) => each(names, (datacenter, name) => datacenter.wipe(name));
const days = (count: number) => (datacenter: Datacenter) => datacenter.wait((count * DAY_MS) / 1000);
const killedAt = (pattern: RegExp) => ({ saboteur: once(pattern, 'kill-after'), allow: ['restart-pods'] });

const giveSpare = (name: string) => (datacenter: Datacenter, scenario: Scenario) => {
  const { ip } = datacenter.machine('h9');
  scenario.site = {
    ...scenario.site,
    hosts: scenario.site.hosts.map((host) => (host.name === name ? { ...host, ip } : host)),
  };
};

/** By the code of the first cause that `diagnose` names after the unreachable hosts, or else of that. */
const OUTAGES: [code: string, what: string, Outage][] = [
  ['ssh-timeout', 'a member is off, and is re-imaged', { fault: off('cp1'), byHand: wipe('cp1') }],
  ['ssh-timeout', 'a member is off, and gets a spare', { fault: off('cp1'), byHand: giveSpare('cp1') }],
  ['ssh-timeout', 'a worker is off', { fault: off('w1'), byHand: (_, scenario) => scenario.edit({ w1: '' }) }],
  ['quorum-lost', 'two members are wiped', { fault: wipe('cp1 cp2') }],
  ['quorum-lost', 'two members are damaged', { fault: each('cp1 cp2', damageData) }],
  ['quorum-lost', 'two members are off', { fault: off('cp1 cp2') }],
  [
    'quorum-held',
    'one member is held and one off',
    {
      fault: async (datacenter, scenario) => [
        await scenario.maintain({ hosts: ['cp1'], hold: true }),
        datacenter.powerOff('cp2'),
      ],
    },
  ],
  ['no-data', 'every member is wiped', { fault: wipe('cp1 cp2 cp3') }],
  ['no-data', 'the only member is damaged', { layout: ONE_HOST, fault: each('cp1', damageData) }],
  ['no-space', 'etcd is full', { fault: (datacenter) => raiseAlarm(datacenter, 'NOSPACE') }],
  ['corrupt', 'an alarm has outlived its cause', { fault: (datacenter) => raiseAlarm(datacenter, 'CORRUPT') }],
  ...[0, 1].flatMap((choice): [string, string, Outage][] => [
    [
      'corrupt',
      `the only member has an alarm, choice ${choice}`,
      { layout: ONE_HOST, fault: (datacenter) => raiseAlarm(datacenter, 'CORRUPT'), choice },
    ],
    ['members-differ', `all differ, choice ${choice}`, { fault: each('cp2 cp3', alterData), choice }],
  ]),
  ['member-damaged', 'a member is damaged', { fault: each('cp1', damageData) }],
  ['member-damaged', 'a member is stale', { fault: each('cp2', rollBackData) }],
  ['member-damaged', 'a member differs', { fault: each('cp1', alterData) }],
  [
    'record-lost',
    'every record is empty',
    { fault: each('cp1 cp2 cp3', (datacenter, name) => datacenter.tamper(name, { record: undefined })) },
  ],
  ['certificates-lapsed', 'the certificates have expired', { fault: days(400) }],
  ['ca-lapsed', 'the CAs have expired', { fault: days(3660) }],
  ['unit-stopped', 'a kubelet is stopped', { fault: (datacenter) => stopUnit(datacenter, 'w1', 'kubelet') }],
  ['unit-hung', 'a runtime is hung', { fault: (datacenter) => hangUnit(datacenter, 'w1', 'containerd') }],
  ['node-missing', 'a Node is deleted', { fault: each('w1', deleteNode) }],
  [
    'drift',
    'a file is deleted',
    { fault: (datacenter) => changeFile(datacenter, 'cp1', PATHS.etcdctl, { condition: 'deleted' }) },
  ],
  [
    'unfinished-operation',
    'an upgrade is killed',
    { fault: (_, scenario) => scenario.pin({ kubernetes: '1.34.4' }).apply(killedAt(/restart kube-apiserver/)) },
  ],
  [
    'unfinished-operation',
    'a rotation is killed',
    { fault: (_, scenario) => scenario.rotate('ca', killedAt(/restart etcd/)) },
  ],
  [
    'unfinished-operation',
    'a restore is killed',
    { fault: (_, scenario) => scenario.restore(scenario.backup(), killedAt(/restoreEtcd/)) },
  ],
];

async function expectValid({ hosts }: Site) {
  const listed = hosts.map(({ name, ip, roles }) => ({ name, ip, roles }));
  expect((await load(`${HEAD}hosts: ${JSON.stringify(listed)}`)).hosts).toHaveLength(hosts.length);
}

const SOURCES: Record<string, (scenario: Scenario) => Promise<string | undefined>> = {
  async diagnose(scenario) {
    const causes = await scenario.causes();
    return (causes.find(({ code }) => code !== 'ssh-timeout') ?? causes[0])?.next;
  },
  /** Whatever apply cannot repair, it must explain. */
  async apply(scenario) {
    const { outcome, error } = await scenario.apply();
    const { refusals = [], problems = [], warnings = [] } = outcome?.plan ?? {};
    return [error?.fix, ...refusals.map(({ fix }) => fix), ...warnings, ...problems].find(
      (text) => text && commandsIn(text).length > 0,
    );
  },
};

describe.each(Object.keys(SOURCES))('the advice of %s leads to a healthy cluster', (source) => {
  // Of a host that is off, apply says only that it is unreachable.
  const outages = OUTAGES.filter(([, , { byHand }]) => source === 'diagnose' || !byHand);

  test.each(outages)('%s: %s', async (code, _what, { layout = STACKED, fault, byHand, choice = 0 }) => {
    const scenario = await inUse(layout);
    const { datacenter } = scenario;
    const backup = scenario.backup();
    await fault(datacenter, scenario);
    datacenter.wait(10);
    expect((await scenario.causes()).map((cause) => cause.code)).toContain(code);

    const advice = await SOURCES[source](scenario);
    byHand?.(datacenter, scenario);
    await expectValid(scenario.site);
    const command = advice && commandsIn(advice)[choice].replace('HOST', 'cp1');
    const { error, refusals = [] } = command ? await runCommandLine(scenario, command, backup) : {};
    expect([error?.message, refusals]).toEqual([undefined, []]);
    // The closing line of a recovery says to replace the hosts that it did without, and to apply.
    const lost = scenario.site.hosts.filter(({ ip }) => !datacenter.at(ip)?.powered);
    for (const { name } of lost) datacenter.wipe(name);
    if (lost.length > 0) await scenario.apply();
    expect([(await scenario.status()).problems, await scenario.causes()]).toEqual([[], []]);
  });
});

test('the advice after the removal of a failed control-plane host shuts its disk out', async () => {
  const scenario = await inUse(THREE);
  const { datacenter } = scenario;
  const lost = datacenter.machine('cp1').keys;
  datacenter.powerOff('cp1');
  await expectConverges(scenario.edit({ cp1: '', cp4: 'cew' }));
  for (const command of commandsIn((await scenario.status()).notes.join()))
    expect((await runCommandLine(scenario, command)).status).toBe('done');
  const { authorities, serviceAccount, encryption, standby } = datacenter.machine('cp2').keys;
  const inUseNow = JSON.stringify([authorities, serviceAccount, encryption, standby]);
  const secrets = [
    ...Object.values(lost.authorities).map(({ key }) => key),
    lost.serviceAccount.key,
    lost.encryption[0].secret,
  ];
  expect(secrets.filter((secret) => inUseNow.includes(JSON.stringify(secret)))).toEqual([]);
});
