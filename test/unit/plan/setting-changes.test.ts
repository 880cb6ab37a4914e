import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { flagsIn, unitFile } from '../../../src/render/unit-file.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { Datacenter } from '../../model/datacenter.ts';
import { expectConverges, expectRefusal, expectRefused, expectSettled, warningsOf } from '../../model/expectations.ts';
import { Scenario } from '../../model/scenario.ts';
import { CRASH } from '../../model/unit-text.ts';
import { folder } from '../site/helpers.ts';
import { blankWith, installedWith, type Keys, siteWith } from './settings.ts';

const LAYOUT = { cp1: 'ce', cp2: 'ce', cp3: 'ce', w1: 'w' };
const PLAIN = await installedWith(LAYOUT);
const ISSUER = 'https://kubernetes.default.svc.cluster.local';
const OIDC = { issuerUrl: 'https://id.example.com', clientId: 'k', groupsClaim: 'groups' };

const args = (component: string, flags: object): Keys => ({ components: { [component]: { args: flags } } });
const edit = (key: string, value: unknown) => ({ edits: [{ key, value }] });

async function changed(keys: Keys, from = PLAIN) {
  const scenario = from.clone();
  scenario.site = await siteWith(LAYOUT, keys);
  return scenario;
}

/** As an earlier release left it after the first host had rolled the flags back. */
function withRecordedArgs(scenario: Scenario, flags: object) {
  for (const machine of scenario.datacenter.machines.filter(({ record }) => record?.cluster)) {
    machine.record = structuredClone(machine.record);
    machine.record.cluster.settings.components.apiServer.args = flags;
  }
  return scenario;
}

describe.each([
  ['apiServer', 'etcd-prefix', '/k8s'],
  ['apiServer', 'etcd-servers-overrides', '/events#https://192.0.2.99:2379'],
  ['apiServer', 'service-account-issuer', 'https://id.example.com'],
  ['apiServer', 'api-audiences', 'other'],
  ['kubelet', 'cgroup-driver', 'cgroupfs'],
])('%s --%s', (component, flag, value) => {
  test('cannot be added, under any waiver', async () => {
    const scenario = await changed(args(component, { [flag]: value }));
    expect(await expectRefused(scenario, 'fixed-setting', { allow: ['change-setting'] })).toContain(
      `components.${component}.args.${flag}`,
    );
  });

  test('works from the install, where it can be neither altered nor removed', async () => {
    const installed = await installedWith(LAYOUT, args(component, { [flag]: value }));
    await expectConverges(await changed(args(component, { [flag]: value, v: 3 }), installed));
    for (const flags of [{ [flag]: `${value}2` }, {}])
      await expectRefused(await changed(args(component, flags), installed), 'fixed-setting');
  });
});

test.each([
  ['apiServer', 'authorization-mode', 'AlwaysAllow'],
  ['apiServer', 'authorization-mode', 'Node,RBAC,"AlwaysAllow"'],
  ['apiServer', 'authorization-mode', 'RBAC'],
  ['apiServer', 'enable-admission-plugins', 'AlwaysPullImages'],
  ['apiServer', 'service-account-key-file', '/srv/other.pub'],
  ['controllerManager', 'use-service-account-credentials', 'False'],
  ['etcd', 'listen-client-http-urls', 'https://127.0.0.1:2390'],
])('%s --%s=%s is refused under any waiver', async (component, flag, value) => {
  await expectRefused(await changed(args(component, { [flag]: value })), 'fixed-setting', {
    allow: ['change-setting'],
  });
});

test.each<[string, Keys, Keys?]>([
  ['apiServer.admission.enable', { apiServer: { admission: { enable: ['AlwaysPullImages'] } } }],
  ['components.apiServer.args.runtime-config', args('apiServer', { 'runtime-config': 'apps/v1=false' })],
  ['components.apiServer.args.runtime-config', {}, args('apiServer', { 'runtime-config': 'a.k8s.io/v1beta1=true' })],
  [
    'components.apiServer.args.disable-admission-plugins',
    args('apiServer', { 'disable-admission-plugins': 'ServiceAccount' }),
  ],
  ['components.controllerManager.args.controllers', args('controllerManager', { controllers: 'bootstrapsigner' })],
  ['components.etcd.args.client-cert-allowed-hostname', args('etcd', { 'client-cert-allowed-hostname': 'a' })],
  ['components.kubelet.args.anonymous-auth', args('kubelet', { 'anonymous-auth': 1 })],
  ['components.kubeProxy.args.master', args('kubeProxy', { master: 'https://192.0.2.99' })],
  ['edits.cgroupRoot', { hosts: { w1: edit('CGROUPROOT', '/pods') } }],
  ['edits.cgroupRoot', {}, { hosts: { w1: edit('cgroupRoot', '/pods') } }],
  ['edits.imageServiceEndpoint', { nodes: edit('imageServiceEndpoint', 'unix:///run/other.sock') }],
  ...Object.entries({
    prefix: '-',
    usernameClaim: 'email',
    groupsClaim: undefined,
    clientId: 'other',
    issuerUrl: 'https://a.example.com',
  }).map(([key, value]): [string, Keys, Keys] => [
    `apiServer.oidc.${key}`,
    { apiServer: { oidc: { ...OIDC, [key]: value } } },
    { apiServer: { oidc: OIDC } },
  ]),
])('%s changes to %j only with its waiver', async (key, keys, before) => {
  const scenario = await changed(keys, before ? await installedWith(LAYOUT, before) : PLAIN);
  expect((await scenario.plan()).refusals).toMatchObject([{ code: 'fixed-setting', allow: `change-setting=${key}` }]);
  expect(warningsOf(await expectConverges(scenario, { allow: [`change-setting=${key}`] }))).toContain(key);
});

test.each<[string, Keys, Keys?]>([
  ['authorization-mode', args('apiServer', { 'authorization-mode': 'Node,RBAC,Webhook' })],
  ['authorization-mode', {}, args('apiServer', { 'authorization-mode': 'AlwaysAllow' })],
  ['apiServer.signRequests', { apiServer: { signRequests: false } }],
  ['apiServer.oidc', {}, { apiServer: { oidc: OIDC } }],
  ['api.extraNames', {}, { api: { extraNames: ['k8s.example.com'] } }],
  ['backup.folder', { backup: { folder: '/srv/backups' } }, { backup: {} }],
  ['edits.clusterDNS', { nodes: edit('clusterDNS', ['192.0.2.53']) }],
  ['pki.certificateLifetime', { pki: { certificateLifetime: '90d' } }],
])('%s changes to %j with a warning', async (key, keys, before) => {
  const scenario = await changed(keys, before ? await installedWith(LAYOUT, before) : PLAIN);
  expect(warningsOf(await expectConverges(scenario, { allow: [] }))).toContain(key);
});

test.each<[Keys, Keys?]>([
  [
    args('apiServer', {
      'etcd-prefix': '/registry',
      'service-account-issuer': ISSUER,
      'authorization-mode': 'Node,RBAC',
    }),
  ],
  [
    args('apiServer', {
      'api-audiences': `${ISSUER},vault`,
      'runtime-config': 'a.k8s.io/v1beta1=true',
      'event-ttl': '2h',
    }),
  ],
  [args('kubelet', { 'cgroup-driver': 'systemd', 'anonymous-auth': false })],
  [{}, args('kubelet', { 'anonymous-auth': true })],
  [{}, args('apiServer', { 'etcd-cafile': '/etc/kubernetes/pki/ca.crt' })],
  [{}, { apiServer: { admission: { enable: ['AlwaysPullImages'] } } }],
])('%j cuts nothing off, and gets no warning', async (keys, before) => {
  const { refusals, warnings } = await (
    await changed(keys, before ? await installedWith(LAYOUT, before) : PLAIN)
  ).plan();
  expect([refusals, warnings]).toEqual([[], []]);
});

test.each(['etcd_prefix', 'Etcd-Prefix'])('%s is the same flag', async (flag) => {
  await expectRefused(await changed(args('apiServer', { [flag]: '/k8s' })), 'fixed-setting');
});

describe('a value that the record holds, and that never ran', () => {
  const BAD = { 'etcd-prefix': '/k8s' };

  test('can be taken back, together with another change', async () => {
    await expectConverges(withRecordedArgs(await changed({ logLevel: 2 }), BAD), { allow: [] });
  });

  test('does not get to the hosts', async () => {
    await expectRefused(withRecordedArgs(await changed(args('apiServer', BAD)), BAD), 'fixed-setting');
  });

  test('can be taken back after its waiver and a rollback', async () => {
    const scenario = await changed(args('apiServer', { 'storage-media-type': 'application/json', tuning: CRASH }));
    expect((await scenario.apply({ allow: ['change-setting'] })).error?.code).toBe('change-put-back');
    await expectConverges(await changed({}, scenario), { allow: [] });
  });

  test('can be corrected in an install that stopped at it', async () => {
    const scenario = await blankWith(LAYOUT, args('apiServer', { ...BAD, tuning: CRASH }));
    expect((await scenario.apply()).status).toBe('failed');
    await expectConverges(await changed({}, scenario), { allow: [] });
  });
});

test('the record decides while the unit files are edited by hand', async () => {
  const path = '/etc/systemd/system/kube-apiserver.service';
  const scenario = await changed(args('apiServer', { 'etcd-prefix': '/k8s' }));
  for (const name of ['cp1', 'cp2', 'cp3']) {
    const { files } = scenario.datacenter.machine(name);
    const text = files[path].text.replace('  --etcd-servers', '  --etcd-prefix=/k8s \\\n  --etcd-servers');
    scenario.datacenter.tamper(name, { files: { ...files, [path]: { ...files[path], text, condition: 'edited' } } });
  }
  await expectRefused(scenario, 'fixed-setting');
});

describe('restore', async () => {
  const PREFIXED = args('apiServer', { 'etcd-prefix': '/k8s' });
  const prefixed = await installedWith(LAYOUT, PREFIXED);
  const onBlankHosts = async (keys: Keys) => new Scenario(new Datacenter(), await siteWith(LAYOUT, keys));

  test('is refused with a site file under which the data would not be found', async () => {
    await expectRefusal((await changed({}, prefixed)).restore(prefixed.backup()), 'fixed-setting');
    await expectRefusal((await onBlankHosts({})).restore(prefixed.backup()), 'fixed-setting');
  });

  test("goes ahead with the backup's settings, whatever the hosts run now", async () => {
    const scenario = await installedWith(LAYOUT, { apiServer: { oidc: OIDC } });
    const [site, backup] = [scenario.site, scenario.backup()];
    scenario.site = await siteWith(LAYOUT, { apiServer: { oidc: { ...OIDC, prefix: 'new:' } } });
    await expectConverges(scenario, { allow: ['change-setting'] });
    await expectRefusal(scenario.restore(backup), 'fixed-setting');
    scenario.site = site;
    await expectSettled(scenario, scenario.restore(backup));
  });

  test('is not barred by a value that only the record in the backup had', async () => {
    const scenario = withRecordedArgs(PLAIN.clone(), { 'storage-backend': 'etcd2' });
    const allow = ['change-setting=components.apiServer.args.storage-backend'];
    await expectSettled(scenario, scenario.restore(scenario.backup(), { allow }));
  });
});

test('a file cannot leave while a flag names it', async () => {
  writeFileSync(join(folder, 'tokens.csv'), 'a,b,c\n');
  const flag = args('apiServer', { 'token-auth-file': '/etc/kubernetes/extra/tokens.csv' });
  const installed = await installedWith(LAYOUT, { ...flag, apiServer: { files: { 'tokens.csv': 'tokens.csv' } } });
  await expectRefused(await changed(flag, installed), 'file-in-use');
});

test('a new content of the file that a guarded flag names gets a warning', async () => {
  const keys = {
    ...args('apiServer', { 'service-account-key-file': '/etc/kubernetes/extra/sa.pub' }),
    apiServer: { files: { 'sa.pub': 'sa.pub' } },
  };
  writeFileSync(join(folder, 'sa.pub'), 'first');
  const installed = await installedWith(LAYOUT, keys);
  writeFileSync(join(folder, 'sa.pub'), 'second');
  expect((await (await changed(keys, installed)).plan()).warnings).toEqual([
    expect.stringContaining('service-account-key-file'),
  ]);
});

test('serve.keystone needs a project in a site file, and not in a record', async () => {
  const keystone = { url: 'https://keystone.example.com/v3' };
  await expect(siteWith(LAYOUT, { serve: { keystone } })).rejects.toMatchObject({
    problems: [{ path: 'serve.keystone' }],
  });
  const { cluster } = PLAIN.datacenter.machine('cp1').record;
  expect(siteOfRecord({ ...cluster, settings: { ...cluster.settings, serve: { keystone } } }).serve).toMatchObject({
    keystone,
  });
});

test("a unit's flags read back as they were given", () => {
  const flags = { a: '', b: 'x=y', c: ' "$$ %% \\ $a" \\', d: '*,-e' };
  expect(flagsIn(unitFile('etcd', { description: 'etcd', flags }).content.text)).toEqual(flags);
});
