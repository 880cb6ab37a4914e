import { compact } from '../../util/lists.ts';
import type { ApiObject } from '../kube/api.ts';
import { addressOf, rangeOf } from '../nftables/nft-text.ts';

export interface Node {
  name: string;
  subnets: string[];
  /** Its internal addresses, one of each family. */
  addresses: string[];
  /** Flannel's tunnel may use another interface. */
  tunnelAddresses: string[];
}

export interface ApiNode extends ApiObject {
  spec: { podCIDRs?: string[] };
  status: { addresses?: { type: string; address: string }[] };
}

const FLANNEL_ADDRESSES = ['flannel.alpha.coreos.com/public-ip', 'flannel.alpha.coreos.com/public-ipv6'];

export const nodeOf = ({ metadata, spec, status }: ApiNode): Node => ({
  name: metadata.name,
  subnets: compact((spec.podCIDRs ?? []).map(rangeOf)),
  addresses: compact((status.addresses ?? []).map(({ type, address }) => type === 'InternalIP' && addressOf(address))),
  tunnelAddresses: compact(FLANNEL_ADDRESSES.map((key) => addressOf(metadata.annotations?.[key] ?? ''))),
});
