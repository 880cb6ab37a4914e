import { LEDGER } from '../../cluster/daemon/load-balancer.ts';
import { same } from '../../util/compare.ts';
import { type Api, hasStatus, STATUS, withQuery } from '../kube/api.ts';
import type { StatusChange } from './allocate.ts';
import { type ApiLedger, dataOf, LEDGER_PATH, type Ledger, ledgerOf } from './ledger.ts';
import { type ApiService, SERVICES, type Service, serviceOf } from './service.ts';

const MERGE = 'application/merge-patch+json';
const TOUCHED = 'garboard/touched-at';

/** The allocator's consistent reads and its writes. A write returns false if its object has changed since it was read. */
export interface Store {
  readLedger(): Promise<{ ledger: Ledger; swap: (next: Ledger) => Promise<boolean> }>;
  listServices(): Promise<Service[]>;
  setStatus(change: StatusChange): Promise<boolean>;
}

export function storeOf(api: Api): Store {
  async function patch(path: string, body: object): Promise<boolean> {
    try {
      await api.send('PATCH', path, body, MERGE);
      return true;
    } catch (error) {
      if (hasStatus(error, STATUS.conflict) || hasStatus(error, STATUS.notFound)) return false;
      throw error;
    }
  }

  /** Unlike a POST, an apply can be allowed for one name. With no data, it leaves alone what another has just written. */
  const createLedger = (): Promise<ApiLedger> =>
    api.send(
      'PATCH',
      withQuery(LEDGER_PATH, { fieldManager: 'garboard-new-ledger' }),
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: LEDGER },
      'application/apply-patch+yaml',
    );

  return {
    async readLedger() {
      const stored = await api.send<ApiLedger>('GET', LEDGER_PATH).catch((error: unknown) => {
        if (hasStatus(error, STATUS.notFound)) return createLedger();
        throw error;
      });
      const metadata = { resourceVersion: stored.metadata.resourceVersion };
      return { ledger: ledgerOf(stored), swap: (next) => patch(LEDGER_PATH, { metadata, data: dataOf(next) }) };
    },
    async listServices() {
      const services: Service[] = [];
      await api.list<ApiService>(SERVICES, (raw) => {
        const service = serviceOf(raw);
        if (service) services.push(service);
      });
      return services;
    },
    setStatus({ service: { namespace, name, resourceVersion, ingress }, addresses }) {
      // The resourceVersion must change, and a write that alters nothing would leave it as it is.
      const annotations = same(ingress, addresses) ? { [TOUCHED]: resourceVersion } : undefined;
      return patch(`/api/v1/namespaces/${namespace}/services/${name}/status`, {
        metadata: { resourceVersion, annotations },
        status: { loadBalancer: { ingress: addresses.length > 0 ? addresses.map((ip) => ({ ip })) : null } },
      });
    },
  };
}
