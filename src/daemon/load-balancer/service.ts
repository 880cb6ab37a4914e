import { isIP } from 'node:net';
import { ADDRESSES_ANNOTATION } from '../../cluster/daemon/load-balancer.ts';
import { type Family, familyOf } from '../../util/ip.ts';
import { addressOf, numberOf } from '../../util/ip-range.ts';
import { compact, unique } from '../../util/lists.ts';
import type { ApiObject } from '../kube/api.ts';

export const SERVICES = '/api/v1/services';

export interface ApiService extends ApiObject {
  spec: {
    type?: string;
    loadBalancerClass?: string;
    loadBalancerIP?: string;
    externalIPs?: string[];
    externalTrafficPolicy?: string;
    ipFamilies?: string[];
    ipFamilyPolicy?: string;
  };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

export interface Service {
  namespace: string;
  name: string;
  uid: string;
  resourceVersion: string;
  created: string;
  /** Of type LoadBalancer, with no class. Of any other, only the addresses matter. */
  isOurs: boolean;
  isLocal: boolean;
  families: Family[];
  needsAllFamilies: boolean;
  /** What it asks for, as the user wrote it. */
  request: string;
  /** The entries of its status. One that is no address stays as it is. */
  ingress: string[];
  externalIps: string[];
}

/** In its one spelling. Undefined for any other text, which so reaches no file and no command. */
export function readAddress(text: string | undefined): string | undefined {
  if (!text || !/^[\d.]+$|^[\da-f:]+$/i.test(text) || !isIP(text)) return undefined;
  return addressOf(familyOf(text), numberOf(text));
}

/** Undefined for one that neither has nor wants an address. */
export function serviceOf({ metadata, spec, status }: ApiService): Service | undefined {
  const isOurs = spec.type === 'LoadBalancer' && !spec.loadBalancerClass;
  const ingress = (status?.loadBalancer?.ingress ?? []).map(({ ip }) => readAddress(ip) ?? ip ?? '');
  const externalIps = compact((spec.externalIPs ?? []).map(readAddress));
  if (!isOurs && ingress.length + externalIps.length === 0) return undefined;
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    created: metadata.creationTimestamp,
    isOurs,
    isLocal: spec.externalTrafficPolicy === 'Local',
    families: (spec.ipFamilies ?? []).map((family) => (family === 'IPv6' ? 6 : 4)),
    needsAllFamilies: spec.ipFamilyPolicy === 'RequireDualStack',
    request: metadata.annotations?.[ADDRESSES_ANNOTATION]?.trim() || (spec.loadBalancerIP ?? ''),
    ingress,
    externalIps,
  };
}

export const addressesOf = ({ ingress }: Service): string[] => unique(compact(ingress.map(readAddress)));

/** Undefined unless it names at most one address of each of the Service's families. */
export function requestedBy({ request, families }: Service): string[] | undefined {
  const parts = request === '' ? [] : request.split(',');
  const addresses = compact(parts.map((part) => readAddress(part.trim())));
  const served = unique(addresses.map(familyOf)).filter((family) => families.includes(family));
  return served.length === parts.length ? addresses : undefined;
}

/** The oldest first, in an order on which all hosts agree. */
export const byAge = (a: Service, b: Service): number => (`${a.created} ${a.uid}` < `${b.created} ${b.uid}` ? -1 : 1);
