import { readFile } from 'node:fs/promises';
import type { AllocatorSettings } from '../../cluster/daemon/load-balancer.ts';
import type { HostRecord } from '../../cluster/record.ts';
import { messageOf } from '../../errors/error.ts';
import { log, logChange } from '../core/log.ts';
import { reconciler } from '../core/reconciler.ts';
import { Api, hasStatus, STATUS } from '../kube/api.ts';
import { inform, keyOf } from '../kube/informer.ts';
import { problemOf, serveHealth } from './health.ts';
import { EMPTY_LEDGER, LEDGER_WATCH, ledgerOf } from './ledger.ts';
import { SERVICES, serviceOf } from './service.ts';
import { releaseAll, settle, showsWork } from './settle.ts';
import { storeOf } from './store.ts';
import { eventOf, type Warning } from './warnings.ts';

const NAME = 'allocator';
/** The API drops an Event after an hour, and a Service may wait for longer. */
const REPEAT_MS = 10 * 60_000;

/** Gives LoadBalancer Services their addresses. With `release` it is the teardown. */
export async function run(settings: AllocatorSettings, verb?: string): Promise<void> {
  if (verb === 'release') await release(settings);
  else startAllocator(settings);
}

export function startAllocator(settings: AllocatorSettings): { stop: () => void } {
  const api = new Api(settings.api);
  const store = storeOf(api);
  const sent = new Set<string>();
  const isNew = ({ eventName }: Warning): boolean => !sent.has(eventName);
  let isStopped = false;

  async function warn(warning: Warning): Promise<void> {
    const path = `/api/v1/namespaces/${warning.service.namespace}/events`;
    await api.send('POST', path, eventOf(warning, settings.host, new Date())).catch((error: unknown) => {
      // As in a namespace that is being deleted. That is no reason to stop giving out addresses.
      if (!hasStatus(error, STATUS.conflict)) logChange(NAME, `could not create an Event: ${messageOf(error)}`);
    });
    sent.add(warning.eventName);
  }

  const work = reconciler(NAME, async () => {
    if (isStopped || !services.isSynced || !ledgers.isSynced) return;
    const [ledger = EMPTY_LEDGER] = ledgers.items.values();
    if (!showsWork(settings, ledger, [...services.items.values()], isNew)) return;
    const { isOvertaken, made, failures, warnings } = await settle(store, settings);
    for (const { service, addresses } of made) log(NAME, `${keyOf(service)} has ${addresses.join() || 'no address'}`);
    for (const warning of warnings.filter(isNew)) await warn(warning);
    const [failure] = failures;
    if (failure) throw new Error(`${keyOf(failure.service)}: ${messageOf(failure.error)}`);
    if (isOvertaken) work.trigger();
  });
  const services = inform(api, SERVICES, serviceOf, work.trigger);
  const ledgers = inform(api, LEDGER_WATCH, ledgerOf, work.trigger);
  const repeat = setInterval(() => {
    sent.clear();
    work.trigger();
  }, REPEAT_MS);
  const health = serveHealth(settings.healthPort, () => problemOf([services, ledgers]) ?? work.error());

  return {
    stop() {
      isStopped = true;
      clearInterval(repeat);
      for (const informer of [services, ledgers]) informer.stop();
      health.close();
      api.close();
    },
  };
}

/** Only if the site has given up its pool, and not when just this host leaves. The record is updated before a removal. */
async function release({ api: access, record }: AllocatorSettings): Promise<void> {
  const { cluster }: HostRecord = JSON.parse(await readFile(record, 'utf8'));
  if (!cluster || cluster.settings.loadBalancer) return;
  const api = new Api(access);
  try {
    while (!(await releaseAll(storeOf(api)))) log(NAME, 'a Service changed meanwhile, so all are read again');
  } finally {
    api.close();
  }
}
