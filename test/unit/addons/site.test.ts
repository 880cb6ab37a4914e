import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { objectsIn, podDataLost } from '../../../src/addons/objects.ts';
import { withRunningPod } from '../../../src/addons/reload.ts';
import { addonsOf } from '../../../src/desired/addons/addon.ts';
import { listenersOf } from '../../../src/desired/ports.ts';
import { toYaml } from '../../../src/render/files.ts';
import { withoutSecrets } from '../../../src/util/secret.ts';
import { causes, folder, load, report, SITE } from '../site/helpers.ts';
import { problem, transcriptOf } from '../site/wording.ts';

const WEB = 'repository: "https://charts.example.com", chart: web, version: 1.0.0';

function file(name: string, text: string) {
  writeFileSync(join(folder, name), text);
  return `./${name}`;
}

test('values keep their types and their letter case, and later ones win', async () => {
  const values = file('values.yaml', '\uFEFFa: { fromFile: on, both: 1 }\r\nlist: [1, 2]\r\n');
  const site = await load(
    [
      `${SITE}addons:
  web:
    { ${WEB}, valuesFiles: [${values}], secretValues: { 'a.x\\.y': "\${SECRET}" },
      values: { a: { both: 2, Text: "3", on: true, name: "\${NAME}", gone: 1 }, list: [{ port: 80 }] } }`,
      'addons: { web: { values: { a: { gone: null } } } }',
    ],
    { NAME: '7', SECRET: ' s3cret ' },
  );
  expect(addonsOf(site)[0].values).toEqual({
    a: { fromFile: true, both: 2, Text: '3', on: true, name: '7', gone: null, 'x.y': ' s3cret ' },
    list: [{ port: 80 }],
  });
  expect(JSON.stringify(withoutSecrets(site))).not.toMatch(/s3cret|fromFile/);
});

test('each add-on comes after those that it needs', async () => {
  const site = await load(`${SITE}addons: { a: { ${WEB}, needs: [c, b] }, b: { ${WEB} }, c: { ${WEB}, needs: [b] } }`);
  expect(addonsOf(site).map(({ name, depth }) => name + depth)).toEqual(['b0', 'c1', 'a2']);
});

const REFUSED = [
  ['addons: { a: {} }', problem('site.yaml:8:11: addons.a', 'chart', 'manifests')],
  ['addons: { a: { chart: web, version: 1.0.0 } }', problem('site.yaml:8:11: addons.a', 'chart', 'repository')],
  ['addons: { a: { chart: "oci://example.com/web" } }', problem('site.yaml:8:11: addons.a', 'chart', 'version')],
  [
    'addons: { a: { chart: "oci://example.com/web:1", version: 1.0.0 } }',
    problem('site.yaml:8:16: addons.a.chart', '"oci://example.com/web:1"', 'chart'),
  ],
  [
    'addons: { a: { chart: --debug, repository: "https://example.com", version: 1.0.0 } }',
    problem('site.yaml:8:16: addons.a.chart', '"--debug"', 'chart'),
  ],
  [
    'addons: { a: { chart: "oci://example.com/web", version: ^1.0.0 } }',
    problem('site.yaml:8:48: addons.a.version', 'chart', 'version'),
  ],
  ['addons: { a: { path: ./web, version: 1.0.0 } }', problem('site.yaml:8:29: addons.a.version', 'key', 'path')],
  [`addons: { a_b: { ${WEB} } }`, problem('site.yaml:8:11: addons.a_b', '"a_b"')],
  [`addons: { web: { ${WEB}, needs: [webb] } }`, problem('site.yaml:8:96: addons.web.needs[0]', 'webb')],
  [`addons: { a: { ${WEB}, needs: [a] } }`, problem('site.yaml:8:86: addons.a.needs', 'cycle', 'needs', 'a needs a')],
  [`dashboard: {}\naddons: { headlamp: { ${WEB} } }`, problem('site.yaml:9:11: addons.headlamp', 'headlamp')],
  [
    `addons: { a: { manifests: [${file('list.yaml', '---\n---\nkind: List\n')}] } }`,
    problem('site.yaml:8:28: addons.a.manifests[0]', '2', 'document 2'),
  ],
  [
    `addons: { a: { ${WEB}, valuesFiles: [${file('tabs.yaml', 'a:\n\tb: 1\n')}] } }`,
    problem('site.yaml:8:100: addons.a.valuesFiles[0]', '2', 'tab', 'line 2'),
  ],
  ['ingress: {}', problem('site.yaml:8:1: ingress.group', 'infra', 'Traefik')],
  ['network: { chart: { version: 1.0.0 } }', problem('site.yaml:8:12: network.chart', 'builtin', 'chart')],
  ['network: { driver: none, addon: cilium }', problem('site.yaml:8:26: network.addon', 'cilium')],
  ...['calico', 'cilium', 'none'].map((driver) => [
    `network: { policy: false, driver: ${driver} }`,
    problem('site.yaml:8:12: network.policy', 'NetworkPolicy', driver),
  ]),
  [
    'components: { kubeProxy: { args: { v: "2" } } }\nnetwork: { driver: cilium }',
    problem('site.yaml:8:28: components.kubeProxy.args', 'kube-proxy', 'none'),
  ],
  [`network: { addon: a }\naddons: { a: { ${WEB} } }`, problem('site.yaml:8:12: network.addon', 'driver', 'proxyMode')],
  ['cloudProvider: { openstack: {} }', problem('site.yaml:8:18: cloudProvider.openstack', 'cloud.conf')],
];

test.each(REFUSED)('%s is refused', async (text, cause) => {
  expect(await causes(SITE + text)).toEqual([cause]);
});

test('the wording of each refusal is as reviewed', async () => {
  const transcript = await transcriptOf(REFUSED, async ([text]) => [text, await report(SITE + text)]);
  await expect(transcript).toMatchFileSnapshot('../site/golden/addons.txt');
});

const PRESETS = `${SITE.replace('[worker]', '[worker], group: infra')}ingress: { args: [--log.level=$(id)], values: { resources: { limits: { memory: 1Gi } } } }
monitoring: { alertmanagers: ["alerts.example.com:9093"], grafana: { adminPassword: "\${PASSWORD}", version: 12.0.0 } }
dashboard: {}
backup: {}
cloudProvider: { config: ${file('cloud.conf', '[Global]\n')}, openstack: {} }
`;

test('the presets are as reviewed', async () => {
  const sites = [await load(`${PRESETS}network: { driver: flannel, mtu: 1400 }`)];
  const dualStack = 'pods: "10.244.0.0/16,fd00:244::/56", services: "10.96.0.0/12,fd00:96::/108"';
  const hosts = SITE.replace(/ip: 192\.0\.2\.(\d+)/g, '$&, secondaryIp: "2001:db8::$1"');
  sites.push(await load(`${hosts}network: { driver: calico, backend: host-gw, ${dualStack} }`));
  sites.push(await load(`${SITE}network: { driver: cilium, mtu: 1400 }`));
  sites.push(await load(`${hosts}network: { driver: cilium, backend: host-gw, proxyMode: iptables, ${dualStack} }`));
  const text = sites.flatMap(addonsOf).map(({ name, namespace, needs, source, values }) => {
    const head = `# ${name} in ${namespace}${needs.length > 0 ? `, after ${needs.join(', ')}` : ''}\n`;
    return head + (source.kind === 'manifests' ? source.text : toYaml({ ...source, values }));
  });
  await expect(text.join('\n')).toMatchFileSnapshot('golden/presets.txt');
});

test.each(['reloaded', '0123456789abcdef0123456789abcdef', '"12345678901234567890123456789012"'])(
  "other core hosts and alerts leave Prometheus's pod alone, when its annotation is %s",
  async (annotation) => {
    const prometheusOf = async (text: string) => addonsOf(await load(text)).find(({ name }) => name === 'prometheus');
    const { source } = await prometheusOf(`${SITE}monitoring: {}`);
    const running = objectsIn(source.text.replace('garboard/config: reloaded', `garboard/config: ${annotation}`));
    const lossWith = async (text: string) => {
      const addon = withRunningPod(await prometheusOf(text), { objects: running });
      expect(objectsIn(addon.source.text)).not.toEqual(running);
      return podDataLost(running, objectsIn(addon.source.text), addon.dataVolume);
    };
    const grown = `${SITE}  - { name: cp2, ip: 192.0.2.12, roles: [control-plane] }\nbackup: {}\n`;
    expect(await lossWith(`${grown}monitoring: { alertmanagers: ["alerts.example.com:9093"] }`)).toBeUndefined();
    expect(await lossWith(`${SITE}monitoring: { prometheus: { version: 3.6.0 } }`)).toBe('Deployment prometheus');
  },
);

test.each([
  ['{ driver: flannel }', ['8472/udp']],
  ['{ driver: calico }', ['4789/udp', '5473/tcp']],
  ['{ driver: calico, backend: host-gw }', ['179/tcp', '5473/tcp']],
  ['{ driver: cilium }', ['8472/udp', '4240/tcp']],
  ['{ driver: cilium, backend: host-gw }', ['4240/tcp']],
  ['{ driver: none }', []],
])('the network %s opens %j', async (network, ports) => {
  const site = await load(`${SITE}network: ${network}`);
  const opened = listenersOf(site, site.hosts[1]).filter(({ clients, port }) => clients && port < 10_000);
  expect(opened.map(({ port, protocol }) => `${port}/${protocol}`)).toEqual(ports);
});

test("text with special characters reaches a chart and a preset's container as text", async () => {
  const text = JSON.stringify('"\'`id` $(HOME) %n \\ # : {{ .Values }}');
  const hosts = SITE.replace('[worker]', '[worker], group: infra');
  const site = await load(
    `${hosts}ingress: { args: [${text}], values: { workingDir: ${text} } }\ndashboard: { values: { a: ${text} } }`,
  );
  const [headlamp, { source }] = addonsOf(site);
  expect(headlamp.values.a).toBe(JSON.parse(text));
  const daemons = objectsIn(source.kind === 'manifests' ? source.text : '').at(-1);
  // In an argument, Kubernetes reads $$ as $.
  const container = {
    workingDir: JSON.parse(text),
    args: expect.arrayContaining([JSON.parse(text).replace('$', '$$$$')]),
  };
  expect(daemons).toMatchObject({ spec: { template: { spec: { containers: [container] } } } });
});
