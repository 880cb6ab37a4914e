import { EMPTY_LEDGER, type Ledger } from '../../../../src/daemon/load-balancer/ledger.ts';
import type { Service } from '../../../../src/daemon/load-balancer/service.ts';

/** Of two, the one whose name sorts first is the older. */
export const service = (name: string, rest: Partial<Service> = {}): Service => ({
  namespace: 'default',
  name,
  uid: name,
  resourceVersion: '1',
  created: '2030-01-01T00:00:00Z',
  isOurs: true,
  isLocal: false,
  families: [4],
  needsAllFamilies: false,
  request: '',
  ingress: [],
  externalIps: [],
  ...rest,
});

export const ledgerWith = (...pool: string[]): Ledger => ({ ...EMPTY_LEDGER, pool });
