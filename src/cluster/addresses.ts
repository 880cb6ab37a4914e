import type { Site } from '../schema/site.ts';
import { hostPort, nthAddress, rangesOf } from '../util/ip.ts';
import { memoized } from '../util/memo.ts';

export const httpsUrl = (host: string, port: number): string => `https://${hostPort(host, port)}`;

const serviceIp = memoized((services: string, index: number): string => nthAddress(rangesOf(services)[0] ?? '', index));

export const apiServiceIp = (services: string): string => serviceIp(services, 1);

export const dnsServiceIp = ({ dns, network }: Pick<Site, 'dns' | 'network'>): string =>
  dns.address ?? serviceIp(network.services, 10);

export const ipsOf = ({ ip, secondaryIp }: { ip: string; secondaryIp?: string }): string[] =>
  secondaryIp ? [ip, secondaryIp] : [ip];
