import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { policiesOf } from '../../../src/components/api-server/policies.ts';
import { clusterWith } from '../render/fixtures.ts';
import { naming } from '../site/wording.ts';
import { imported, refusal } from './helpers.ts';
import { WITH_FLAGS } from './wide-fixtures.ts';

const INVENTORY = '[kube_control_plane]\ncp ansible_host=192.0.2.1\n[etcd]\ncp\n[kube_node]\ncp\n';
const kubespray = (variables: object) => ({ hosts: INVENTORY, 'group_vars/all.yml': JSON.stringify(variables) });
const ISSUER = 'https://id.test';

const OIDC = { 'oidc-issuer-url': ISSUER, 'oidc-client-id': 'k8s', 'oidc-groups-claim': 'groups' };

for (const [format, filesOf] of Object.entries(WITH_FLAGS))
  test.for([
    [{}, `${ISSUER}#`, ''],
    [{ 'oidc-username-claim': 'email' }, '', ''],
    [{ 'oidc-username-prefix': '-', 'oidc-groups-prefix': 'sso:' }, '', 'sso:'],
    [{ 'oidc-username-prefix': 'sso:' }, 'sso:', ''],
  ])(`from ${format} with %j, users and groups keep their names`, async ([flags, users, groups]) => {
    const { site } = await imported(format, filesOf({ ...OIDC, ...flags }));
    const [file] = policiesOf({ ...clusterWith(), apiServer: site.apiServer }).files;
    const { claimMappings } = parse(file.content.text).jwt[0];
    expect([claimMappings.username.prefix, claimMappings.groups.prefix]).toEqual([users, groups]);
  });

test.for(Object.keys(WITH_FLAGS))('from %s, an import that would accept more tokens fails', async (format) => {
  const files = WITH_FLAGS[format]({ ...OIDC, 'oidc-required-claim': 'team=ops' });
  expect(await refusal(format, files)).toEqual(naming(`${Object.keys(files).at(-1)}:`, 'oidc-required-claim'));
});

test("a hyphen as the groups' prefix is a loss, and never becomes no prefix", async () => {
  const { site, report } = await imported('rke', WITH_FLAGS.rke({ ...OIDC, 'oidc-groups-prefix': '-' }));
  expect([site.apiServer.oidc?.groupsPrefix, report[0].loss]).toEqual(['oidc:', 'identities']);
});

test.for(Object.keys(WITH_FLAGS))('from %s, admission plugins come over', async (format) => {
  const flags = { 'enable-admission-plugins': 'AlwaysPullImages', 'disable-admission-plugins': 'LimitRanger' };
  const { site } = await imported(format, WITH_FLAGS[format](flags));
  expect(site.apiServer.admission).toEqual({ enable: ['AlwaysPullImages'], disable: ['LimitRanger'] });
});

test("Kubespray's pod network, Pod Security and add-ons come over, with its defaults", async () => {
  const { site, said } = await imported(
    'kubespray',
    kubespray({
      kube_pod_security_use_default: true,
      kube_pod_security_default_warn: 'baseline',
      metrics_server_enabled: true,
      local_path_provisioner_enabled: true,
      kube_proxy_nodeport_addresses: ['192.0.2.0/25', '192.0.2.128/25'],
      containerd_insecure_registries: { 'depot.test:5000': 'http://depot.test:5000' },
    }),
  );
  expect(site).toMatchObject({
    network: { driver: 'calico' },
    apiServer: { podSecurity: { enforce: 'baseline', audit: 'restricted', warn: 'baseline' } },
    metricsServer: {},
    storage: { local: {} },
    components: { kubeProxy: { args: { 'nodeport-addresses': '192.0.2.0/25,192.0.2.128/25' } } },
    registries: { 'depot.test:5000': { insecure: true } },
  });
  expect(said).not.toContain('dropped');
});

test("in an inventory's folder, Terraform's files are passed over, and a second inventory is named", async () => {
  const { lines } = await imported('kubespray', { hosts: INVENTORY, 'cluster.tfvars': 'workers = 1\n' });
  expect(lines).toContainEqual(naming('dropped', 'cluster.tfvars'));
  const files = { 'new.ini': INVENTORY, 'old.ini': INVENTORY.replaceAll(/^cp/gm, 'node1') };
  expect(await refusal('kubespray', files)).toEqual(naming('two inventories', 'new.ini', 'old.ini'));
});
