import type { Site } from '../schema/site.ts';
import { hostPort, nthAddress, rangesOf } from '../util/ip.ts';

export const httpsUrl = (host: string, port: number): string => `https://${hostPort(host, port)}`;

export const apiServiceIp = (services: string): string => nthAddress(rangesOf(services)[0] ?? '', 1);

export const dnsServiceIp = ({ dns, network }: Pick<Site, 'dns' | 'network'>): string =>
  dns.address ?? nthAddress(rangesOf(network.services)[0] ?? '', 10);

export const ipsOf = ({ ip, secondaryIp }: { ip: string; secondaryIp?: string }): string[] =>
  secondaryIp ? [ip, secondaryIp] : [ip];
