import { GROUP_LABEL } from '../../cluster/node-layers.ts';
import { type Family, familyOf } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { type ApiObject, withQuery } from '../kube/api.ts';
import { keyOf } from '../kube/informer.ts';
import { readAddress } from './service.ts';

const NODES = '/api/v1/nodes';
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const SERVICE_NAME = 'kubernetes.io/service-name';

export interface ApiNode extends ApiObject {
  spec?: { unschedulable?: boolean };
  status?: { addresses?: { type: string; address: string }[]; conditions?: { type: string; status: string }[] };
}

/** A Node of the group. */
export interface Holder {
  name: string;
  ips: string[];
  /** Ready, and not excluded by its label. */
  isAvailable: boolean;
  isCordoned: boolean;
}

/** The API server leaves out the Nodes of other groups, and so their status reports. */
export const holdersPath = (group: string | undefined): string =>
  group === undefined ? NODES : withQuery(NODES, { labelSelector: `${GROUP_LABEL}=${group}` });

export function holderOf({ metadata, spec, status }: ApiNode, group: string | undefined): Holder | undefined {
  const { name, labels = {} } = metadata;
  if (group !== undefined && labels[GROUP_LABEL] !== group) return undefined;
  const isReady = status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
  return {
    name,
    ips: compact((status?.addresses ?? []).map(({ type, address }) => type === 'InternalIP' && readAddress(address))),
    isAvailable: isReady && !Object.hasOwn(labels, EXCLUDED),
    isCordoned: spec?.unschedulable ?? false,
  };
}

export const ipIn = (family: Family, ips: string[]): string | undefined => ips.find((ip) => familyOf(ip) === family);

export interface ApiEndpointSlice extends ApiObject {
  addressType: string;
  endpoints?: { nodeName?: string; conditions?: { ready?: boolean } }[] | null;
}

/** The Nodes on which one EndpointSlice has a ready endpoint. */
export interface Endpoints {
  /** `namespace/name`. */
  service: string;
  family: Family;
  nodes: string[];
}

export function endpointsOf({ metadata, addressType, endpoints }: ApiEndpointSlice): Endpoints | undefined {
  const name = metadata.labels?.[SERVICE_NAME];
  if (!name || addressType === 'FQDN') return undefined;
  // An endpoint that does not say is ready.
  const nodes = compact((endpoints ?? []).map(({ nodeName, conditions }) => conditions?.ready !== false && nodeName));
  const family = addressType === 'IPv6' ? 6 : 4;
  return { service: keyOf({ namespace: metadata.namespace, name }), family, nodes: unique(nodes).sort() };
}
