import { splitDestination } from '../../util/ssh-destination.ts';
import type { Origin, Setting } from '../core/setting.ts';
import { carryName } from '../map/settings.ts';
import { type Draft, defaultOf } from '../write/draft.ts';

export const KUBEADM_DEFAULT: Origin = defaultOf('kubeadm');

/** What a running cluster and its files have alike. */
export function beginAdoption(draft: Draft, cluster: Setting): void {
  draft.keepsVersion = draft.keepsHosts = true;
  if (cluster.get('clusterName').isSet) carryName(draft, cluster.get('clusterName'));
  draft.set('name', 'kubernetes', KUBEADM_DEFAULT);
  draft.set('network.driver', 'none', { path: "the cluster's own pod network" });
}

/** `own` are the names and addresses of the hosts. A kubeconfig has those without being told. */
export function carryEndpoint(draft: Draft, endpoint: Setting, own: string[]): void {
  if (!endpoint.text) return;
  const { address, port } = splitDestination(endpoint.text);
  if (own.includes(address)) return draft.report.add('carried', endpoint, 'it is a control-plane host');
  draft.set('api.address', address, endpoint);
  if (port && String(port) !== (draft.textAt('api.port') ?? '6443'))
    draft.set('api.addressPort', String(port), endpoint);
}
