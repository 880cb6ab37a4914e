import { describe, expect, test } from 'vitest';
import { Observer } from '../../../src/observe/observer.ts';
import { planApply } from '../../../src/plan/commands/apply.ts';
import { NOT_BOOTSTRAPPED } from '../../../src/plan/core/context.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { expectConverges, expectRefused, idsOf, matching, naming, once } from '../../model/expectations.ts';
import { changeFile } from '../../model/histories/drift.ts';
import { REMOVALS, Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { ipOf, ONE_HOST, SEPARATE, STACKED, THREE } from '../../model/sites.ts';

const allow = REMOVALS;

describe('removing', () => {
  test('the last API server stays while its successor is unreachable', async () => {
    const scenario = (await Scenario.installed({ cp1: 'cw', e1: 'e' })).edit({ cp1: '', cp2: 'cw' });
    scenario.datacenter.powerOff('cp2');
    expect(await expectRefused(scenario, 'last-api-server', { allow })).toMatch(/cp1.*cp2/);
    scenario.datacenter.powerOn('cp2');
    await expectConverges(scenario);
  });

  test('a control-plane host stays while a Node names it as its way to the API', async () => {
    const scenario = (await Scenario.installed({ cp1: 'ce', cp2: 'c', w1: 'w' })).edit({ cp2: '' });
    const through = (name: string) => {
      const hosts = scenario.site.hosts.map((host) =>
        host.name === 'w1' ? { ...host, joinAddresses: [ipOf(name)] } : host,
      );
      scenario.site = { ...scenario.site, hosts };
    };
    through('cp2');
    expect(await expectRefused(scenario, 'join-address-in-use', { allow })).toMatch(/joinAddresses.*w1/);
    through('cp1');
    await expectConverges(scenario);
  });

  test("a host does not join with someone's files on its images disk, which its removal would delete", async () => {
    const scenario = (await Scenario.installed(ONE_HOST)).edit({ w1: 'w' });
    const hosts = scenario.site.hosts.map((host) =>
      host.name === 'w1' ? { ...host, disks: { images: '/dev/vdb' } } : host,
    );
    scenario.site = { ...scenario.site, hosts };
    const survey = { cpus: 2, memory: 2 ** 32, freeSpace: {}, hasSwap: false, enforcesSelinux: false, clockOffset: 0 };
    const mount = (holds: string) =>
      scenario.datacenter.tamper('w1', {
        disks: { images: { device: 'busy', folder: 'mounted', holds } },
        survey: {
          ...survey,
          controllers: ['cpu', 'cpuset', 'memory', 'pids'],
          listening: [],
          mounts: {},
          routes: [{ range: '0.0.0.0/0', device: 'eth0', hasGateway: true }],
          mtus: {},
          nameservers: [],
          leftovers: [],
          usedFolders: ['/var/lib/containerd'],
        },
      });
    mount('LABEL=photos TYPE=ext4');
    expect(await expectRefused(scenario, 'unfit-host')).toMatch(naming('w1', '/var/lib/containerd'));
    mount('LABEL=garboard-images TYPE=ext4');
    await expectConverges(scenario);
  });

  test('a host that refuses the login is not taken for dead', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w2: '' });
    scenario.datacenter.tamper('w2', { refusesLogin: true });
    expect(await expectRefused(scenario, 'abandon-hosts', { allow })).toMatch(/^w2 .*login/);
    await expectConverges(scenario, { allow: [...allow, 'abandon-hosts'] });
  });

  test('the snapshot is taken on a member that has not drifted', async () => {
    const scenario = (await Scenario.installed(THREE)).edit({ cp3: '', cp4: 'cew' });
    scenario.datacenter.powerOff('cp3');
    changeFile(scenario.datacenter, 'cp1', '/usr/local/bin/etcdctl', { condition: 'deleted' });
    expect(matching((await expectConverges(scenario)).ran, /^snapshot/)).toEqual(['snapshot-before-cp3:cp2']);
  });

  test('--limit with an out-of-date file takes no other host out of a load balancer or the Node policy', async () => {
    const scenario = (await Scenario.installed(SEPARATE)).edit({ cp2: '', e2: '', e3: '' });
    expect(idsOf(await scenario.plan({ limit: ['w1', 'cp1'] }))).toEqual([]);
  });
});

describe('an etcd host that gets a new address and keeps the old', () => {
  async function moved(layout: Record<string, string>) {
    const scenario = await Scenario.installed(layout);
    scenario.datacenter.tamper('cp1', { otherIp: ipOf('cp9') });
    const hosts = scenario.site.hosts.map((host) => (host.name === 'cp1' ? { ...host, ip: ipOf('cp9') } : host));
    return Object.assign(scenario, { site: { ...scenario.site, hosts } });
  }

  test('leaves etcd before its data is touched, and joins again', async () => {
    expect(matching(idsOf(await (await moved(THREE)).plan()), /^(remove-member|set-aside|add-learner)/)).toEqual([
      'remove-member:cp1',
      'set-aside:cp1',
      'add-learner:cp1',
    ]);
  });

  test('is refused if it is the only member', async () => {
    expect(await expectRefused(await moved(ONE_HOST), 'quorum')).toMatch(/^cp1 .*leave/);
  });
});

describe("other people's files and data", () => {
  test('a new role is refused where it would overwrite them', async () => {
    const scenario = await Scenario.installed(SEPARATE);
    scenario.datacenter.tamper('e1', { foreignFiles: ['/etc/containerd/config.toml'] });
    await expectConverges(scenario);
    expect(await expectRefused(scenario.edit({ e1: 'ew' }), 'host-in-use')).toMatch('/etc/containerd/config.toml');
  });

  test("an audit policy that garboard's list lacks is theirs, unless the whole list is lost", async () => {
    const { site, datacenter } = await Scenario.installed(ONE_HOST);
    const observed = await new Observer(new Session(datacenter, 'reader'), site).observe();
    const policy = '/etc/kubernetes/audit-policy.yaml';
    const { [policy]: _unlisted, ...files } = observed.hosts.cp1.files;
    const refusalsWith = (change) => {
      const hosts = { cp1: { ...observed.hosts.cp1, occupied: [policy], ...change } };
      const request = { site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED };
      return planApply(request, { ...observed, hosts }).refusals.map(({ code }) => code);
    };
    expect([{}, { files }, { files: {}, unlistedFiles: {} }].map(refusalsWith)).toEqual([[], ['host-in-use'], []]);
  });

  test('a reset of an unfinished bootstrap leaves the etcd data on a worker alone', async () => {
    const scenario = Scenario.blank(STACKED);
    const data = { clusterId: 'theirs', memberId: 'theirs', writes: 1 };
    scenario.datacenter.tamper('w1', { data });
    await scenario.apply({ saboteur: once(/start etcd/, 'kill-before') });
    expect(scenario.datacenter.machine('w1').record).toBeDefined();
    expect((await scenario.reset()).status).toBe('done');
    expect(scenario.datacenter.machine('w1')).toMatchObject({ data, record: undefined });
  });
});
