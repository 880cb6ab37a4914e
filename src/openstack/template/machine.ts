import { type PoolHost, VOLUME_DEVICES } from '../../cluster/pools.ts';
import { isControlPlane, isEtcd } from '../../schema/roles.ts';
import type { Design } from './design.ts';
import { attribute, type Resources, ref } from './hot.ts';
import { loadBalancerOf } from './load-balancers.ts';
import { fingerprintOf, keyOf, type MachineId } from './names.ts';
import { floatingIp } from './network.ts';
import { securityGroupsOf } from './security.ts';
import { userDataOf } from './user-data.ts';

export interface Machine {
  id: MachineId;
  host: PoolHost;
  /** Fixed when the machine is made: a change would have Heat wait for it anew. */
  bootTimeout: number;
}

/** Of all that makes Heat replace, rebuild or restart a server or a volume. A stored format: see `STACK_FORMAT`. */
export function machineFingerprint({ network }: Design, host: PoolHost): string {
  const { image, flavor, keyName, zone, configDrive = false, etcdVolume, imagesVolume, serverGroup } = host;
  const volumes = [etcdVolume, imagesVolume].map((volume) => [volume?.size, volume?.type]);
  return fingerprintOf(
    image,
    flavor,
    keyName,
    zone,
    configDrive,
    volumes,
    serverGroup ?? policyOf(host),
    network.network,
    network.subnet,
  );
}

const policyOf = ({ affinity = 'soft-anti-affinity' }: PoolHost): string => affinity;

export const portOf = ({ id }: Machine): string => `${keyOf(id)}.port`;

export function addressesOf(machine: Machine): { ip: object; externalIp?: object } {
  return {
    ip: attribute(portOf(machine), 'fixed_ips', 0, 'ip_address'),
    externalIp: machine.host.floatingIps
      ? attribute(`${keyOf(machine.id)}.floating-ip`, 'floating_ip_address')
      : undefined,
  };
}

export function machineResources(design: Design, machine: Machine): Resources {
  const { site, openstack, network, stack } = design;
  const { id, host, bootTimeout } = machine;
  const name = (part: string): string => `${keyOf(id)}.${part}`;
  const resources: Resources = {};

  const policy = policyOf(host);
  const ownGroup = host.serverGroup || policy === 'none' ? undefined : `server-group.${host.pool}.${policy}`;
  if (ownGroup)
    resources[ownGroup] = {
      type: 'OS::Nova::ServerGroup',
      properties: { name: `${stack}-${host.pool}`, policies: [policy] },
    };
  const group = ownGroup ? ref(ownGroup) : host.serverGroup;

  resources[name('port')] = {
    type: 'OS::Neutron::Port',
    depends_on: network.needs,
    properties: {
      name: host.name,
      network: network.network,
      fixed_ips: [{ subnet: network.subnet }],
      security_groups: securityGroupsOf(design, host),
      allowed_address_pairs: [{ ip_address: site.network.pods }],
    },
  };
  if (host.floatingIps) resources[name('floating-ip')] = floatingIp(openstack, network, ref(name('port')));

  const uses = (['etcd', 'images'] as const).filter((use) => host[`${use}Volume`]);
  for (const use of uses) {
    const volume = host[`${use}Volume`];
    resources[name(`${use}-volume`)] = {
      type: 'OS::Cinder::Volume',
      properties: { name: `${host.name}-${use}`, size: volume?.size, volume_type: volume?.type },
    };
    resources[name(`${use}-attachment`)] = {
      type: 'OS::Cinder::VolumeAttachment',
      properties: { instance_uuid: ref(name('server')), volume_id: ref(name(`${use}-volume`)) },
    };
  }

  const volumes = uses.map((use): [string, string] => [VOLUME_DEVICES[use], name(`${use}-volume`)]);
  resources[name('handle')] = { type: 'OS::Heat::WaitConditionHandle' };
  resources[name('server')] = {
    type: 'OS::Nova::Server',
    properties: {
      name: host.name,
      image: host.image,
      flavor: host.flavor,
      key_name: host.keyName,
      availability_zone: host.zone,
      config_drive: host.configDrive || undefined,
      networks: [{ port: ref(name('port')) }],
      scheduler_hints: group && { group },
      // Heat can be forbidden to replace a server, which is how it is also kept from a rebuild or resize.
      image_update_policy: 'REPLACE',
      flavor_update_policy: 'REPLACE',
      user_data_format: 'RAW',
      user_data_update_policy: 'IGNORE',
      user_data: userDataOf(name('handle'), volumes, openstack.ca?.reveal()),
    },
  };
  resources[name('ready')] = {
    type: 'OS::Heat::WaitCondition',
    depends_on: [name('server'), ...uses.map((use) => name(`${use}-attachment`))],
    properties: { handle: ref(name('handle')), timeout: bootTimeout },
  };

  for (const use of ['api', 'etcd'] as const) {
    const loadBalancer = (use === 'api' ? isControlPlane(host) : isEtcd(host)) && loadBalancerOf(design, use);
    if (!loadBalancer) continue;
    resources[name(`${use}-member`)] = {
      type: 'OS::Octavia::PoolMember',
      properties: {
        pool: loadBalancer.pool,
        address: addressesOf(machine).ip,
        protocol_port: loadBalancer.port,
        subnet: network.subnet,
      },
    };
  }
  return resources;
}
