import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { firstSet, type Setting, UNSET } from '../core/setting.ts';
import { carryAddons } from '../magnum/addons.ts';
import { carryCloudNetwork } from '../magnum/cloud-network.ts';
import { type Documents, readMagnum } from '../magnum/documents.ts';
import { carryMachines } from '../magnum/machines.ts';
import { Parameters } from '../magnum/parameters.ts';
import { DEFAULT, type Source } from '../magnum/source.ts';
import { carryAsKey, carryFlags, flagsOf } from '../map/flags.ts';
import { carryKubeletFlags } from '../map/kubelet.ts';
import * as map from '../map/settings.ts';
import type { Job } from '../read/job.ts';
import { nearestName } from '../write/hosts.ts';

/** Leaves room in a Node's name for the pool and the number. */
const MAX_STACK_NAME_LENGTH = 50;
const MASTER_SUFFIX = /-master-\d+$/;

export async function fromMagnum(job: Job): Promise<undefined> {
  const { draft, report } = job;
  const documents = await readMagnum(job);
  const values = new Parameters(documents, report);
  const coe = values.get('coe');
  if (coe.place && coe.text && coe.text.toLowerCase() !== 'kubernetes')
    throw badSource(coe.place, `this template is for ${quoted(coe.text)}`, 'Pass a template whose coe is kubernetes.');
  report.note('carried', coe, 'the site is a Kubernetes cluster');
  report.note('carried', values.get('server_type'), "the pools' flavors decide it");

  const registries = documents.environments.map((each) => each.get('resource_registry'));
  const optional = (type: string): Setting =>
    firstSet(...registries.map((each) => each.get(`Magnum::Optional::${type}`)));
  const isOfOneMaster = ['name', 'secgroup_kube_master_id', 'kube_node_ip'].some((name) => values.get(name).isSet);
  const isWholeStack = !documents.template && !documents.cluster && !isOfOneMaster;
  const source = { draft, values, optional, isWholeStack };
  carryName(source, documents);
  carryMachines(source);
  carryCloudNetwork(source);
  carryCloudAccess(source);
  carryControlPlane(source);
  carryPodNetwork(source);
  carryRuntime(source);
  carryAddons(source);
  for (const each of registries.flatMap((registry) => registry.entries()))
    report.drop(each[1], 'garboard writes its own template');
  return undefined;
}

function carryName({ draft, values }: Source, { environments, cluster = UNSET, template = UNSET }: Documents): void {
  const ofStack = firstSet(...environments.map((each) => each.get('stack_name')), values.get('name'));
  const from = firstSet(cluster.get('name'), ofStack, template.get('name'));
  const name = nearestName((from.text ?? '').replace(MASTER_SUFFIX, ''));
  if (!name) return;
  draft.set('name', name, from, name === from.text ? undefined : `the site is named ${name}`);
  for (const other of [ofStack, template.get('name')]) draft.report.drop(other, `the site is named ${name}`);
  const isTaken = from === ofStack;
  if (!isTaken && /^[a-z]/.test(name) && name.length <= MAX_STACK_NAME_LENGTH) return;
  const why = isTaken
    ? "the old cluster's stack has that name"
    : "a stack's name must be short and start with a letter";
  draft.set('openstack.stack', nearestName(`new-${name}`.slice(0, MAX_STACK_NAME_LENGTH)), from, why);
}

function carryCloudAccess({ draft, values }: Source): void {
  const { report } = draft;
  const ca = values.get('openstack_ca');
  if (ca.text) {
    const file = draft.variable('OPENSTACK_CA_FILE', "the path of a file with the cloud's CA, in PEM");
    draft.set('openstack.ca', file, ca, 'the site names a file, so its path is a variable');
  }
  const verifies = values.get('verify_ca');
  report.note(verifies.toggle ? 'carried' : 'changed', verifies, "the cloud's certificate is always checked");
}

function carryControlPlane({ draft, values }: Source): void {
  const versions = ['kube_tag', 'kube_version', 'master_kube_tag', 'minion_kube_tag'].map((name) => values.get(name));
  // The driver for Container Linux runs kube_version, and leaves kube_tag at its default.
  const version = firstSet(...versions.filter(({ text }) => text?.includes('_coreos')), ...versions);
  map.carryVersion(draft, version);
  for (const other of versions) draft.report.drop(other, `${version.path} gives the version`);

  // A flag wins over the parameter with the same meaning, so flags go first.
  carryFlags(draft, 'apiServer', flagsOf(values.get('kubeapi_options')));
  carryFlags(draft, 'controllerManager', flagsOf(values.get('kubecontroller_options')));
  carryFlags(draft, 'scheduler', flagsOf(values.get('kubescheduler_options')));
  carryFlags(draft, 'kubeProxy', flagsOf(values.get('kubeproxy_options')));
  carryKubeletFlags(draft, ['nodes'], flagsOf(values.get('kubelet_options')));
  carryAsKey(draft, 'admission-control', values.get('admission_control_list'));
  map.carryAll(draft, {
    'api.port': values.get('kubernetes_port'),
    'healthCheck.startPeriod': values.get('system_pods_initial_delay'),
    'healthCheck.timeout': values.get('system_pods_timeout'),
  });
  const toggles = { allowPrivileged: values.get('kube_allow_priv'), signRequests: values.get('cert_manager_api') };
  for (const [key, from] of Object.entries(toggles))
    if (from.toggle !== undefined) draft.set(['apiServer', key], `${from.toggle}`, from);
  const plain = values.get('tls_disabled');
  draft.report.note(plain.toggle ? 'changed' : 'carried', plain, 'the API always has TLS');
  const why = 'the new API has a different address, and its certificates also include this one';
  for (const from of [values.get('api_public_address'), values.get('api_private_address')])
    if (from.text) draft.append('api.extraNames', from.text, from, why);
}

function carryPodNetwork({ draft, values }: Source): void {
  const driver = values.get('network_driver');
  const plugin = driver.text?.toLowerCase() ?? 'flannel';
  const ranges = [
    values.get('pods_network_cidr'),
    values.get(plugin === 'flannel' ? 'flannel_network_cidr' : `${plugin}_ipv4pool`),
  ];
  for (const range of ranges) draft.carry('network.pods', range);
  map.carryAll(draft, {
    'network.services': values.get('portal_network_cidr'),
    'dns.address': values.get('dns_service_ip'),
    'dns.domain': values.get('dns_cluster_domain'),
  });
  map.setAll(draft, { 'network.pods': '10.100.0.0/16', 'network.services': '10.254.0.0/16' }, DEFAULT);
  map.carryPodNetwork(draft, driver, { ...DEFAULT, name: 'flannel' });
  if (plugin !== 'flannel') return;
  draft.carry('network.nodePrefix', values.get('flannel_network_subnetlen'));
  const backend = values.get('flannel_backend');
  if (backend.text?.toLowerCase() === 'udp') draft.set('network.backend', 'vxlan', backend, 'it is replaced by vxlan');
  else draft.carry('network.backend', backend);
}

function carryRuntime({ draft, values }: Source): void {
  const [runtime, storage] = [values.get('container_runtime'), values.get('docker_storage_driver')];
  draft.report.note(/^containerd$/i.test(runtime.text ?? '') ? 'carried' : 'changed', runtime, 'Nodes run containerd');
  draft.report.note(/^overlay/i.test(storage.text ?? '') ? 'carried' : 'changed', storage, 'images are on overlayfs');
  const prefix = values.get('container_infra_prefix');
  draft.carry('artifacts.imagePrefix', prefix, "it must contain garboard's system images, which differ from Magnum's");
  map.carryInsecureRegistries(draft, values.get('insecure_registry_url'));
  map.carryProxy(draft, {
    http: values.get('http_proxy'),
    https: values.get('https_proxy'),
    noProxy: values.get('no_proxy'),
  });
}
