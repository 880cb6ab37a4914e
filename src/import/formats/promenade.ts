import { badSource } from '../core/bad-source.ts';
import { scalarData } from '../core/data.ts';
import { firstSet, Setting, UNSET } from '../core/setting.ts';
import { type Document, documentOf, titleOf } from '../deckhand/documents.ts';
import { POLICY } from '../deckhand/lineage.ts';
import { Renderer } from '../deckhand/render.ts';
import { carryFlags, flagsOf } from '../map/flags.ts';
import { carryKubeletConfig, carryKubeletFlags } from '../map/kubelet.ts';
import * as map from '../map/settings.ts';
import { readDocuments } from '../read/documents.ts';
import type { Job } from '../read/job.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import type { HostPlan } from '../write/hosts.ts';
import { type Named, PROVISIONING, planNodes } from './promenade-nodes.ts';

const DEFAULT = defaultOf('Promenade');
const ON_HOSTS = 'garboard installs what Kubernetes needs; the rest is for your configuration management';
const FILES = 'save each file that you still need on this machine, and name it in nodes.files';

export async function fromPromenade(job: Job): Promise<HostPlan[]> {
  const { draft, report } = job;
  const documents = (await readDocuments(job, { expands: true })).flatMap((root) => {
    const document = documentOf(root);
    if (!document) report.add('dropped', { path: 'a document', place: root.place }, 'it has no schema');
    return document ?? [];
  });
  const renderer = new Renderer(documents, job);
  const read = new Set<Document>();
  const all = (kind: string): Named[] =>
    renderer.concrete
      .filter(({ schema }) => schema === `${kind}/v1`)
      .map((document) => {
        const data = renderer.render(document);
        const title = kind.replace(/.*\//, '');
        read.add(document);
        const root = report.watch(new Setting(title, data));
        return {
          document,
          root,
          name: new Setting(`${title} metadata.name`, scalarData(document.place, document.name)),
        };
      });
  const only = (kind: string): Setting => {
    const [first, second] = all(`promenade/${kind}`);
    if (!first || !second) return first?.root ?? UNSET;
    const message = `a site can have only one ${kind}, but these files have ${titleOf(first.document)} and ${titleOf(second.document)}`;
    throw badSource(second.document.place, message, 'Pass the folders of one site, or mark the parent as abstract.');
  };

  const [genesis, network, system] = [only('Genesis'), only('KubernetesNetwork'), only('HostSystem')];
  const catalogs = all('promenade/PKICatalog').map(({ root }) => root);
  const [site, other] = all('pegleg/SiteDefinition');
  if (site && !other) map.carryName(draft, site.name);
  site?.root.get('site_type').settle();
  carryVersion(draft, genesis, system);
  carryNetworkChart(draft, renderer.concrete);
  carryNetwork(draft, network);
  carryGenesis(draft, genesis);
  carryNodeSettings(draft, only('Kubelet'), only('Docker').get('config'));
  carryApiNames(draft, catalogs, network.get('kubernetes', 'service_ip').text);
  carryHostSystem(draft, system);

  const plans = planNodes(draft, { genesis, catalogs, all, renderer });
  if (plans.length === 0) {
    const fix = 'Pass the folder that contains the documents of the site.';
    throw badSource(job.paths.join(', '), 'no Genesis, KubernetesNode or other document here describes a host', fix);
  }
  for (const catalog of catalogs) report.note('changed', catalog, map.OWN_CERTIFICATES);
  for (const document of renderer.concrete.filter((each) => !read.has(each) && each.schema !== POLICY)) {
    const origin = { path: document.schema, place: document.place };
    if (renderer.isRendered(document)) report.add('changed', origin, 'only what other documents take from it is used');
    else report.add('dropped', origin, whyUnread(document));
  }
  return plans;
}

function whyUnread({ schema }: Document): string | undefined {
  if (schema.startsWith('armada/')) return 'list the charts that you still need in addons';
  if (schema.startsWith('drydock/')) return PROVISIONING;
  if (schema.startsWith('promenade/EncryptionPolicy')) return 'Secrets are always encrypted, with a new key';
  return schema.startsWith('deckhand/Certificate') ? map.OWN_CERTIFICATES : undefined;
}

function carryVersion(draft: Draft, genesis: Setting, system: Setting): void {
  const kubelet = system
    .get('files')
    .items()
    .find((file) => file.get('path').text?.endsWith('/kubelet'));
  const image = genesis.get('images', 'kubernetes', 'apiserver');
  const setting = firstSet(image, kubelet?.get('tar_url') ?? UNSET);
  // A registry's address could pass for a version.
  map.carryVersion(
    draft,
    setting,
    setting === image ? image.text?.replace(/^.*\//s, '') : /\/v\d[\d.]*/.exec(setting.text ?? '')?.[0],
  );
  for (const images of [genesis.get('images'), system.get('images')])
    draft.report.drop(images, 'garboard installs its own binaries and images');
}

function carryHostSystem(draft: Draft, system: Setting): void {
  const packages = system.get('packages');
  for (const item of [packages, packages.get('common')].flatMap((each) => each.get('additional').items())) {
    const [name, version] = item.text?.split('=') ?? [];
    if (name && !/^(docker|containerd|runc)/.test(name))
      draft.append('nodes.packages', { name }, item, version && 'its version is not pinned');
  }
  draft.report.drop(packages, 'garboard installs the runtime and what it needs; list any others in nodes.packages');
  draft.report.drop(system.get('files'), FILES);
  draft.report.drop(system.get('systemd_units'), ON_HOSTS);
}

/** Promenade leaves the pod network to one of Armada's charts. */
function carryNetworkChart(draft: Draft, documents: Document[]): void {
  const chart = documents.find(({ schema, name }) => schema.startsWith('armada/Chart/') && /(^|-)calico$/.test(name));
  if (chart)
    draft.set(
      'network.driver',
      'calico',
      { path: `the chart ${chart.name}`, place: chart.place },
      'its values are not imported; see network.chart.values',
    );
}

function carryNetwork(draft: Draft, network: Setting): void {
  const { report } = draft;
  const [dns, kubernetes, etcd] = [network.get('dns'), network.get('kubernetes'), network.get('etcd')];
  map.carryAll(draft, {
    'network.pods': kubernetes.get('pod_cidr'),
    'network.services': kubernetes.get('service_cidr'),
    'api.port': kubernetes.get('apiserver_port'),
    'dns.domain': dns.get('cluster_domain'),
    'dns.address': dns.get('service_ip'),
    'etcd.clientPort': etcd.get('container_port'),
  });
  draft.carryEach('dns.upstreams', dns.get('upstream_servers').items());
  map.carryPodNetwork(draft, UNSET, { ...DEFAULT, name: "the site's network chart" });
  report.note('changed', kubernetes.get('service_ip'), 'the API takes the first address of network.services');
  report.note('changed', kubernetes.get('haproxy_port'), "each Node's local load balancer for the API listens on 7445");
  report.drop(etcd.get('haproxy_port'), "the API servers reach etcd's members directly");
  report.drop(dns.get('bootstrap_validation_checks'), 'garboard verify checks DNS');
  report.drop(network.get('ntp'), ON_HOSTS);
  for (const entry of network.get('hosts_entries').items()) {
    const [ip, names] = [
      entry.get('ip').text,
      entry
        .get('names')
        .items()
        .flatMap(({ text }) => text ?? []),
    ];
    if (ip) draft.append('names.entries', { ip, names }, entry);
  }
  const url = network.get('proxy', 'url');
  map.carryProxy(draft, { http: url, https: url, noProxy: network.get('proxy', 'additional_no_proxy') });
}

function carryGenesis(draft: Draft, genesis: Setting): void {
  const [api, etcd] = [genesis.get('apiserver'), genesis.get('etcd')];
  carryFlags(draft, 'apiServer', [...flagsOf(api.get('arguments')), ...flagsOf(api.get('command_prefix'))]);
  carryFlags(
    draft,
    'etcd',
    ['heartbeat-interval', 'election-timeout', 'snapshot-count', 'cipher-suites'].map((name) => [
      name,
      etcd.get(name.replaceAll('-', '_')),
    ]),
  );
  const limits = etcd.get('resources', 'limits');
  map.carryAll(draft, { 'etcd.cpu': limits.get('cpu'), 'etcd.memory': limits.get('memory') });
  draft.report.note('changed', api.get('encryption'), 'Secrets are always encrypted, with a new key');
  draft.report.drop(genesis.get('armada'), map.WORKLOAD);
  draft.report.drop(genesis.get('files'), FILES);
}

function carryNodeSettings(draft: Draft, kubelet: Setting, docker: Setting): void {
  carryKubeletConfig(draft, ['nodes'], kubelet.get('config_file_overrides'));
  carryKubeletFlags(draft, ['nodes'], flagsOf(kubelet.get('arguments')));
  draft.report.drop(kubelet.get('images'), 'garboard installs its own binaries and images');
  map.carryInsecureRegistries(draft, docker.get('insecure-registries'));
  map.carryMirrors(draft, 'docker.io', docker.get('registry-mirrors').items());
  draft.report.drop(docker, 'every Node runs containerd');
}

function carryApiNames(draft: Draft, catalogs: Setting[], serviceIp: string | undefined): void {
  const certificates = catalogs.flatMap((each) =>
    each.get('certificate_authorities', 'kubernetes', 'certificates').items(),
  );
  for (const certificate of certificates.filter((each) => each.get('document_name').text === 'apiserver')) {
    const names = certificate.get('hosts').items();
    draft.carryEach(
      'api.extraNames',
      names.filter(({ text }) => !['localhost', '127.0.0.1', serviceIp].includes(text)),
    );
  }
}
