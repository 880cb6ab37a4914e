import type { ClusterKeys } from '../cluster/keys.ts';
import type { ApiState, Observed } from '../cluster/observed.ts';
import type { ClusterRecord } from '../cluster/record.ts';

import { Observer } from '../observe/observer.ts';
import { apiUnreachable, requireCluster } from '../observe/require-cluster.ts';
import type { World } from '../observe/world.ts';
import { type IssuedCredential, type Issuer, recordCredential } from '../run/credential-history.ts';
import { historyHosts } from '../run/history.ts';
import type { Site } from '../schema/site.ts';

/** What one request knows of the cluster. */
export interface OpenCluster extends Pick<Observer, 'viaApi'> {
  world: World;
  /** As its file has it. */
  declared: Site;
  site: Site;
  keys: ClusterKeys;
  record: ClusterRecord;
  observed: Observed;
  api: ApiState;
  /** Throws unless a host has put it in the history. */
  recordCredential: (issuer: Issuer, credential: IssuedCredential) => Promise<void>;
}

export async function openCluster(world: World, declared: Site): Promise<OpenCluster> {
  const observer = new Observer(world, declared);
  const observed = await observer.observe('api');
  requireCluster(declared.name, observed);
  const { keys, site } = observer;
  const { api, cluster } = observed;
  if (!api || !keys || !cluster?.record) throw apiUnreachable(observed);
  const viaApi = observer.viaApi.bind(observer);
  return {
    world,
    declared,
    site,
    keys,
    record: cluster.record,
    observed,
    api,
    viaApi,
    recordCredential: (issuer, credential) =>
      recordCredential(historyHosts(observer, observed), issuer, credential, world.now()),
  };
}
