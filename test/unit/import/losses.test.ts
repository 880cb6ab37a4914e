import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { importText } from '../../../src/cli/output/import-text.ts';
import { imported } from './helpers.ts';
import { kubespray, WIDE } from './wide-fixtures.ts';

const LOST: Record<string, string[]> = {
  kubespray: [
    'identities kube_webhook_token_auth',
    'encryption calico_wireguard_enabled',
    'ingress ingress_nginx_enabled',
  ],
  openshift: [
    'identities openshift_master_identity_providers[]',
    'admission openshift_master_admission_plugin_config',
    'pod network os_sdn_network_plugin_name',
  ],
  rke: [
    'identities authentication.strategy',
    'authorization authorization.mode',
    'admission services.kube-api.event_rate_limit',
    'encryption services.kube-api.secrets_encryption_config.custom_config',
    "pod network RKE's default",
  ],
  k0sctl: ['encryption spec.k0s.config.spec.network.calico.wireguard'],
  magnum: ['identities parameters.keystone_auth_enabled'],
  promenade: ['pod network the chart kubernetes-calico'],
  kubeadm: ['identities ClusterConfiguration.apiServer.extraArgs.authentication-config'],
};

test.for(Object.keys(LOST))('from %s, losses of meaning come first in the report and in the file', async (format) => {
  const result = await imported(format, WIDE[format]);
  const losses = result.report.filter(({ loss }) => loss);
  expect(losses.map(({ loss, from }) => `${loss} ${from}`)).toEqual(expect.arrayContaining(LOST[format]));
  expect(result.report.slice(0, losses.length)).toEqual(losses);
  for (const text of [result.yaml, importText(result, format)]) {
    const [heading, ...lines] = text.split('\n');
    expect(heading).toContain('Check');
    for (const [index, { loss, from }] of losses.entries()) expect(lines[index]).toContain(`${loss}: ${from}`);
  }
});

test('a feature that was switched off, or a plugin that was not used, is no loss', async () => {
  const { yaml, report } = await imported(
    'kubespray',
    kubespray({ kube_token_auth: false, cilium_tunnel_mode: 'geneve', calico_wireguard_enabled: 'no' }),
  );
  expect(report.filter(({ loss }) => loss)).toEqual([]);
  expect(yaml).toMatch(/^# Imported/);
});

test.for(['\n', '\r', '\u0085', '\u2028', '\u2029', '\u001b'])(
  "the source's text stays in the comment, with %j",
  async (mark) => {
    const { yaml } = await imported('kubespray', kubespray({ [`oidc${mark}logLevel: 9 #`]: 'x' }));
    expect(yaml).toContain('\n# - identities: oidc logLevel: 9 #');
    expect(parse(yaml)).toEqual(parse((await imported('kubespray', kubespray({}))).yaml));
  },
);

test('the comment is short, however many losses there are', async () => {
  const names = Array.from({ length: 100 }, (_, index) => [`oidc_${index}`, 'x']);
  const { yaml, report } = await imported('kubespray', kubespray(Object.fromEntries(names)));
  expect(report.filter(({ loss }) => loss)).toHaveLength(100);
  expect(yaml).toContain('# - and 60 more');
});
