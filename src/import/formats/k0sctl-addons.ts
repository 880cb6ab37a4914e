import { firstSet, type Setting, UNSET } from '../core/setting.ts';
import { NODE_LOCAL } from '../map/addons.ts';
import { writtenFlagsOf } from '../map/flags.ts';
import { type Draft, defaultOf } from '../write/draft.ts';

export function carryAddons(draft: Draft, extensions: Setting, hosts: Setting[]): void {
  const disabled = hosts
    .flatMap((host) => writtenFlagsOf(host.get('installFlags')))
    .flatMap(([name, value]) => (name === 'disable-components' ? value.words() : []));
  const named = (component: string): Setting[] => disabled.filter(({ text }) => text === component);
  for (const off of named('metrics-server')) draft.report.add('carried', off, 'it is off here too');
  if (named('metrics-server').length === 0) draft.set('metricsServer', {}, defaultOf('k0s'));
  for (const off of named('coredns')) draft.set('dns.managed', 'false', off);
  for (const off of named('kube-proxy')) draft.set('network.proxyMode', 'none', off);

  const storage = extensions.get('storage');
  if (storage.get('type').text === 'openebs_local_storage') {
    draft.set('storage.local', {}, storage.get('type'), NODE_LOCAL);
    draft.carry('storage.local.default', storage.get('create_default_storage_class'));
  } else draft.report.note('carried', storage, 'there is no storage class here either');
  const repositories = extensions.get('helm', 'repositories').items();
  for (const chart of extensions.get('helm', 'charts').items()) carryChart(draft, chart, repositories);
}

function carryChart(draft: Draft, chart: Setting, repositories: Setting[]): void {
  const [name, source] = [firstSet(chart.get('name'), chart.get('releaseName')), chart.get('chartname')];
  const [alias, inRepository] = source.text?.split('/') ?? [];
  const repository = repositories.find((each) => each.get('name').text === alias) ?? UNSET;
  const isOci = source.text?.startsWith('oci://');
  if (!name.text || !source.text || !(isOci || (repository.isSet && inRepository)))
    return draft.report.drop(chart, 'its chart is not in a repository, so name a copy in addons.*.path');
  const at = ['addons', name.text];
  name.settle();
  draft.set([...at, 'chart'], isOci ? source.text : (inRepository ?? ''), source);
  repository.get('name').settle();
  draft.carry([...at, 'repository'], repository.get('url'));
  draft.report.drop(repository, "put the repository's login and CA under registries");
  draft.carry([...at, 'version'], chart.get('version'));
  draft.carry([...at, 'namespace'], chart.get('namespace'));
  draft.carry([...at, 'timeout'], chart.get('timeout'));
  draft.report.drop(chart.get('order'), 'name the add-ons that must come first in addons.*.needs');
  // Values often hold passwords, so they are not copied.
  draft.carryFile([...at, 'valuesFiles', 0], chart.get('values'), {
    name: `${name.text}_VALUES_FILE`,
    holds: `the values of the chart ${name.text}`,
    needs: [...at, 'chart'],
  });
}
