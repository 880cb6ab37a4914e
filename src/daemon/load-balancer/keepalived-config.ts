import { familyOf, prefixOf } from '../../util/ip.ts';
import type { Instance } from './instances.ts';

/** One address of the host. */
export interface HostAddress {
  address: string;
  prefix: number;
  device: string;
}

export const keepalivedConfig = (instances: Instance[], addresses: HostAddress[]): string =>
  instances.map((instance) => instanceText(instance, deviceOf(instance.source, addresses))).join('');

function deviceOf(ip: string, addresses: HostAddress[]): string {
  const device = addresses.find(({ address }) => address === ip)?.device;
  if (device === undefined) throw new Error(`no interface has the address ${ip}`);
  if (!/^[\w.+-]+$/.test(device))
    throw new Error(`keepalived cannot read the interface name ${JSON.stringify(device)}`);
  return device;
}

function instanceText({ address, routerId, priority, source, peers }: Instance, device: string): string {
  // With no peer, keepalived would turn to multicast, and drop the address once a second Node joined.
  const listeners = peers.length > 0 ? peers : [address];
  return `vrrp_instance ipv${familyOf(address)}-${routerId} {
  interface ${device}
  virtual_router_id ${routerId}
  priority ${priority}
  state BACKUP
  nopreempt
  advert_int 0.5
  unicast_src_ip ${source}
  unicast_peer {
${listeners.map((ip) => `    ${ip}\n`).join('')}  }
  virtual_ipaddress {
    ${address}/${prefixOf(address)}
  }
}
`;
}
