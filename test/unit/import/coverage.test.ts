import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { ReportEntry } from '../../../src/import/core/report.ts';
import { KEY_OF_FLAG, TUNING_FLAGS } from '../../../src/import/map/flag-tables.ts';
import { importSite } from '../../../src/import/import-site.ts';
import { KUBELET_FIELDS } from '../../../src/render/edits/fields.ts';
import { type Shape, siteShape } from '../../../src/schema/shape.ts';
import { FIXTURES } from './fixtures.ts';
import { folderOf } from './helpers.ts';
import { MASTER_PARAMETERS } from './magnum-fixtures.ts';
import { kubespray, magnum, WIDE } from './wide-fixtures.ts';

/** Settings that look as if they had a key, and why each is not carried. */
const EXCEPTIONS: Record<string, string> = {
  'openshift osm_api_server_args.basic-auth-file': 'Kubernetes has removed basic authentication',
  'openshift openshift_node_groups[].edits volumeConfig.localQuota.perFSGroup': 'no kubelet has this field',
  'openshift openshift_node_groups[].edits kubeletArguments.network-plugin': 'the kubelet has dropped this flag',
  'openshift openshift_master_admission_plugin_config': "it configures OpenShift's own plugins",
  'kolla [storage]': "these are Cinder's hosts",
  'kubespray kube_apiserver_enable_admission_plugins[]': 'only the item PodSecurityPolicy, which is gone',
  'magnum parameters.admission_control_list[]': 'only the item Initializers, which is gone',
  'magnum parameters.influx_grafana_dashboard_enabled': 'it is for Heapster, not for the dashboard',
  'magnum parameters.auth_url': 'openstack.cloud names an entry of clouds.yaml, not a URL',
  'magnum parameters.etcd_lb_vip': "it is the address of the old cluster's load balancer",
  'promenade Kubelet.config_file_overrides.staticPodPath': 'the folder holds the old control plane',
  'kubeadm ClusterConfiguration.featureGates': "these are kubeadm's own gates, which no component knows",
  'rke services.kube-api.pod_security_policy': 'PodSecurityPolicy is gone, and its policies are objects, not levels',
  'k0sctl spec.hosts[].hooks': "they run around k0sctl's commands, and garboard's around a drain",
};

const keysOf = ({ properties = {}, items, additionalProperties }: Shape, at = ''): string[] => [
  ...Object.entries(properties).flatMap(([key, shape]) => [`${at}${key}`, ...keysOf(shape, `${at}${key}.`)]),
  ...(items ? keysOf(items, `${at.slice(0, -1)}[].`) : []),
  ...(additionalProperties ? keysOf(additionalProperties, `${at}*.`) : []),
];
const KEYS = keysOf(siteShape());

/** In the singular, with a space on either side of each word. */
const wordsOf = (name: string) =>
  ` ${name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, ' ')
    .trim()} `.replaceAll('s ', ' ');

/** Sections that most of a source's names mention, whatever they set. */
const TOO_WIDE =
  /^(apiVersion|kind|name|versions|ssh|network|api|apiServer|etcd|nodes|groups|names|hosts|components|openstack)$/;
const isCompound = (name: string) => wordsOf(name).trim().includes(' ');
const lastOf = (key: string) => key.replace(/.*\./, '');

const NAMES = [
  ...KEYS.filter(
    (key) => !TOO_WIDE.test(key) && (/^(nodes\.|apiServer\.)?\w+$/.test(key) || isCompound(lastOf(key))),
  ).map((key) => [lastOf(key), key]),
  ...KEY_OF_FLAG,
  ...Object.values(TUNING_FLAGS)
    .flat()
    .filter(isCompound)
    .map((flag) => [flag, 'components']),
  ...Object.keys(KUBELET_FIELDS.fields)
    .filter(isCompound)
    .map((field) => [field, 'nodes.edits']),
].filter(([name]) => !TOO_WIDE.test(name));

/** The settings for which the docs name a key. */
const DOCUMENTED = new Map(
  readFileSync(new URL('../../../docs/settings-map.md', import.meta.url), 'utf8')
    .split('\n')
    .flatMap((row) => {
      const [, settings = '', key] = /^\| (.*?) \| `(.*?)`/.exec(row) ?? [];
      return [...settings.matchAll(/`(\w+_\w+)`/g)].map(([, name]) => [name, key] as const);
    }),
);

/** A reason that names the key to use, or finds fault with the value, does not say that there is no key. */
const admitsKey = (why = '') =>
  /takes precedence|is not valid as|gives the version|version has changed|to a different value/.test(why) ||
  [...why.matchAll(/\b(?:see|set|use|in|into|under|by|for|no) ([\w.*[\]]*\w)/g)].some(([, key]) => KEYS.includes(key));

function keyFor({ outcome, from, why }: ReportEntry): string | undefined {
  if (outcome !== 'dropped' || admitsKey(why)) return undefined;
  const own = from.replace(/^(parameters|labels)\./, '');
  return DOCUMENTED.get(own) ?? NAMES.find(([name]) => wordsOf(own).includes(wordsOf(name)))?.[1];
}

async function overlooked(format: string, files: Record<string, string>) {
  const folder = folderOf(files);
  const { report } = await importSite(format, [folder], { envFiles: '.env' in files ? [`${folder}/.env`] : [] });
  return report.flatMap((entry) => (keyFor(entry) ? [[`${format} ${entry.from}`, keyFor(entry)]] : []));
}

test('no setting is reported as having no counterpart though a key for it exists', async () => {
  const master = magnum(Object.fromEntries(Object.entries(MASTER_PARAMETERS).map(([name, [value]]) => [name, value])));
  const sources = [...Object.entries(FIXTURES), ...Object.entries(WIDE), ['magnum', master] as const];
  const found = Object.fromEntries(
    (await Promise.all(sources.map(([format, files]) => overlooked(format, files)))).flat(),
  );
  expect(Object.entries(found).filter(([name]) => !(name in EXCEPTIONS))).toEqual([]);
  expect(Object.keys(EXCEPTIONS).filter((name) => !(name in found))).toEqual([]);
});

test.for([
  ['more_sysctls', 'nodes.sysctls'],
  ['core_stub_domains', 'dns.stubDomains'],
  ['own_quota_backend_bytes', 'etcd.quota'],
  ['own_goaway_chance', 'components'],
  ['own_serialize_image_pulls', 'nodes.edits'],
  ['kube_allow_priv', 'apiServer.allowPrivileged'],
])('the check finds a key for %s, which the importer does not read', async ([name, key]) => {
  const found = await overlooked('kubespray', kubespray({ [name]: 'x', colour_of_racks: 'x' }));
  expect(found).toEqual([[`kubespray ${name}`, key]]);
});
