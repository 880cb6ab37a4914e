import { describe, expect, test } from 'vitest';
import { parseServedSite, servedSiteText } from '../../../src/desired/served-site.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { openCluster } from '../../../src/serve/cluster.ts';
import { register } from '../../../src/serve/join-scripts.ts';
import { setNodeLabels } from '../../../src/serve/node-labels.ts';
import { applicantOf } from '../../../src/serve/parameters.ts';
import { Secret } from '../../../src/util/secret.ts';
import { expectRefusal, idsOf, LOCAL_BACKUPS, matching, naming, once, restartsIn } from '../../model/expectations.ts';
import { REMOVALS, type Result, Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { ipOf } from '../../model/sites.ts';
import { causes, load, SITE } from '../site/helpers.ts';

const LAYOUT = { cp1: 'ce', cp2: 'ce', cp3: 'ce', w1: 'ws' };

async function expectDone(run: Promise<Result>) {
  const result = await run;
  expect(result.error?.message ?? result.outcome?.plan.refusals).toEqual([]);
  return result;
}

async function expectSettles(scenario: Scenario, allow: string[] = []) {
  const forecast = idsOf(await scenario.plan({ allow }));
  const result = await expectDone(scenario.apply({ allow }));
  expect(result.status).toBe('done');
  expect(result.ran.toSorted()).toEqual(forecast.map((id) => id.replace(/#.*/, '')).toSorted());
  expect(await scenario.plan()).toMatchObject({ steps: [], refusals: [], unreachable: [] });
  return result;
}

async function joined(versions?: object) {
  const scenario = await Scenario.installed(LAYOUT, versions);
  await expectDone(scenario.join('w1'));
  await expectSettles(scenario);
  return scenario;
}

const clusterOf = ({ datacenter, site }: Scenario) => openCluster(new Session(datacenter, 'serve'), site);
const ask = async (scenario: Scenario, query: string) =>
  register(await clusterOf(scenario), applicantOf(new URLSearchParams(query)));
const labelsOn = ({ datacenter }: Scenario, name: string) => datacenter.api.nodes[name].labels;
const recordOf = ({ datacenter }: Scenario) => datacenter.machine('cp2').record?.cluster;

async function withGuest(query = '') {
  const scenario = await joined();
  scenario.datacenter.machine('w5');
  await ask(scenario, `hostname=w5&ip=${ipOf('w5')}${query}`);
  await expectDone(scenario.join('w5'));
  return scenario;
}

describe('a host that has yet to join', () => {
  test('is a warning, and holds up no upgrade, rotation or reset', async () => {
    const scenario = await Scenario.installed(LAYOUT, { kubernetes: '1.33.5' });
    expect(await scenario.plan()).toMatchObject({
      steps: [],
      unreachable: [],
      warnings: [expect.stringMatching(/join-script w1/)],
    });
    expect(await scenario.status()).toMatchObject({
      healthy: true,
      notes: [expect.stringMatching(/join-script w1/), LOCAL_BACKUPS],
    });
    await expectSettles(scenario.pin({ kubernetes: '1.34.3' }));
    await expectDone(scenario.rotate('certificates'));
    await expectDone(scenario.reset());
  });

  test('is in the record, so one that joins and then leaves the file is still removed', async () => {
    const scenario = await Scenario.installed(LAYOUT);
    await expectDone(scenario.join('w1'));
    await expectRefusal(scenario.edit({ w1: '' }).apply(), 'remove-host');
    expect((await expectDone(scenario.apply({ allow: REMOVALS }))).ran).toContain('clean:w1');
  });

  test('is added with no restart of anything', async () => {
    expect(restartsIn(await expectSettles((await joined()).edit({ w2: 'ws' })))).toEqual([]);
  });
});

describe('a join', () => {
  test('changes and locks no other host, and leaves apply nothing to do there', async () => {
    const scenario = await Scenario.installed(LAYOUT);
    const { calls } = await expectDone(scenario.join('w1'));
    expect(calls.filter((call) => !/^w1: | api /.test(call))).toEqual([]);
    expect(matching(idsOf(await scenario.plan()), /:w1/)).toEqual([]);
  });

  test('that is killed at any call is finished by the next', async () => {
    const { calls } = await (await Scenario.installed(LAYOUT)).join('w1');
    for (const index of calls.keys()) {
      const scenario = await Scenario.installed(LAYOUT);
      await scenario.join('w1', { saboteur: (_call, each) => each === index && 'kill-after' });
      await expectDone(scenario.join('w1'));
      expect(matching(idsOf(await scenario.plan()), /:w1/), calls[index]).toEqual([]);
    }
  });

  test('that is repeated leaves a pending change to apply', async () => {
    const scenario = await joined();
    scenario.site = { ...scenario.site, logLevel: 3 };
    expect((await expectDone(scenario.join('w1'))).calls).toEqual([]);
  });

  test('waits for a rotation to end', async () => {
    const scenario = await Scenario.installed(LAYOUT);
    await scenario.rotate('certificates', { saboteur: once(/restart etcd/, 'kill-before') });
    expect(await expectRefusal(scenario.join('w1'), 'not-now')).toContain('rotation');
  });
});

describe('a host that has joined', () => {
  test('is the same object to the planner for as long as it is not read again', async () => {
    const { datacenter, site } = await joined();
    const observer = new Observer(new Session(datacenter, 'reader'), site);
    const { hosts } = await observer.observe();
    expect((await observer.observe('all', { workers: new Set() })).hosts.w1).toBe(hosts.w1);
  });

  test('is drained for an upgrade, and follows a new CA', async () => {
    const scenario = await joined({ kubernetes: '1.33.5' });
    expect((await expectSettles(scenario.pin({ kubernetes: '1.34.3' }))).ran).toContain('drain:w1');
    const { ran } = await expectDone(scenario.rotate('ca', { allow: ['restart-pods'] }));
    expect(ran.filter((id) => id === 'restart:kubelet:w1')).toHaveLength(3);
    expect(await scenario.plan()).toMatchObject({ steps: [], unreachable: [] });
  });

  test('has had all its steps before the service that they pass through restarts', async () => {
    const { calls } = await expectDone((await joined()).rotate('certificates', { slowHost: 'w1' }));
    const last = calls.findLastIndex((call) => call.startsWith('w1: '));
    expect(calls.findIndex((call) => call.endsWith('restart garboard-serve'))).toBeGreaterThan(last);
  });

  test('and is off is unreachable, blocks a rotation, and is remembered if it is removed so', async () => {
    const scenario = await joined();
    scenario.datacenter.powerOff('w1');
    expect((await scenario.plan()).unreachable).toEqual(['w1']);
    await expectRefusal(scenario.rotate('certificates'), 'skip-host');
    await expectSettles(scenario.edit({ w1: '' }), REMOVALS);
    expect(recordOf(scenario)?.abandoned).toMatchObject([{ name: 'w1' }]);
  });

  test('is removed through the service, which goes last', async () => {
    const scenario = await joined();
    const { ran } = await expectSettles(scenario.edit({ w1: '' }), REMOVALS);
    expect(matching(ran, /^(drain|clean|prune)/).slice(0, 3)).toEqual(['drain:w1', 'clean:w1', 'prune:cp1']);
    expect(recordOf(scenario)?.abandoned).toEqual([]);
    expect(scenario.datacenter.machine('cp1').units['garboard-serve']).toBeUndefined();
  });

  test('is told of a new control-plane host', async () => {
    const { ran } = await expectSettles((await joined()).edit({ cp4: 'c' }));
    expect(ran.indexOf('restart:garboard-agent:w1')).toBeGreaterThan(ran.indexOf('start:garboard-serve:cp4'));
    expect(ran).toContain('start:garboard-serve:cp4');
  });

  test('may change to SSH, but not the other way', async () => {
    const scenario = await joined();
    await expectSettles(scenario.edit({ w1: 'w' }));
    expect(scenario.datacenter.machine('w1').units['garboard-agent']).toBeUndefined();
    await expectRefusal(scenario.edit({ w1: 'ws' }).apply(), 'join-changed');
  });
});

describe('what comes through serve', () => {
  test('can be maintained and held before any apply has recorded it', async () => {
    const scenario = await withGuest();
    const withoutFile = await scenario.maintain({ hosts: ['w5'], reboot: true }, { keepsInstalled: true });
    expect(withoutFile.refusals).toEqual(['site-file-needed']);
    const { ran } = await expectDone(scenario.maintain({ hosts: ['w5'], reboot: true, hold: true }));
    expect([matching(ran, /^(drain|reboot):/), recordOf(scenario).held]).toEqual([['drain:w5', 'reboot:w5'], ['w5']]);
    await expectDone(scenario.maintain({ hosts: ['w5'], release: true }));
    await expectSettles(scenario);
  });

  test('enters the record and survives apply, even once the API has lost it', async () => {
    const scenario = await withGuest('&labels.dynamic=a=b,c=&labels.static=disk=ssd');
    await expectSettles(scenario);
    expect(recordOf(scenario)?.served).toMatchObject({ w5: { host: { ip: ipOf('w5'), domain: 'local' } } });
    const { api } = scenario.datacenter;
    api.objects = Object.fromEntries(Object.entries(api.objects).filter(([key]) => !key.includes('served')));
    expect((await expectSettles(scenario)).ran).toEqual([]);
    expect(labelsOn(scenario, 'w5')).toMatchObject({ a: 'b', c: '', disk: 'ssd' });
  });

  test('is noted as behind if it is skipped before any apply has reached it', async () => {
    const scenario = await withGuest();
    scenario.datacenter.powerOff('w5');
    await scenario.rotate('certificates', { allow: ['skip-host=w5'] });
    expect(recordOf(scenario)?.behind).toMatchObject([{ name: 'w5', rotations: ['certificates'] }]);
  });

  test('is taken over by the site file, and then leaves with it', async () => {
    const scenario = await withGuest();
    expect((await expectSettles(scenario.edit({ w5: 'ws' }))).ran).toContain('forget:w5');
    expect((await expectSettles(scenario.edit({ w5: '' }), REMOVALS)).ran).toContain('clean:w5');
    expect(recordOf(scenario)?.served).toBeUndefined();
  });

  test("a set of labels replaces all but Kubernetes's, the file's and the static ones", async () => {
    const scenario = await withGuest('&labels.dynamic=old=1&labels.static=disk=ssd');
    scenario.site = { ...scenario.site, nodes: { ...scenario.site.nodes, labels: { site: 'a' } } };
    await expectSettles(scenario);
    const set = async (labels: Record<string, string>) => setNodeLabels(await clusterOf(scenario), 'w5', labels);
    await set({ new: '2', 'node-role.kubernetes.io/worker': '' });
    expect(labelsOn(scenario, 'w5')).toEqual({
      new: '2',
      disk: 'ssd',
      site: 'a',
      'node-role.kubernetes.io/worker': '',
    });
    expect(matching((await expectSettles(scenario)).ran, /^(?!record)/)).toEqual([]);
    await expect(set({ site: 'b' })).rejects.toThrow('site=a');
    await expect(set({ disk: 'hdd' })).rejects.toThrow(/(?=.*\bdisk\b).*static/);
    await expect(set({ 'node-role.kubernetes.io/control-plane': '' })).rejects.toThrow(/\broles\b/);
  });

  test.each([
    [`hostname=cp1&ip=${ipOf('cp1')}`, 403, ['cp1', 'worker']],
    [`hostname=w1&ip=${ipOf('w1')}`, 409, ['w1', 'joined']],
    [`hostname=w2&ip=${ipOf('w2')}`, 409, ['w2', 'SSH']],
    ['hostname=w3&ip=192.0.2.99', 409, ['w3', ipOf('w3')]],
    [`hostname=new&ip=${ipOf('cp2')}`, 409, ['cp2']],
    ['hostname=new&ip=10.96.0.1', 409, ['10.96.0.1', 'range']],
    ['hostname=new&ip=2001:db8::1', 409, ['IPv6']],
    ['hostname=kubernetes&ip=192.0.2.99', 409, ['kubernetes', 'API']],
    ['hostname=localhost&ip=192.0.2.99', 409, ['localhost', 'API']],
    ['hostname=kubernetes.default.svc&ip=192.0.2.99', 400, ['DNS label']],
    ['hostname=new&ip=127.0.0.1', 400, ['127.0.0.1']],
    ['hostname=new&ip=192.0.2.99&labels.static=node-role.kubernetes.io/x=1', 400, ['kubelet']],
    ['hostname=new&ip=192.0.2.99&labels.dynamic=a', 400, ['"a"', '=']],
    ['hostname=new&ip=192.0.2.99&labels.dynamic=`id`=a', 400, ['`id`', 'key']],
    ['hostname=new&hostname=old&ip=192.0.2.99', 400, ['hostname']],
    ['hostname=new&ip=192.0.2.99&leave_kubectl=maybe', 400, ['leave_kubectl']],
    ['hostname=new', 400, [' ip ']],
  ])('%s is refused, and changes nothing', async (query, status, facts) => {
    const scenario = (await joined()).edit({ w2: 'w', w3: 'ws' });
    await expectDone(scenario.apply());
    const { objects } = scenario.datacenter.api;
    const answer = ask(scenario, query);
    await expect(answer).rejects.toMatchObject({ status });
    for (const fact of facts) await expect(answer).rejects.toThrow(fact);
    expect(scenario.datacenter.api.objects).toBe(objects);
  });
});

test('only a plain worker with no SSH settings may join by script', async () => {
  const hosts = `  - { name: a, ip: 192.0.2.31, roles: [worker, control-plane], join: script }
  - { name: b, ip: 192.0.2.32, roles: [worker], join: Script, ssh: { user: ops } }\n`;
  expect(await causes(SITE + hosts)).toEqual([
    expect.stringMatching(naming('hosts[a].join:', 'worker')),
    expect.stringContaining('hosts[b].ssh:'),
  ]);
});

test("the service's copy of the site has a Node's secrets, and no others", async () => {
  const site = await load(`${SITE}ssh: { user: ops, sudoPassword: for-sudo, identityFile: ./key }
registries: { docker.io: { username: ada, password: for-pulls } }
backup:
  recipients: [age1h04fmlcgwrvj8fnql6zm5vhfuzujpp8a0qsz99pc3h40plmglf8qzd45dy]
  s3: { endpoint: "https://s3.example.com", bucket: backups, accessKeyId: id, secretAccessKey: for-backups }`);
  const text = servedSiteText(site);
  expect(text).not.toMatch(/for-sudo|for-backups|\/key/);
  const password = parseServedSite(text)?.registries['docker.io'].password;
  expect([password instanceof Secret, password?.reveal()]).toEqual([true, 'for-pulls']);
  expect(parseServedSite(text.replace('"version":1', '"version":2'))).toBeUndefined();
});

test('another Node.js restarts the agent and the join service, and a host that joins then gets that one', async () => {
  const scenario = await joined();
  scenario.datacenter.nodejs = '26.1.0';
  const { ran } = await expectSettles(scenario.edit({ w2: 'ws' }));
  expect(ran).toEqual(expect.arrayContaining(['restart:garboard-agent:w1', 'restart:garboard-serve:cp1', 'prune:w1']));
  await expectDone(scenario.join('w2'));
  expect(restartsIn(await expectSettles(scenario))).toEqual([]);
  for (const name of ['cp1', 'w1', 'w2']) {
    const paths = Object.keys(scenario.datacenter.machine(name).files);
    expect(paths.filter((path) => path.includes('/nodejs/'))).toEqual(['/opt/garboard/nodejs/26.1.0/node']);
  }
});
