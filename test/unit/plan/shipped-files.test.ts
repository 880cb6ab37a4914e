import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseServedSite, servedSiteText } from '../../../src/desired/served-site.ts';
import { savedPlanSchema, savePlan, whySiteMoved } from '../../../src/plan/saved-plan.ts';
import { Secret } from '../../../src/util/secret.ts';
import { expectConverges, restartsIn } from '../../model/expectations.ts';
import { CRASH } from '../../model/unit-text.ts';
import { privateCa } from '../artifacts/private-ca.ts';
import { folder } from '../site/helpers.ts';
import { installedWith, type Keys, siteWith } from './settings.ts';

const LAYOUT = { cp1: 'c', cp2: 'c', e1: 'e', w1: 'w' };
const EXTRA = '/etc/kubernetes/extra';
const TEXTS = {
  'scheduler.yaml': `clientConnection: { kubeconfig: ${EXTRA}/client.conf }`,
  'client.conf': 'client-key: client.key',
  'client.key': 'key',
  'tracing.yaml': 'endpoint: a',
  'resolv.conf': 'nameserver 192.0.2.53',
  'etcd.pub': 'key',
  'labels.yaml': 'a: b',
  unnamed: 'text',
  'cloud.conf': '[Global]',
};
const KEYS = {
  apiServer: {
    files: Object.fromEntries(
      Object.keys(TEXTS)
        .slice(0, -1)
        .map((name) => [name, name]),
    ),
  },
  cloudProvider: { config: 'cloud.conf' },
  components: {
    apiServer: { args: { 'tracing-config-file': `${EXTRA}/tracing.yaml` } },
    etcd: { args: { 'auth-token': `jwt,sign-method=RS256,pub-key=${EXTRA}/etcd.pub` } },
    controllerManager: {
      args: { 'allow-metric-labels-manifest': `${EXTRA}/labels.yaml`, 'cloud-config': '/etc/kubernetes/cloud.conf' },
    },
    scheduler: { args: { config: `${EXTRA}/scheduler.yaml`, 'allow-metric-labels-manifest': `${EXTRA}/labels.yaml` } },
  },
  hosts: { w1: { edits: [{ key: 'resolvConf', value: `${EXTRA}/resolv.conf` }] } },
};

function siteAfter(edited?: string, keys: Keys = KEYS) {
  for (const [name, text] of Object.entries(TEXTS))
    writeFileSync(join(folder, name), `${text}\n${name === edited ? '# edited\n' : ''}`);
  return siteWith(LAYOUT, keys);
}

await siteAfter();
const INSTALLED = await installedWith(LAYOUT, KEYS);
const onBoth = (...units: string[]) => units.flatMap((unit) => [`cp1: restart ${unit}`, `cp2: restart ${unit}`]);

test.each([
  ['scheduler.yaml', onBoth('kube-scheduler')],
  ['client.conf', onBoth('kube-scheduler')],
  ['client.key', onBoth('kube-scheduler')],
  ['labels.yaml', onBoth('kube-controller-manager', 'kube-scheduler')],
  ['cloud.conf', onBoth('kube-controller-manager')],
  ['tracing.yaml', onBoth('kube-apiserver')],
  ['unnamed', onBoth('kube-apiserver')],
  ['etcd.pub', ['e1: restart etcd']],
])('a change of %s restarts %j', async (name, restarts) => {
  const scenario = INSTALLED.clone();
  scenario.site = await siteAfter(name);
  expect(restartsIn(await expectConverges(scenario))).toEqual(restarts);
});

test("a kubelet's file restarts it", async () => {
  const scenario = INSTALLED.clone();
  scenario.site = await siteAfter('resolv.conf');
  expect(restartsIn(await expectConverges(scenario))).toContain('w1: restart kubelet');
});

test('a host outside the control plane gets only the files that it reads', () => {
  const extraOn = (host: string) =>
    Object.keys(INSTALLED.datacenter.machine(host).files).filter((path) => path.startsWith(EXTRA));
  expect([extraOn('w1'), extraOn('e1'), extraOn('cp1').length]).toEqual([
    [`${EXTRA}/resolv.conf`],
    [`${EXTRA}/etcd.pub`],
    8,
  ]);
});

test('a file that two units read is rolled back at the first host, and reaches no other', async () => {
  const scenario = INSTALLED.clone();
  const controllerManager = { args: { ...KEYS.components.controllerManager.args, tuning: CRASH } };
  scenario.site = await siteAfter('labels.yaml', { ...KEYS, components: { ...KEYS.components, controllerManager } });
  expect((await scenario.apply()).error?.code).toBe('change-put-back');
  const recipes = ({ datacenter }) =>
    ['cp1', 'cp2'].map((host) => datacenter.machine(host).files[`${EXTRA}/labels.yaml`].recipe);
  expect(recipes(scenario)).toEqual(recipes(INSTALLED));
});

test('the join service has the files that a Node reads, and no others', async () => {
  const { files } = parseServedSite(servedSiteText(await siteAfter())).apiServer;
  expect(Object.keys(files).filter((name) => files[name].reveal())).toEqual(['resolv.conf']);
});

test('trustedCas restart an API server that calls a webhook', async () => {
  privateCa(folder);
  const keys = {
    components: { apiServer: { args: { 'audit-webhook-config-file': `${EXTRA}/unnamed` } } },
    apiServer: { files: { unnamed: 'unnamed' } },
  };
  const scenario = await installedWith(LAYOUT, keys);
  scenario.site = await siteWith(LAYOUT, { ...keys, trustedCas: ['ca.crt'] });
  expect(restartsIn(await expectConverges(scenario))).toContain('cp1: restart kube-apiserver');
});

test('a secret that has no value is written to no host', async () => {
  const scenario = INSTALLED.clone();
  const { apiServer } = scenario.site;
  scenario.site = {
    ...scenario.site,
    apiServer: { ...apiServer, files: { ...apiServer.files, unnamed: new Secret('./unnamed', undefined) } },
  };
  expect((await scenario.apply()).error?.code).toBe('secret-missing');
  expect(scenario.datacenter.machine('cp1').files).toEqual(INSTALLED.datacenter.machine('cp1').files);
});

test('a saved plan is stale once a secret or a secret file has changed, and holds neither', async () => {
  const login = (password: string) => ({ ...KEYS, registries: { 'r.example.com': { username: 'ada', password } } });
  const scenario = INSTALLED.clone();
  scenario.site = await siteAfter(undefined, login('hunter1'));
  const text = JSON.stringify(savePlan(scenario.site, await scenario.plan(), { allow: [] }));
  const saved = savedPlanSchema.parse(JSON.parse(text));
  expect(text).not.toContain('hunter1');
  expect(whySiteMoved(saved, await siteAfter(undefined, login('hunter1')))).toBeUndefined();
  expect(whySiteMoved(saved, await siteAfter(undefined, login('hunter2')))?.code).toBe('stale-plan');
  expect(whySiteMoved(saved, await siteAfter('client.key', login('hunter1')))?.code).toBe('stale-plan');
});
