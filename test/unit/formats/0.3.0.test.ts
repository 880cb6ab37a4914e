import { copyFileSync, cpSync, mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { openHelm } from '../../../src/addons/helm.ts';
import { readReleases } from '../../../src/addons/releases.ts';
import { openCache } from '../../../src/artifacts/cache.ts';
import { lockFileOf, openLockFile } from '../../../src/artifacts/lock-file.ts';
import { readSavedPlan } from '../../../src/cli/shared/saved-plan-file.ts';
import { readBackupName } from '../../../src/cluster/backups/names.ts';
import { fingerprintsOf, keysText } from '../../../src/cluster/keys.ts';
import { readIndex } from '../../../src/daemon/backup/index-file.ts';
import { judgeFiles } from '../../../src/daemon/backup/judge.ts';
import { openCoreHost } from '../../../src/daemon/upkeep/core-host/core-host.ts';
import { addonsOf } from '../../../src/desired/addons/addon.ts';
import { parseServedSite } from '../../../src/desired/served-site.ts';
import type { Host } from '../../../src/host/host.ts';
import { parseReport } from '../../../src/host/report.ts';
import { nodeStateOf } from '../../../src/kube/nodes.ts';
import { servedEntryOf } from '../../../src/kube/served.ts';
import { stackFileFrom } from '../../../src/openstack/outputs.ts';
import { desiredStackOf } from '../../../src/openstack/plan/desired-stack.ts';
import { identityRefusals } from '../../../src/openstack/plan/guards.ts';
import { designOf } from '../../../src/openstack/template/design.ts';
import { cachedCredential } from '../../../src/operations/access/credential-cache.ts';
import { readCredentials } from '../../../src/run/credential-history.ts';
import { readHistory } from '../../../src/run/history.ts';
import { readStackFile } from '../../../src/schema/stack-file.ts';
import { checkHostToken } from '../../../src/serve/host-token.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { openLocalState } from '../../../src/state/local-state.ts';
import { toolVersionIn } from '../../../src/versions/tools.ts';
import { siteWith } from '../plan/settings.ts';
import { asJson, ENV, samplesOf } from './samples.ts';

// garboard 0.3.0 wrote these files, most of them in the model, whose keys are plain words. record.cp1.json and keys.json are
// of site.yaml, in the middle of a rotation. Never make them anew. `archives.test.ts` opens the backups and the bundle, and
// `integration/stored-formats.test.ts` what only a host's scripts or the lab can read.
const { pathOf, textOf, jsonOf } = samplesOf('0.3.0');
const reportOf = (tag: string, name: string) => parseReport(`${tag}\t${textOf(name)}\0`, [0, 0]);
const temporaryFolder = () => mkdtempSync(join(inject('scratch'), 'formats-'));

function setVariable(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe("on the operator's machine", () => {
  test('its site file means the same', async () => {
    expect(asJson((await loadSite([pathOf('site.yaml')], ENV)).site)).toMatchObject(jsonOf('site.loaded.json'));
  });

  test('its lock file is read whole, and still pins the tools', async () => {
    const lock = await openLockFile(lockFileOf(pathOf('site.yaml')), 'upstream').read();
    expect(lock).toEqual(jsonOf('site.lock.json'));
    const keys = Object.keys(lock.sha256);
    expect([toolVersionIn(keys, 'helm'), toolVersionIn(keys, 'crictl')]).toEqual(['4.2.4', '1.36.0']);
  });

  function localStateWith(name: string) {
    const folder = temporaryFolder();
    mkdirSync(join(folder, '.garboard/clusters/uid-1'), { recursive: true });
    copyFileSync(pathOf(name), join(folder, '.garboard/clusters/uid-1', name));
    return openLocalState(join(folder, 'site.yaml'));
  }

  test('its local state is read whole, with keys and without', async () => {
    const { since } = jsonOf('state.json');
    expect(await localStateWith('state.json').read()).toEqual([{ site: 'prod', keys: jsonOf('keys.json'), since }]);
    expect(await localStateWith('name.json').keylessUid('prod')).toBe('uid-1');
  });

  test('its saved plan is read whole', async () => {
    expect(await readSavedPlan(pathOf('plan.json'))).toEqual(jsonOf('plan.json'));
  });

  test('what it cached is found', async () => {
    const folder = temporaryFolder();
    cpSync(pathOf('cache'), folder, { recursive: true });
    const cache = openCache(join(folder, 'artifacts'), 'upstream');
    expect(await cache.byName({ component: 'kubernetes', version: '1.34.3', arch: 'amd64', file: 'kubelet' })).toEqual({
      path: expect.stringContaining(folder),
      sha256: jsonOf('site.lock.json').sha256['kubernetes/1.34.3/amd64/kubelet'],
      size: 11,
    });
    setVariable('GARBOARD_CACHE', folder);
    expect(await cachedCredential(['prod', 'ada'], () => Promise.reject(new Error('issued anew')))).toEqual({
      cert: 'certificate of ada',
      key: 'throw-away',
      expires: Date.parse('2200-01-01'),
    });
  });
});

describe('on the hosts', () => {
  test.each([
    ['cp1', { cluster: { rotation: { what: 'ca', phase: 'trust' }, held: ['w1'], addons: ['app'] } }],
    ['w1', { host: { name: 'w1', roles: ['nfs', 'worker'] } }],
    ['bootstrap', { cluster: { operation: { kind: 'founding' } } }],
    ['upgrade', { cluster: { upgrade: { from: { kubernetes: '1.33.5' } }, behind: [{ name: 'w2' }] } }],
    ['maintenance', { cluster: { maintenance: { pending: ['w1'] }, abandoned: [{ name: 'w2' }] } }],
    ['restore', { cluster: { operation: { kind: 'restoring' }, fenced: ['cp3'] } }],
    ['adoption', { cluster: { adopted: true, adoption: 'move' } }],
    ['reset', { resetting: true }],
  ])('record.%s.json is read whole', (name, expected) => {
    const { record } = reportOf('record', `record.${name}.json`).state;
    expect(record).toEqual(jsonOf(`record.${name}.json`));
    expect(record).toMatchObject(expected);
  });

  test('its record stands in for the site file', () => {
    const { artifacts: _artifacts, ssh: _ssh, timeouts: _timeouts, ...shared } = jsonOf('site.loaded.json');
    expect(asJson(siteOfRecord(jsonOf('record.cp1.json').cluster))).toMatchObject({
      ...shared,
      hosts: [...shared.hosts, { name: 'w3', join: 'script', labels: { team: 'web' } }],
    });
  });

  test('its keys are read whole, and are those that its record names', () => {
    const { keys } = reportOf('keys', 'keys.json');
    expect(keys && keysText(keys)).toBe(textOf('keys.json'));
    expect(keys && fingerprintsOf(keys)).toEqual(jsonOf('record.cp1.json').cluster.keys);
  });

  test("its join service's site is read whole, and its token is accepted", () => {
    const { artifacts: _artifacts, ssh: _ssh, timeouts: _timeouts, hosts, ...shared } = jsonOf('site.loaded.json');
    const served = parseServedSite(textOf('served-site.json'));
    expect(asJson(served)).toMatchObject({ ...shared, hosts: hosts.map((host) => ({ ...host, ssh: {} })) });
    expect(served?.registries['registry.example.com'].password?.reveal()).toBe(ENV.PASSWORD);
    expect(served?.trustedCas[0].reveal()).toBe(textOf('ca.crt'));
    expect(checkHostToken(jsonOf('keys.json'), textOf('join-token.txt'), Date.parse('2030-01-31'))).toBe('w2');
  });

  test.each([
    ['history.json', 'readHistory'],
    ['upkeep/history.json', 'readUpkeepHistory'],
  ] as const)('%s is read whole', async (name, method) => {
    const host = { [method]: async () => textOf(name) } as unknown as Host;
    expect(await readHistory([host], method)).toEqual(jsonOf(name).runs);
  });

  test('its list of issued credentials is read whole', async () => {
    const lines = textOf('credentials.jsonl').trim().split('\n');
    const read = await readCredentials([{ readCredentials: async () => textOf('credentials.jsonl') } as Host]);
    expect([...read]).toEqual(lines.map((line) => [line, JSON.parse(line)]));
    expect([...read.values()].map(({ credential }) => credential.subject)).toEqual(['ada', 'w2', 'w3']);
  });

  test('the daemon goes on from its history, check-ins and alerts', async () => {
    const saved = {};
    let uptime = 0;
    const { lookout, signing, telling, watch } = await openCoreHost({
      self: 'cp1',
      clock: () => 0,
      uptime: () => uptime,
      log() {},
      load: async (name) => jsonOf(`upkeep/${name}.json`),
      save: async (name, value) => void (saved[name] = value),
    } as never);
    expect(telling.told).toEqual(jsonOf('upkeep/alerts.json').told);

    // A new backup makes it write its history.
    const record = jsonOf('record.maintenance.json').cluster;
    const view = { self: 'cp1', record, reports: { cp1: { backup: { lastGood: 1 } } } };
    Object.assign(lookout, { view, look: async () => view, now: () => Date.parse('2030-02-20') });
    telling.pass = async () => {};
    uptime = 1e9;
    await watch();
    expect(saved).toMatchObject({ history: { runs: expect.arrayContaining(jsonOf('upkeep/history.json').runs) } });
    expect(signing.overdue()).toEqual({ w1: expect.stringContaining('2030-02-17T07:12:32') });
  });

  test('its index of backups is read whole, and vouches for its backups', async () => {
    setVariable('GARBOARD_BACKUP_INDEX', pathOf('backup-index.json'));
    const made = await readIndex();
    expect(made).toEqual(jsonOf('backup-index.json').backups);
    const names = made.map(({ name }) => name);
    expect(await judgeFiles(pathOf('backups'), names, made)).toMatchObject(names.map(() => ({ condition: 'good' })));
    expect(names.map(readBackupName)).toEqual(
      ['08:01:24', '08:01:43'].map((time) => ({
        kind: 'scheduled',
        uid: 'uid-1',
        host: 'cp1',
        created: Date.parse(`2027-01-02T${time}Z`),
      })),
    );
  });

  test('the outcome of its last backup is read', () => {
    const { lastGood, error } = jsonOf('backup-status.json');
    expect(reportOf('backup', 'backup-status.json').state.backup).toMatchObject({ lastGood, error });
  });
});

describe('in the API', () => {
  test('its entry from the join service is read whole, as its record has it', () => {
    expect(servedEntryOf(jsonOf('served-entry.json'))).toEqual([['w3', jsonOf('record.cp1.json').cluster.served.w3]]);
  });

  test('its notes on a Node are read', () => {
    expect(nodeStateOf(jsonOf('node.json'))).toMatchObject({
      owned: ['tier', 'example.com/tier'],
      cordonedBy: 'garboard',
      drained: true,
    });
  });

  // With another recipe, the add-on would be upgraded and its hooks run.
  test('its Helm release is read whole, and its add-on keeps its recipe', async () => {
    const site = await siteWith({ cp1: 'cew' }, { addons: { web: { path: pathOf('chart'), values: { size: 2 } } } });
    const [helm, [addon]] = [openHelm(site, {} as never, '', new AbortController().signal), addonsOf(site)];
    expect(await readReleases({ list: async () => jsonOf('helm-release.json') } as never)).toMatchObject([
      {
        name: 'web',
        namespace: 'web',
        status: 'deployed',
        good: 1,
        depth: 0,
        isByHand: false,
        recipe: await helm.recipeOf(addon),
        hiddenFiles: await helm.hiddenFilesOf(addon),
        values: { size: 2 },
        deleteHooks: ['Pod last'],
        crds: [textOf('chart/crds/a.yaml')],
        objects: [{ kind: 'ConfigMap', data: { a: '1' } }],
      },
    ]);
  });
});

// cloud.heat.json has the template that it made, and made-up outputs in the form that the template gives them.
describe('in OpenStack', () => {
  test('its stack file is read whole, and follows from its outputs', async () => {
    const place = { project: 'project-1', region: 'north', publicAuthUrl: 'https://keystone.example.com/v3' };
    expect(await readStackFile(pathOf('cloud.yaml'))).toEqual(jsonOf('cloud.stack.json'));
    expect(stackFileFrom(jsonOf('cloud.heat.json'), place as never)).toEqual(jsonOf('cloud.stack.json'));
  });

  test("its stack is known as the site's, and keeps every machine and resource", async () => {
    const [design, stack] = [designOf((await loadSite([pathOf('cloud.yaml')], {})).site), jsonOf('cloud.heat.json')];
    expect(identityRefusals({ design, stack, stackFilePath: '', project: 'project-1', allow: [] }, 'apply')).toEqual(
      [],
    );
    const { kept, toDelete, template } = desiredStackOf(design, stack);
    expect([kept.map(({ host }) => host), toDelete]).toEqual([['prod-cp-1', 'prod-w-1'], []]);
    expect(Object.keys(template.resources)).toEqual(expect.arrayContaining(Object.keys(stack.resources)));
  });
});
