import { DEFAULT_SUBNET } from '../../cluster/pools.ts';
import { firstSet, type Origin } from '../core/setting.ts';
import { carryOrOpen, DEFAULT, isOn, type Source } from './source.ts';

function carryLoadBalancers({ draft, values, optional }: Source): void {
  const { report } = draft;
  const [pool, etcdPool] = [values.get('api_pool_id'), values.get('etcd_pool_id')];
  const choice = firstSet(values.get('master_lb_enabled'), optional('Neutron::LBaaS::LoadBalancer'));
  // New members in a pool that is in use would get the old cluster's traffic.
  const ofOldCluster = 'that Octavia pool serves the old cluster, so the stack creates its own load balancer';
  if (etcdPool.isSet) draft.set('openstack.etcdBalancer', {}, etcdPool, ofOldCluster);
  if (pool.isSet) draft.set('openstack.apiBalancer', {}, pool, ofOldCluster);
  if (isOn(choice))
    draft.set(
      'openstack.apiBalancer',
      {},
      choice,
      'only the API gets a load balancer, because the API servers connect to every etcd member directly',
    );
  else if (isOn(choice) === false) report.note('carried', choice, 'the source does not ask for a load balancer');
  else if (Number(values.get('number_of_masters').text) > 1) draft.set('openstack.apiBalancer', {}, DEFAULT);

  draft.carryEach('openstack.apiFrom', values.get('master_lb_allowed_cidrs').words());
  const floats = firstSet(values.get('master_lb_floating_ip_enabled'), optional('Neutron::LBaaS::FloatingIP'));
  if (!draft.entryAt('openstack.apiBalancer')) return report.drop(floats, 'there is no load balancer');
  draft.carry('openstack.apiBalancer.provider', values.get('octavia_provider'));
  if (isOn(floats) !== undefined) draft.set('openstack.apiBalancer.floatingIp', `${isOn(floats)}`, floats);
}

function carryFloatingIps({ draft, values, optional }: Source): void {
  const all = values.get('floating_ip_enabled');
  const minions = optional('KubeMinion::Neutron::FloatingIP');
  const choice = firstSet(all, optional('KubeMaster::Neutron::FloatingIP'), minions);
  const floats = isOn(choice) ?? true;
  const from: Origin = isOn(choice) === undefined ? DEFAULT : choice;
  const why = floats ? undefined : 'garboard needs SSH to every machine, so set ssh.bastion or run it on that network';
  draft.set('openstack.floatingIps', `${floats}`, from, why);
  if (!all.isSet && isOn(minions) === !floats) draft.set('openstack.pools.worker.floatingIps', `${!floats}`, minions);
}

export function carryCloudNetwork(source: Source): void {
  const { draft, values } = source;
  carryLoadBalancers(source);
  carryFloatingIps(source);
  const [network, subnet] = [values.get('fixed_network'), values.get('fixed_subnet')];
  const [range, resolvers] = [values.get('fixed_subnet_cidr'), values.get('dns_nameserver')];
  const exists = network.isSet || subnet.isSet;
  if (exists) {
    if (network.text)
      draft.carry('openstack.network', network, "check that it is not deleted with the old cluster's stack");
    else carryOrOpen(draft, 'openstack.network', network, 'NETWORK', 'the network of the machines');
    carryOrOpen(draft, 'openstack.subnet', subnet, 'SUBNET', 'the subnet of the machines');
    for (const each of [range, resolvers]) draft.report.drop(each, 'the existing subnet has its own setting');
  } else {
    draft.carry('openstack.subnetRange', range);
    draft.set('openstack.subnetRange', DEFAULT_SUBNET, DEFAULT);
    draft.carryEach('openstack.nameservers', resolvers.words());
  }
  const external = values.get('external_network');
  const floats = ['floatingIps', 'apiBalancer.floatingIp', 'pools.worker.floatingIps'].some(
    (key) => draft.textAt(`openstack.${key}`) === 'true',
  );
  if (external.isSet || floats || !exists)
    carryOrOpen(draft, 'openstack.externalNetwork', external, 'EXTERNAL_NETWORK', 'the network of floating IPs');
}
