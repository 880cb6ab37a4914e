import type { ApiAccess } from '../../cluster/daemon/api-access.ts';
import type { SpeakerSettings } from '../../cluster/daemon/load-balancer.ts';
import { compact, unique } from '../../util/lists.ts';
import { reconciler } from '../core/reconciler.ts';
import { Api, withQuery } from '../kube/api.ts';
import { type Informer, inform } from '../kube/informer.ts';
import { problemOf, serveHealth } from './health.ts';
import { type ApiNode, type Endpoints, endpointsOf, holderOf, holdersPath, SERVICE_NAME } from './holders.ts';
import { type Instance, instancesOf } from './instances.ts';
import { keepalivedAt } from './keepalived.ts';
import { EMPTY_LEDGER, LEDGER_WATCH, ledgerOf } from './ledger.ts';
import { SERVICES, type Service, serviceOf } from './service.ts';

const ENDPOINT_SLICES = '/apis/discovery.k8s.io/v1/endpointslices';

/** Tells this Node's keepalived which addresses to stand by for. keepalived alone moves them, so they need no API. */
export function run(settings: SpeakerSettings): void {
  startSpeaker(settings, keepalivedAt(settings.keepalived));
}

export function startSpeaker(
  settings: SpeakerSettings,
  load: (instances: Instance[]) => Promise<void>,
): { stop: () => void } {
  const api = new Api(settings.api);
  let slices: SliceWatch | undefined;
  let hasLoaded = false;
  let isStopped = false;

  const work = reconciler('speaker', async () => {
    // Half a view would drop addresses. Until it is whole, keepalived goes on with what it has.
    if (isStopped || !informers.every(({ isSynced }) => isSynced)) return;
    const all = [...services.items.values()];
    const names = localNames(all);
    if (names !== (slices?.names ?? '')) {
      slices?.stop();
      slices = names ? watchSlices(settings.api, names, work.trigger) : undefined;
    }
    if (slices?.informer.isSynced === false) return;
    const [{ claims } = EMPTY_LEDGER] = ledgers.items.values();
    const endpoints = [...(slices?.informer.items.values() ?? [])];
    await load(instancesOf({ services: all, holders: [...holders.items.values()], endpoints, claims }, settings));
    hasLoaded = true;
  });
  const services = inform(api, SERVICES, serviceOf, work.trigger);
  const holders = inform(
    api,
    holdersPath(settings.group),
    (node: ApiNode) => holderOf(node, settings.group),
    work.trigger,
  );
  const ledgers = inform(api, LEDGER_WATCH, ledgerOf, work.trigger);
  const informers = [services, holders, ledgers];
  const health = serveHealth(
    settings.healthPort,
    () =>
      problemOf(compact([...informers, slices?.informer])) ??
      work.error() ??
      (hasLoaded ? undefined : 'keepalived has not been configured yet'),
  );

  return {
    stop() {
      isStopped = true;
      for (const each of [...informers, slices]) each?.stop();
      health.close();
      api.close();
    },
  };
}

const localNames = (services: Service[]): string =>
  unique(services.flatMap(({ isOurs, isLocal, ingress, name }) => (isOurs && isLocal && ingress[0] ? name : [])))
    .sort()
    .join();

interface SliceWatch {
  names: string;
  informer: Informer<Endpoints>;
  stop: () => void;
}

/** The pods of other Services then cost this Node nothing. The connection is its own, so that closing it ends the watch. */
function watchSlices(access: ApiAccess, names: string, onChange: () => void): SliceWatch {
  const api = new Api(access);
  const path = withQuery(ENDPOINT_SLICES, { labelSelector: `${SERVICE_NAME} in (${names})` });
  const informer = inform(api, path, endpointsOf, onChange);
  function stop(): void {
    informer.stop();
    api.close();
  }
  return { names, informer, stop };
}
