import { MAX_BOOT_SECONDS } from '../../schema/openstack-schema.ts';
import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { firstSet, type Setting } from '../core/setting.ts';
import { etcdSizeFor } from '../write/hosts.ts';
import { carryOrOpen, DEFAULT, isOn, type Source } from './source.ts';

const PLAIN_SYSTEM = /ubuntu|debian|rocky|alma|centos|rhel/i;
const MADE_FOR_MAGNUM = /kube|k8s|capi|magnum|coreos|atomic/i;

export function carryMachines(source: Source): void {
  const { draft, values } = source;
  carryImage(source);
  carryOrOpen(draft, 'openstack.keyName', values.get('ssh_key_name'), 'KEY_NAME', 'the Nova key pair');
  const user = draft.variable('SSH_USER', "the image's user, such as debian or ubuntu");
  draft.set('ssh.user', user, { path: 'the login' }, 'it depends on the image, so it is a variable');
  draft.carryEach('openstack.zones', values.get('availability_zone').words());
  const timeout = values.get('wait_condition_timeout');
  if (Number(timeout.text) > MAX_BOOT_SECONDS)
    draft.set('openstack.bootTimeout', '1h', timeout, 'the maximum is one hour');
  else draft.carry('openstack.bootTimeout', timeout);
  carryPools(source);
}

function carryImage({ draft, values }: Source): void {
  const [image, distro] = [
    firstSet(values.get('server_image'), values.get('minion_image')),
    values.get('cluster_distro'),
  ];
  const { text = '' } = image;
  if (PLAIN_SYSTEM.test(text) && !MADE_FOR_MAGNUM.test(text)) {
    draft.carry('openstack.image', image, 'check that it has cloud-init and curl, and no Kubernetes');
  } else {
    const variable = draft.variable('IMAGE', 'a Glance image of a supported system, with cloud-init and curl');
    const why = "Magnum's images lack cloud-init or bring their own Kubernetes, so it is a variable";
    draft.set('openstack.image', variable, image.isSet ? image : { path: 'the image' }, why);
  }
  for (const each of [distro, values.get('minion_image')]) draft.report.drop(each, 'every pool uses openstack.image');
}

function carryPools(source: Source): void {
  const { draft, values } = source;
  const masters = values.get('number_of_masters');
  const count = Number(masters.text ?? 1);
  if (!Number.isInteger(count) || count < 1) {
    const message = `${masters.path}: ${quoted(masters.text ?? '')} is not a number of masters`;
    throw badSource(masters.place ?? masters.path, message, 'Give 1 or more.');
  }
  const members = etcdSizeFor(count);
  if (members < count) {
    const why = `etcd needs 1, 3 or 5 members, so the pool api has the other masters`;
    draft.set('openstack.pools.master.count', `${members}`, masters, why);
    draft.set('openstack.pools.api.count', `${count - members}`, masters, why);
    addPool(source, 'api', ['control-plane']);
  } else {
    // Magnum allows no second master without a load balancer.
    const isAlone = values.get('master_lb_enabled').toggle === false;
    carryCount(source, 'master', masters, isAlone, 'the number of masters: 1, 3 or 5');
  }
  addPool(source, 'master', ['control-plane', 'etcd']);
  carryVolume(source, 'openstack.pools.master.etcdVolume', 'etcd');
  carryCount(source, 'worker', values.get('number_of_minions'), false, 'the number of workers');
  addPool(source, 'worker', ['worker']);
  const why = "it belongs to the old cluster's stack, so the new stack has its own";
  for (const name of ['nodes_server_group_id', 'secgroup_kube_master_id'])
    draft.report.note('changed', values.get(name), why);
}

function carryCount(
  { draft, isWholeStack }: Source,
  pool: string,
  given: Setting,
  isOne: boolean,
  meaning: string,
): void {
  const target = `openstack.pools.${pool}.count`;
  if (!given.isSet && (isWholeStack || isOne)) draft.set(target, '1', DEFAULT);
  else carryOrOpen(draft, target, given, `${pool}_COUNT`, meaning);
}

function addPool(source: Source, name: string, roles: string[]): void {
  const { draft, values } = source;
  const at = `openstack.pools.${name}`;
  const [kind, theirs] = name === 'worker' ? ['worker', 'minion'] : ['master', 'master'];
  draft.set(`${at}.roles`, roles, { path: `the ${theirs}s` });
  carryOrOpen(draft, `${at}.flavor`, values.get(`${theirs}_flavor`), `${kind}_FLAVOR`, `the flavor of the ${kind}s`);
  if (kind === 'master') draft.carryEach(`${at}.zones`, values.get('control_plane_availability_zone').words());
  draft.carry(`${at}.affinity`, values.get('nodes_affinity_policy'));
  carryVolume(source, `${at}.imagesVolume`, 'docker');
}

function carryVolume({ draft, values, optional }: Source, at: string, kind: 'etcd' | 'docker'): void {
  const [size, type] = [values.get(`${kind}_volume_size`), values.get(`${kind}_volume_type`)];
  const resource = optional(kind === 'etcd' ? 'Etcd::Volume' : 'Cinder::Volume');
  if (size.isSet && Number(size.text) !== 0 && isOn(resource) !== false) {
    draft.carry(`${at}.size`, size);
    draft.carry(`${at}.type`, type);
  } else {
    for (const each of [size, type]) draft.report.drop(each, 'the source has no such volume');
  }
}
