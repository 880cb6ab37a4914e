import type { Site } from '../schema/site.ts';
import { hostPort, nthAddress, rangesOf } from '../util/ip.ts';

/** Those that the site file cannot change. */
export const PORTS = {
  http: 80,
  bgp: 179,
  https: 443,
  nfs: 2049,
  etcdHealth: 2381,
  calicoTunnel: 4789,
  calicoTypha: 5473,
  balancer: 7445,
  balancerHealth: 7446,
  lbHealth: 7447,
  metrics: 7448,
  nodeExporter: 7449,
  tunnel: 8472,
  serve: 9000,
  kubeletHealth: 10248,
  kubeProxyMetrics: 10249,
  kubelet: 10250,
  kubeProxyHealth: 10256,
  controllerManager: 10257,
  scheduler: 10259,
  glusterd: 24007,
  firstBrick: 49152,
  lastBrick: 49251,
} as const;

export const httpsUrl = (host: string, port: number): string => `https://${hostPort(host, port)}`;

export const LOCAL_API_URL = httpsUrl('127.0.0.1', PORTS.balancer);

export const apiServiceIp = (services: string): string => nthAddress(rangesOf(services)[0] ?? '', 1);

export const dnsServiceIp = ({ dns, network }: Pick<Site, 'dns' | 'network'>): string =>
  dns.address ?? nthAddress(rangesOf(network.services)[0] ?? '', 10);

export const ipsOf = ({ ip, secondaryIp }: { ip: string; secondaryIp?: string }): string[] =>
  secondaryIp ? [ip, secondaryIp] : [ip];
