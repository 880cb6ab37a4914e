import { ADDRESSES_ANNOTATION } from '../../cluster/daemon/load-balancer.ts';
import { digestOf } from '../../util/digest.ts';
import type { Service } from './service.ts';
import { MAX_ADDRESSES } from './slots.ts';

const MAX_SUBJECT = 100;

// None names the Service that has an address, which may be another team's.
const MESSAGES = {
  AddressPoolExhausted: (family: string) =>
    `The pool has no free ${family} address. Delete a LoadBalancer Service, or add addresses to loadBalancer.addresses in the site file.`,
  AddressInUse: (address: string) =>
    `The requested address ${address} is used by another Service. This one gets it as soon as it is free.`,
  AddressNotInPool: (address: string) =>
    `The requested address ${address} is not in the pool. Request another, or add it to loadBalancer.addresses in the site file.`,
  InvalidAddressRequest: (text: string) =>
    `${JSON.stringify(text)} is not a valid request. In ${ADDRESSES_ANNOTATION} or spec.loadBalancerIP, give at most one address for each of spec.ipFamilies.`,
  TooManyAddresses: (what: string) =>
    `No address can be assigned (${what}): ${MAX_ADDRESSES} of that IP family are in use, which is all that VRRP can hold. Delete a LoadBalancer Service.`,
};

export type Reason = keyof typeof MESSAGES;

export interface Warning {
  service: Service;
  reason: Reason;
  message: string;
  /** The same on every host, so the API keeps one Event however many allocators send it. */
  eventName: string;
}

export function warningOf(service: Service, reason: Reason, subject: string): Warning {
  const message = MESSAGES[reason](subject.slice(0, MAX_SUBJECT));
  return { service, reason, message, eventName: `${service.name}.${digestOf(service.uid + message).slice(0, 16)}` };
}

export function eventOf({ service, reason, message, eventName }: Warning, host: string, now: Date): object {
  const { namespace, name, uid } = service;
  return {
    metadata: { namespace, name: eventName },
    involvedObject: { apiVersion: 'v1', kind: 'Service', namespace, name, uid },
    type: 'Warning',
    reason,
    message,
    source: { component: 'garboard', host },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}
