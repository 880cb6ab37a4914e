import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { describe, expect, test } from 'vitest';
import { planText } from '../../../src/cli/output/plan-text.ts';
import { plain } from '../../../src/cli/output/terminal.ts';
import { settingsOf } from '../../../src/cluster/settings.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { withoutSecrets } from '../../../src/util/secret.ts';
import {
  expectConverges,
  expectRefusal,
  expectRefused,
  idsOf,
  matching,
  naming,
  restartsIn,
  warningsOf,
} from '../../model/expectations.ts';
import { changeNode } from '../../model/kubernetes.ts';
import { unitsOf } from '../../model/machine.ts';
import { surprises } from '../../model/rules/verdicts.ts';
import { Scenario } from '../../model/scenario.ts';
import { privateCa } from '../artifacts/private-ca.ts';
import { folder } from '../site/helpers.ts';
import { installedWith, type Keys, siteWith } from './settings.ts';

const PAIR = { cp1: 'ce', w1: 'w' };
privateCa(folder);
writeFileSync(join(folder, 'extra.conf'), 'token = hunter2\n');

/** All that garboard has put on the hosts and into the API. */
const contentOf = ({ datacenter: { machines, api } }: Scenario) => ({
  files: machines.map(({ files }) =>
    Object.fromEntries(Object.entries(files).map(([path, { recipe }]) => [path, recipe])),
  ),
  units: machines.map((machine) => Object.fromEntries(unitsOf(machine).map(([name, { started }]) => [name, started]))),
  nodes: Object.values(api.nodes).map(({ labels, taints }) => ({ labels, taints })),
  objects: api.objects,
});
const textOn = ({ datacenter }: Scenario, host: string, path: string) => datacenter.machine(host).files[path]?.text;
const unitsIn = (calls: string[]) => [...new Set(calls.map((call) => call.split(' ')[2]))].sort().join(' ');

const PLAIN = await Scenario.installed(PAIR);
async function changedTo(keys: Keys, scenario = PLAIN.clone()) {
  scenario.site = await siteWith(PAIR, keys);
  return scenario;
}

test.each<[Keys, string]>([
  [{ nodes: { labels: { tier: 'a' } } }, ''],
  [{ nodes: { staticLabels: { tier: 'a' }, taints: ['a=b:NoSchedule'] } }, 'kubelet'],
  [{ nodes: { reserved: { kube: { cpu: 1 } }, edits: [{ key: 'maxPods', value: 200 }] } }, 'kubelet'],
  [{ hosts: { w1: { group: 'infra', zone: 'a', region: 'b' } }, dns: { group: 'infra' } }, 'kubelet'],
  [{ hosts: { w1: { joinAddresses: ['192.0.2.11'] } } }, 'garboard-haproxy'],
  [
    { hosts: { w1: { externalIp: '203.0.113.21', ssh: { address: '192.0.2.21' } } } },
    'garboard-names garboard-routes kube-proxy',
  ],
  [{ names: { domain: 'example.com', entries: [{ ip: '192.0.2.5', names: ['nas'] }] } }, 'garboard-names'],
  [{ firewall: { allow: [{ port: 9100 }] } }, 'garboard-firewall'],
  [{ trustedCas: ['ca.crt'] }, 'containerd garboard-trust'],
  [{ proxy: { https: 'http://ada:hunter2@192.0.2.5:3128' } }, 'containerd garboard-backup'],
  [{ registries: { 'r.example.com': { ca: 'ca.crt', username: 'ada', password: 'hunter2' } } }, 'containerd'],
  [
    {
      etcd: {
        quota: '4Gi',
        cpu: 0.5,
        memory: '1Gi',
        heartbeatMs: 200,
        log: { file: '/var/log/e/e.log' },
        extraPaths: ['/srv/e'],
      },
    },
    'etcd',
  ],
  [
    {
      apiServer: {
        admission: { enable: ['DenyServiceExternalIPs'] },
        allowPrivileged: false,
        podSecurity: {},
        audit: {},
      },
    },
    'kube-apiserver',
  ],
  [
    { apiServer: { oidc: { issuerUrl: 'https://id.example.com', clientId: 'k' }, files: { 'a.conf': 'extra.conf' } } },
    'kube-apiserver',
  ],
  [{ apiServer: { signRequests: false } }, 'kube-controller-manager'],
  [{ healthCheck: { interval: 5 } }, 'garboard-health'],
  [{ healthCheck: { enabled: false } }, ''],
  [{ network: { mtu: 1400, proxyMode: 'iptables' } }, 'garboard-routes kube-proxy'],
  [{ dns: { upstreams: ['192.0.2.53:5353'], replicas: 1 } }, ''],
  [{ logLevel: 2 }, 'kube-apiserver kube-controller-manager kube-proxy kube-scheduler kubelet'],
])('%j runs as planned, restarts only %j, is kept in the record, and is undone when deleted', async (keys, units) => {
  const scenario = await changedTo(keys);
  const result = await expectConverges(scenario, { allow: [] });
  expect(surprises(result.shown[0], result)).toEqual([]);
  expect(unitsIn(restartsIn(result))).toBe(units);
  expect(contentOf(scenario)).not.toEqual(contentOf(PLAIN));

  const { record } = scenario.datacenter.machine('cp1');
  const recorded = siteOfRecord(JSON.parse(JSON.stringify(record?.cluster)));
  expect(JSON.stringify(record)).not.toContain('hunter2');
  expect(withoutSecrets([settingsOf(recorded), recorded.hosts])).toEqual(
    withoutSecrets([settingsOf(scenario.site), scenario.site.hosts]),
  );

  await expectConverges(await changedTo({}, scenario), { allow: [] });
  expect(contentOf(scenario)).toEqual(contentOf(PLAIN));
});

test.each<[string, string, string, Keys]>([
  ['network.nodePrefix', '24', '25', { network: { nodePrefix: 25 } }],
  ['network.services', '10.96.0.0/12', '10.32.0.0/16', { network: { services: '10.32.0.0/16' } }],
  ['api.port', '6443', '8443', { api: { port: 8443 } }],
  ['dns.address', '10.96.0.10', '10.96.0.53', { dns: { address: '10.96.0.53' } }],
  ['dns.domain', 'cluster.local', 'k8s.test', { dns: { domain: 'k8s.test' } }],
  ['etcd.clientPort', '2379', '12379', { etcd: { clientPort: 12379 } }],
  ['etcd.peerPort', '2380', '12380', { etcd: { peerPort: 12380 } }],
  ['etcd.dataDir', '/var/lib/etcd', '/srv/a', { etcd: { dataDir: '/srv/a' } }],
  ['nodes.kubeletDir', '/var/lib/kubelet', '/srv/a', { nodes: { kubeletDir: '/srv/a' } }],
  ['nodes.containerdDir', '/var/lib/containerd', '/srv/a', { nodes: { containerdDir: '/srv/a' } }],
  ['nodes.snapshotter', 'overlayfs', 'native', { nodes: { snapshotter: 'native' } }],
  ['cloudProvider', 'unset', 'set', { cloudProvider: {} }],
])('%s cannot change from %s to %s', async (key, was, now, keys) => {
  expect((await expectRefused(await changedTo(keys), 'fixed-setting')).split('\n')).toEqual([
    expect.stringMatching(naming(key, was, now)),
  ]);
});

test('a fixed setting cannot be deleted either, and reset does not look in the wrong folder', async () => {
  const scenario = await changedTo({}, await installedWith(PAIR, { etcd: { dataDir: '/srv/etcd' } }));
  expect(await expectRefused(scenario, 'fixed-setting')).toMatch(
    naming('etcd.dataDir', '/srv/etcd', '/var/lib/etcd', '/srv/etcd'),
  );
  await expectRefusal(scenario.reset(), 'fixed-setting');
});

test('writing out the default of a fixed setting changes nothing on a host', async () => {
  const scenario = await changedTo({ dns: { address: '10.96.0.10' }, etcd: { dataDir: '/var/lib/etcd/' } });
  expect(idsOf(await scenario.plan())).toEqual(['record:cp1']);
});

describe("a Node's labels and taints", () => {
  const WORKER = { 'node-role.kubernetes.io/worker': '' };
  const nodeOf = ({ datacenter }: Scenario) => datacenter.api.nodes.w1;

  test('are layered as defaults, then group, then host', async () => {
    const scenario = await changedTo({
      nodes: { labels: { a: 'nodes', b: 'nodes', c: 'nodes' }, taints: ['t=nodes:NoSchedule'] },
      groups: { infra: { labels: { b: 'group', c: 'group' }, taints: ['t=group:NoSchedule', 't:NoExecute'] } },
      hosts: { w1: { group: 'infra', labels: { c: 'host' } } },
    });
    await expectConverges(scenario);
    expect(nodeOf(scenario).labels).toEqual({
      ...WORKER,
      a: 'nodes',
      b: 'group',
      c: 'host',
      type: 'infra',
      'node-role.kubernetes.io/infra': 'true',
    });
    expect(nodeOf(scenario).taints).toEqual([
      { key: 't', value: 'group', effect: 'NoSchedule' },
      { key: 't', effect: 'NoExecute' },
    ]);
  });

  test("stay if they are other people's, while garboard's are restored and removed", async () => {
    const scenario = await changedTo({ hosts: { w1: { labels: { ours: 'a' }, taints: ['key=ours:NoSchedule'] } } });
    await expectConverges(scenario);
    const theirs = [
      { key: 'key', value: 'theirs', effect: 'NoExecute' },
      { key: 'gpu', effect: 'NoSchedule' },
    ];
    const { labels, taints = [] } = nodeOf(scenario);
    changeNode(scenario.datacenter.api, 'w1', { labels: { ...labels, theirs: 'b' }, taints: [...taints, ...theirs] });
    expect(idsOf(await scenario.plan())).toEqual([]);

    changeNode(scenario.datacenter.api, 'w1', { labels: { ...labels, theirs: 'b', ours: 'edited' }, taints: theirs });
    expect((await expectConverges(scenario)).ran).toEqual(['mark-node:w1']);
    expect(nodeOf(scenario)).toMatchObject({ labels: { ours: 'a', theirs: 'b' }, taints: [...theirs, ...taints] });

    await expectConverges(await changedTo({}, scenario));
    expect([nodeOf(scenario).labels, nodeOf(scenario).taints]).toEqual([{ ...WORKER, theirs: 'b' }, theirs]);
  });
});

describe("a registry's login", async () => {
  const PATH = '/etc/garboard/registries/r.example.com.toml';
  const login = (password: string, more = {}) => ({
    registries: { 'r.example.com': { username: 'ada', password, ...more } },
  });
  const recipeOn = ({ datacenter }: Scenario, host: string) => datacenter.machine(host).files[PATH].recipe;
  const KEEP = { replaceCredentials: false };
  const first = await installedWith(PAIR, login('hunter1', KEEP));

  test('is kept if that is asked for, with a warning, also through a restart for another reason', async () => {
    const scenario = await changedTo(login('hunter2', KEEP), first.clone());
    expect(await scenario.plan()).toMatchObject({
      steps: [],
      warnings: [expect.stringMatching(/^cp1, w1: .*replaceCredentials/)],
    });
    const result = await expectConverges(await changedTo({ ...login('hunter2', KEEP), logLevel: 4 }, scenario));
    expect(restartsIn(result)).toContain('w1: restart containerd');
    expect(recipeOn(scenario, 'w1')).toBe(recipeOn(first, 'w1'));
  });

  test('is replaced by default, and no plan shows it', async () => {
    const scenario = await changedTo(login('hunter2'), first.clone());
    const result = await expectConverges(scenario);
    expect([restartsIn(result), warningsOf(result)]).toEqual([
      ['cp1: restart containerd', 'w1: restart containerd'],
      '',
    ]);
    expect(recipeOn(scenario, 'w1')).not.toBe(recipeOn(first, 'w1'));
    expect(planText(result.shown[0], plain, true)).not.toMatch(/hunter/);
  });

  test("is the site file's on a new Node, and where the former was deleted", async () => {
    const scenario = first.clone();
    (await changedTo(login('hunter2', KEEP), scenario)).edit({ w2: 'w' });
    const { files } = scenario.datacenter.machine('w1');
    scenario.datacenter.tamper('w1', { files: { ...files, [PATH]: { ...files[PATH], condition: 'deleted' } } });
    await expectConverges(scenario);
    expect((await scenario.plan()).warnings).toEqual([expect.stringMatching(/^cp1: .*replaceCredentials/)]);
  });
});

describe('behind a proxy', async () => {
  const LAYOUT = { cp1: 'ce', cp2: 'c', lb1: 'l', w1: 'w' };
  const keys = {
    proxy: { http: 'http://192.0.2.5:3128', noProxy: ['.corp.example', 'localhost'] },
    api: { address: '192.0.2.100', extraNames: ['*.k8s.example.com'] },
    dns: { domain: 'k8s.test' },
    names: { domain: 'example.com' },
    backup: {},
  };
  const installed = await installedWith(LAYOUT, keys);

  test('all that is inside the cluster is reached directly', () => {
    const variables = parseEnv(textOn(installed, 'w1', '/etc/garboard/proxy.env') ?? '');
    const direct = [
      '.corp.example,localhost,127.0.0.1,::1,169.254.169.254,.svc,.k8s.test,10.244.0.0/16,10.96.0.0/12',
      '192.0.2.100,.k8s.example.com,w1,w1.example.com,192.0.2.21,192.0.2.11,192.0.2.12,192.0.2.51',
    ].join();
    expect(variables).toEqual({
      HTTP_PROXY: keys.proxy.http,
      http_proxy: keys.proxy.http,
      NO_PROXY: direct,
      no_proxy: direct,
    });
  });

  test("only containerd and the backups get it, and Kubernetes and etcd drop the host's own", () => {
    const files = Object.entries(installed.datacenter.machine('cp1').files);
    const unitsWith = (pattern: RegExp) =>
      files
        .flatMap(([path, { text = '' }]) => (pattern.test(text) ? (/([\w-]+)\.service/.exec(path)?.[1] ?? []) : []))
        .sort();
    expect(unitsWith(/^EnvironmentFile=.*proxy/m)).toEqual(['containerd', 'garboard-backup-run']);
    expect(unitsWith(/^UnsetEnvironment=HTTP_PROXY HTTPS_PROXY .*http_proxy https_proxy/m)).toEqual([
      'etcd',
      'kube-apiserver',
      'kube-controller-manager',
      'kube-proxy',
      'kube-scheduler',
      'kubelet',
    ]);
  });

  test('a new worker changes no other', async () => {
    const ids = idsOf(await installed.clone().edit({ w2: 'w' }).plan());
    expect(ids).toContain('start:containerd:w2');
    expect(matching(ids, /:w1$/)).toEqual([]);
  });
});

describe('image load', () => {
  test('imports on every Node, once for each run, and applies nothing of the site file', async () => {
    const scenario = await Scenario.installed({ cp1: 'c', e1: 'e', w1: 'w' });
    scenario.site = { ...scenario.site, logLevel: 4 };
    for (const _run of [1, 2]) {
      const { status, calls } = await scenario.loadImages();
      expect(status).toBe('done');
      expect(calls.filter((call) => !/write(Record|History)/.test(call))).toEqual([
        'cp1: importArchive',
        'w1: importArchive',
      ]);
    }
    expect(idsOf(await scenario.plan())).toContain('restart:kubelet:w1');
  });

  test('refuses a Node that is not installed, unless --limit leaves it out', async () => {
    const scenario = PLAIN.clone().edit({ w2: 'w' });
    expect(await expectRefusal(scenario.loadImages(), 'hosts-missing')).toMatch(/^w2 .*containerd/);
    expect(matching((await scenario.loadImages({ limit: ['w1'] })).calls, /import|w2/)).toEqual(['w1: importArchive']);
  });

  test('does the Nodes that answer, and does not claim success', async () => {
    const scenario = PLAIN.clone();
    scenario.datacenter.powerOff('w1');
    const { status, calls } = await scenario.loadImages();
    expect([status, matching(calls, /import/)]).toEqual(['incomplete', ['cp1: importArchive']]);
  });

  test('bootstraps no cluster', async () => {
    await expectRefusal(Scenario.blank(PAIR).loadImages(), 'no-cluster');
  });
});
