import ipaddr from 'ipaddr.js';

export const PORTS = {
  etcdClient: 2379,
  etcdPeer: 2380,
  etcdHealth: 2381,
  balancer: 7445,
  balancerHealth: 7446,
  kubeletHealth: 10248,
  kubeProxyHealth: 10256,
  controllerManager: 10257,
  scheduler: 10259,
} as const;

export const CLUSTER_DOMAIN = 'cluster.local';
export const LOCAL_API_URL = `https://127.0.0.1:${PORTS.balancer}`;

export const peerUrl = (ip: string): string => `https://${ip}:${PORTS.etcdPeer}`;
export const etcdUrl = (ip: string): string => `https://${ip}:${PORTS.etcdClient}`;
export const apiServiceIp = (services: string): string => nthAddress(services, 1);
export const dnsServiceIp = (services: string): string => nthAddress(services, 10);

function nthAddress(range: string, offset: number): string {
  const [a = 0, b = 0, c = 0, d = 0] = ipaddr.IPv4.networkAddressFromCIDR(range).toByteArray();
  return [a, b, c, d + offset].join('.');
}
